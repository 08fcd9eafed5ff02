"""What a container keeps of its cover's file besides the pixels."""

from collections.abc import Sequence
from enum import Flag, auto
from typing import NamedTuple

from stego.images.metadata.exif import Exif
from stego.images.metadata.gain_maps import GainMap
from stego.images.metadata.iptc import Dataset
from stego.images.metadata.photoshop import Resource
from stego.images.metadata.texts import KeyedText
from stego.images.metadata.xmp import Xmp
from stego.images.segments import Chunk, Segment


class Keep(Flag):
    """Which of the cover's metadata a container is to keep."""

    NOTHING = 0
    AUTHORSHIP = auto()
    """The author, rights and credit of the safe list."""
    DESCRIPTION = auto()
    """All that is on the safe list."""
    EXIF = auto()
    """All EXIF data."""
    PRIVATE = auto()
    """All the rest."""
    ALL = AUTHORSHIP | DESCRIPTION | EXIF | PRIVATE


class Properties(NamedTuple):
    """The metadata for a container's file."""

    dpi: tuple[float, float] | None = None
    profile: bytes = b""
    """The cover's whole colour profile, if it is to replace the picture's safe one."""
    exif: Exif = Exif()
    has_whole_exif: bool = False
    """Whether `exif` is the cover's as it stands, and so gets no tags added."""
    xmp: Xmp = Xmp()
    iptc: Sequence[Dataset] = ()
    photoshop: Sequence[Resource] = ()
    texts: Sequence[KeyedText] = ()
    segments: Sequence[Segment] = ()
    chunks: Sequence[Chunk] = ()
    gain_map: GainMap | None = None
    losses: Sequence[str] = ()
    """A sentence for each part that was to be kept, and cannot be."""
