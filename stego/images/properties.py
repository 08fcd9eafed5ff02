"""What a container keeps of its cover's file besides the pixels, and what it leaves behind."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Flag, auto
from typing import NamedTuple, TypeVar

from PIL import ExifTags, Image

from stego.images import iptc, xmp
from stego.images.exif import exif_of_upright, orientation_of, parsed, without_private_tags
from stego.images.gain_maps import gain_map_of
from stego.images.segments import Jpeg

PartT = TypeVar("PartT")

COMMENT = "Comment"
"""A PNG's keyword for what a JPEG has a segment for."""

_Tag = ExifTags.Base
# Each EXIF tag, with its keyword in a PNG and its record in IPTC.
_CREDITS = {_Tag.Artist: ("Author", (2, 80)), _Tag.Copyright: ("Copyright", (2, 116))}
_CAPTION_TAGS = (_Tag.ImageDescription, _Tag.XPTitle, _Tag.XPComment)
_CAPTION_RECORDS = ((2, 5), (2, 25), (2, 105), (2, 120))
# A generated picture's prompt is under one of the last two.
_CAPTION_KEYWORDS = re.compile("(?i)title|description|comment|caption|prompt|parameters")
# These hold other metadata whole.
_NO_TEXT = re.compile("Raw profile type|XML:com.adobe.xmp")
_DPI_PER_UNIT = {2: 1, 3: 2.54}
# Less is a ratio of the sides, or a filler. More does not fit in a JPEG.
_MIN_DPI, _MAX_DPI = 2, 65_535


class Keep(Flag):
    NOTHING = 0
    AUTHORSHIP = auto()
    DESCRIPTION = auto()
    """All EXIF, IPTC, XMP and text, less coordinates, serial numbers and thumbnails."""
    EXIF = auto()
    """All of it."""
    PRIVATE = auto()
    """What DESCRIPTION leaves out of the rest."""
    ALL = AUTHORSHIP | DESCRIPTION | EXIF | PRIVATE


class Properties(NamedTuple):
    dpi: tuple[float, float] | None = None
    exif: bytes = b""
    xmp: bytes = b""
    iptc: bytes = b""
    texts: tuple[tuple[str, str], ...] = ()
    gain_map: bytes = b""
    drops_authorship: bool = False
    drops_caption: bool = False
    damaged: tuple[str, ...] = ()
    """The parts that were to be kept, and cannot be read."""


