"""Picks what a container keeps of its cover's metadata."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from stego.images.metadata import exif_tags, safe_list
from stego.images.metadata.exif import Directory, Entry, Exif, Key, Tag
from stego.images.metadata.icc import safe_profile
from stego.images.metadata.iptc import Dataset
from stego.images.metadata.listed import Sieve
from stego.images.metadata.safe_list import Topic
from stego.images.metadata.stored import Stored
from stego.images.metadata.texts import KeyedText, decoded
from stego.images.metadata.xmp import Text, Xmp
from stego.images.properties import Keep, Properties

# XMP properties that say how the cover's file is put together, which a container's is not.
_XMP_STRUCTURE = re.compile(
    r"(Container|hdrgm|HDRGainMap):.*|GCamera:(MotionPhoto|MicroVideo).*|tiff:Orientation"
)
_XMP_FORMAT = re.compile(r"dc:[Ff]ormat")
_XMP_SIZES = re.compile(r"tiff:(Image(Width|Length)|[XY]Resolution)|exif:Pixel[XY]Dimension")
_XMP_REGIONS = re.compile(
    r"mwg-rs:Regions|MP:RegionInfo|Iptc4xmpExt:ImageRegion|exif:Subject(Area|Location)"
    r"|xmp:Thumbnails"
)
# Google's cameras put a whole copy of the photo here, or its depth, or sound.
_XMP_MEDIA = re.compile(r"(GImage|GDepth|GAudio|Device):.*")
_TURNED = "any thumbnail, regions and paths are dropped, since the photo is turned upright"
_CREDIT_TAGS = {
    Tag.Artist: ("By-line", "author"),
    Tag.Copyright: ("CopyrightNotice", "copyright"),
}


class Selection(NamedTuple):
    properties: Properties
    left_out: Sequence[str] = ()
    """The names of the fields that are not on the safe list."""
    unwanted_topics: Collection[Topic] = ()
    """The topics of the safe fields that were not asked for."""


def select(stored: Stored, keep: Keep) -> Selection:
    """Returns the metadata for an upright copy of the cover, in any format."""
    selection = Selection(_everything(stored)) if keep is Keep.ALL else _listed(stored, keep)
    kept = selection.properties
    losses = list(kept.losses)
    if keep & (Keep.DESCRIPTION | Keep.EXIF):
        losses += [f"its {part} is damaged, and is dropped" for part in stored.damaged]
        if stored.exif.is_damaged and not kept.exif.original:
            losses.append("some of its EXIF tags are damaged, and are dropped")
    if Keep.DESCRIPTION in keep and stored.credentials and stored.credentials.ai_source_type:
        source = {"Iptc4xmpExt:DigitalSourceType": Text(stored.credentials.ai_source_type)}
        kept = kept._replace(xmp=kept.xmp.completed(source))
    return selection._replace(properties=kept._replace(losses=list(dict.fromkeys(losses))))


def _listed(stored: Stored, keep: Keep) -> Selection:
    if Keep.DESCRIPTION in keep:
        sieve = Sieve(list(Topic))
    else:
        sieve = Sieve(safe_list.AUTHORSHIP if keep else ())
    exif, losses = _whole_exif(stored) if Keep.EXIF in keep else (Exif(), [])
    has_whole_exif = bool(exif)
    if not has_whole_exif:
        exif = sieve.exif(stored.exif)
    structure = _matching(stored.xmp, _XMP_STRUCTURE, _XMP_FORMAT, _XMP_SIZES)
    xmp = sieve.xmp(stored.xmp.without(structure))
    iptc = sieve.iptc(stored.iptc)
    texts = sieve.texts(stored.texts)
    if Keep.DESCRIPTION not in keep:
        if not has_whole_exif:
            exif = exif.completed(_credits_as_exif(iptc, texts))
        iptc, texts = [], []
    kept = Properties(
        dpi=stored.dpi,
        exif=exif,
        has_whole_exif=has_whole_exif,
        xmp=xmp,
        iptc=iptc,
        texts=texts,
        gain_map=stored.gain_map,
        losses=losses,
    )
    return Selection(kept, [*sieve.left_out, *_never_listed(stored)], sieve.unwanted_topics)


def _never_listed(stored: Stored) -> list[str]:
    """Names the metadata of the kinds that have no field on the safe list."""
    names = [resource.name for resource in stored.photoshop if not resource.is_structure]
    names += [f"APP{segment.marker % 16} segment" for segment in stored.segments]
    names += [f"{chunk.kind.decode('latin-1')} chunk" for chunk in stored.chunks]
    if safe_profile(stored.profile) != stored.profile:
        names.append("the colour profile's notes")
    if stored.gain_map and stored.gain_map.own_metadata:
        names.append("the gain map's notes")
    return names + stored.unmovable


def _credits_as_exif(iptc: Sequence[Dataset], texts: Sequence[KeyedText]) -> dict[Key, Entry]:
    """Returns the author and copyright as EXIF tags, which nearly every format can hold."""
    entries = {}
    for tag, (name, keyword) in _CREDIT_TAGS.items():
        values = [text.value for text in texts if text.keyword.lower() == keyword]
        values = values or [dataset.value for dataset in iptc if dataset.name == name]
        if values:
            entries[Directory.MAIN, int(tag)] = Entry.of_text(decoded(b"; ".join(values)).encode())
    return entries


def _everything(stored: Stored) -> Properties:
    """Returns all but what would be untrue of the container, or a second copy of the photo."""
    exif, losses = _whole_exif(stored)
    losses += [f"its {name} cannot go into a new file" for name in stored.unmovable]
    xmp = stored.xmp.without(_matching(stored.xmp, _XMP_STRUCTURE))
    if media := _matching(xmp, _XMP_MEDIA):
        xmp = xmp.without(media)
        losses.append("the further image or sound in its XMP data is dropped")
    resources = stored.photoshop
    if stored.is_turned:
        regions = _matching(xmp, _XMP_REGIONS)
        xmp = xmp.without([*regions, *_matching(xmp, _XMP_SIZES)])
        resources = [resource for resource in resources if not resource.follows_the_pixels]
        if regions or len(resources) < len(stored.photoshop):
            losses.append(_TURNED)
    return Properties(
        dpi=stored.dpi,
        profile=stored.profile,
        exif=exif,
        has_whole_exif=bool(exif.original),
        xmp=xmp,
        iptc=stored.iptc,
        photoshop=resources,
        texts=stored.texts,
        segments=stored.segments,
        chunks=stored.chunks,
        gain_map=stored.gain_map.with_own_metadata() if stored.gain_map else None,
        losses=losses,
    )


def _whole_exif(stored: Stored) -> tuple[Exif, list[str]]:
    """Returns the EXIF data for an upright copy, and the remark if that loses some of it."""
    exif = stored.exif
    if not stored.is_turned:
        # An AVIF's or a HEIC's own boxes say which way is up, and its tag may disagree.
        is_true = exif.integer(exif_tags.ORIENTATION) in (None, 1)
        return exif if is_true else exif.without([exif_tags.ORIENTATION]), []
    stale = [key for key in exif.entries if key[0] is Directory.THUMBNAIL]
    stale += exif_tags.REGIONS.intersection(exif.entries)
    upright = exif_tags.turned_upright(exif.without(stale), stored.size, stored.dpi)
    return upright, [_TURNED] if stale else []


def _matching(xmp: Xmp, *patterns: re.Pattern[str]) -> list[str]:
    return [name for name in xmp.properties if any(each.fullmatch(name) for each in patterns)]
