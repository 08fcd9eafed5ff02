"""What a container keeps of its cover's file: the resolution, and on request authorship or EXIF."""

from contextlib import suppress
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from PIL import ExifTags, Image, IptcImagePlugin

from stego.images.exif import exif_of_upright, orientation_of, parsed

Keep = Literal["nothing", "authorship", "exif"]
"""Each keeps all that the one before does."""

_Tag = ExifTags.Base
# Each EXIF tag, with its keyword in a PNG and its record in IPTC.
_CREDITS = {_Tag.Artist: ("Author", (2, 80)), _Tag.Copyright: ("Copyright", (2, 116))}
_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
# How the names of XMP's fields for authorship start.
_XMP_CREDITS = (
    "{http://purl.org/dc/elements/1.1/}creator",
    "{http://purl.org/dc/elements/1.1/}rights",
    "{http://ns.adobe.com/xap/1.0/rights/}",
    "{http://ns.adobe.com/photoshop/1.0/}Credit",
    "{http://creativecommons.org/ns#}",
)
_DPI_PER_UNIT = {2: 1, 3: 2.54}
# Less is a ratio of the sides, or a filler. More does not fit in a JPEG.
_MIN_DPI, _MAX_DPI = 2, 65_535


class Properties(NamedTuple):
    dpi: tuple[float, float] | None = None
    exif: bytes = b""
    xmp: bytes = b""
    drops_authorship: bool = False


def properties_of(file: Image.Image, keep: Keep) -> Properties:
    """Reads them from a loaded file, for an upright copy of it."""
    dpi, credits, xmp = _dpi_of(file), _credits_of(file), _xmp_credits_of(file)
    if keep == "nothing":
        return Properties(dpi, drops_authorship=bool(credits or xmp))
    exif = exif_of_upright(file) if keep == "exif" else b""
    return Properties(dpi, exif or (credits.tobytes() if credits else b""), xmp)


def resolution_as_exif(dpi: tuple[float, float], exif: bytes) -> bytes:
    """For the formats that have no other place for it. EXIF data that has one stays as it is."""
    tags = parsed(exif)
    if _Tag.XResolution in tags:
        return exif
    tags.update({_Tag.XResolution: dpi[0], _Tag.YResolution: dpi[1], _Tag.ResolutionUnit: 2})
    return tags.tobytes()


# Damaged metadata is no reason to refuse a photo, and Pillow's parsers raise many kinds.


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


def _credits_of(file: Image.Image) -> Image.Exif:
    credits = Image.Exif()
    for tag, (keyword, record) in _CREDITS.items():
        with suppress(Exception):
            value = (
                file.getexif().get(tag, "").encode("latin-1").strip(b"\0 ")
                or file.info.get(keyword, "").encode()
                or (IptcImagePlugin.getiptcinfo(file) or {}).get(record)  # type: ignore[arg-type]
            )
            if value:
                credits[tag] = b"; ".join(value) if isinstance(value, list) else value
    return credits


def _xmp_credits_of(file: Image.Image) -> bytes:
    """Returns a new packet with only those fields, or nothing."""
    kept = ElementTree.Element(f"{_RDF}Description", {f"{_RDF}about": ""})
    with suppress(Exception):
        packet = ElementTree.fromstring(file.info["xmp"].strip(b"\0"))
        for group in packet.iter(f"{_RDF}RDF"):
            for fields in group:
                kept.attrib |= {x: text for x, text in fields.items() if x.startswith(_XMP_CREDITS)}
                kept.extend([field for field in fields if field.tag.startswith(_XMP_CREDITS)])
    if not len(kept) and len(kept.attrib) == 1:
        return b""
    group = ElementTree.Element(f"{_RDF}RDF")
    group.append(kept)
    text = ElementTree.tostring(group, "unicode")
    return f'<x:xmpmeta xmlns:x="adobe:ns:meta/">{text}</x:xmpmeta>'.encode()