@dataclass(frozen=True)
class Stored:
    """All that a cover's file has of them, for an upright copy of it."""

    whole: Properties
    credits: bytes
    """As EXIF data, wherever the file had them."""
    has_caption: bool
    """In IPTC data or a text."""
    has_exif_caption: bool

    @classmethod
    def of(cls, file: Image.Image, jpeg: Jpeg | None) -> "Stored":
        """Reads a loaded file. `jpeg` is its content, if it is one."""
        damaged = []

        def read(name: str, reader: Callable[[], PartT], nothing: PartT) -> PartT:
            # Damaged metadata is no reason to refuse a photo, and the parsers raise many kinds.
            try:
                return reader()
            except Exception:
                damaged.append(name)
                return nothing

        records = read("IPTC data", lambda: iptc.records_of(file), list[iptc.Record]())
        texts = dict(_texts_of(file))
        dpi, credits, orientation = _dpi_of(file), _credits_of(file, records), orientation_of(file)
        has_exif_caption = read("EXIF data", lambda: _has_exif_caption(file), False)
        whole = Properties(
            dpi,
            read("EXIF data", lambda: exif_of_upright(file), b""),
            file.info.get("xmp") or b"",
            iptc.packed(records),
            tuple(texts.items()),
            read("gain map", lambda: gain_map_of(jpeg, orientation), b"") if jpeg else b"",
            damaged=tuple(dict.fromkeys(damaged)),
        )
        has_caption = any(name in _CAPTION_RECORDS for name, _ in records) or any(
            _CAPTION_KEYWORDS.match(keyword) for keyword in texts
        )
        return cls(whole, credits.tobytes() if credits else b"", has_caption, has_exif_caption)

    def kept(self, keep: Keep) -> Properties:
        whole = self.whole
        if keep is Keep.ALL:
            return whole
        if Keep.DESCRIPTION in keep:
            exif = whole.exif if Keep.EXIF in keep else _or_none(without_private_tags, whole.exif)
            packet = self._xmp_with(lambda _: True)
            unread = [x for x, part in [("EXIF data", exif), ("XMP data", packet)] if part is None]
            return whole._replace(
                exif=exif or self.credits,
                xmp=packet or b"",
                texts=tuple(each for each in whole.texts if not xmp.is_private(each[0])),
                damaged=(*whole.damaged, *unread),
            )
        xmp_credits = self._xmp_with(xmp.is_credit) or b""
        has_caption = self.has_caption or bool(self._xmp_with(xmp.is_caption))
        return Properties(
            whole.dpi,
            (whole.exif if Keep.EXIF in keep else b"") or (self.credits if keep else b""),
            xmp_credits if keep else b"",
            gain_map=whole.gain_map,
            drops_authorship=not keep and bool(self.credits or xmp_credits),
            drops_caption=has_caption or (self.has_exif_caption and Keep.EXIF not in keep),
        )

    def _xmp_with(self, is_kept: xmp.FieldTest) -> bytes | None:
        return _or_none(lambda packet: xmp.with_only(packet, is_kept), self.whole.xmp)


def _or_none(rewrite: Callable[[bytes], bytes], content: bytes) -> bytes | None:
    """Returns None if `content` is damaged."""
    with suppress(Exception):
        return content and rewrite(content)
    return None


def resolution_as_exif(dpi: tuple[float, float], exif: bytes) -> bytes:
    """For the formats that have no other place for it. EXIF data that has one stays as it is."""
    tags = parsed(exif)
    if _Tag.XResolution in tags:
        return exif
    tags.update({_Tag.XResolution: dpi[0], _Tag.YResolution: dpi[1], _Tag.ResolutionUnit: 2})
    return tags.tobytes()


def _dpi_of(file: Image.Image) -> tuple[float, float] | None:
    with suppress(Exception):
        if (stored := file.info.get("dpi")) is None:
            exif = file.getexif()
            factor = _DPI_PER_UNIT[exif.get(_Tag.ResolutionUnit, 2)]
            stored = [float(exif[tag]) * factor for tag in (_Tag.XResolution, _Tag.YResolution)]
        # A PNG counts whole pixels per metre, so its 300 is 299.9994.
        across, down = (round(float(each), 1) for each in stored)
        if all(_MIN_DPI <= each <= _MAX_DPI for each in (across, down)):
            return (down, across) if orientation_of(file) > 4 else (across, down)
    return None


def _texts_of(file: Image.Image) -> Iterator[tuple[str, str]]:
    if file.format == "PNG":
        yield from (
            each for each in getattr(file, "text", {}).items() if not _NO_TEXT.match(each[0])
        )
    elif comment := file.info.get("comment"):
        yield COMMENT, comment.decode(errors="replace").rstrip("\0")


def _credits_of(file: Image.Image, records: list[iptc.Record]) -> Image.Exif:
    credits = Image.Exif()
    for tag, (keyword, record) in _CREDITS.items():
        with suppress(Exception):
            value = (
                file.getexif().get(tag, "").encode("latin-1").strip(b"\0 ")
                or file.info.get(keyword, "").encode()
                or b"; ".join(content for name, content in records if name == record)
            )
            if value:
                credits[tag] = value
    return credits


def _has_exif_caption(file: Image.Image) -> bool:
    return any(str(file.getexif().get(tag, "")).strip("\0 ") for tag in _CAPTION_TAGS)
