"""A phone's HDR JPEG: an ordinary one, and a second image that says where to brighten it."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from PIL import Image

from stego.images.metadata import xmp
from stego.images.metadata.credentials import has_store
from stego.images.metadata.exif import MAKER_NOTE, SIGNATURE, Directory, Exif, Type
from stego.images.metadata.icc import safe_profile
from stego.images.metadata.xmp import Array, Text, Value, Xmp
from stego.images.orientation import turn_upright
from stego.images.segments import APP0, APP2, APP14, ICC_SIGNATURE, MAX_SEGMENT_BYTES, Jpeg, Segment

ISO_SIGNATURE = b"urn:iso:std:iso:ts:21496:-1\0"

_ADOBES_MAXIMUM = "hdrgm:GainMapMax"
_APPLES_TYPE = "apdi:AuxiliaryImageType"
_APPLES_GAIN_MAP = Text("urn:com:apple:photo:2020:aux:hdrgainmap")
_PARAMETERS = (
    "hdrgm:Version",
    "hdrgm:BaseRenditionIsHDR",
    "hdrgm:GainMapMin",
    _ADOBES_MAXIMUM,
    "hdrgm:Gamma",
    "hdrgm:OffsetSDR",
    "hdrgm:OffsetHDR",
    "hdrgm:HDRCapacityMin",
    "hdrgm:HDRCapacityMax",
    "HDRGainMap:HDRGainMapVersion",
    "HDRGainMap:HDRGainMapHeadroom",
    _APPLES_TYPE,
    "apdi:NativeFormat",
    "apdi:StoredFormat",
)
_PARAMETER_VALUE = re.compile(rf"[-+.\deE]+|(?i:true|false)|{_APPLES_GAIN_MAP.text}")
_JFIF = Segment(APP0, b"JFIF\0\1\1\0\0\1\0\1\0\0")
_ADOBE_SEGMENT_BYTES = 12
_ISO_VERSION_BYTES = 4
_ISO_THREE_CHANNELS = 0x80
_ISO_COMMON_DENOMINATOR = 0x08
_APPLE_NOTE_START = b"Apple iOS\0\0\1MM"
_APPLE_HEADROOM_TAGS = (33, 48)


class GainMap(NamedTuple):
    """A gain map for an upright copy of the cover."""

    content: bytes
    """A JPEG with only the parameters that a viewer needs."""
    own_metadata: tuple[Segment, ...] = ()
    """All of its segments, if they hold more than that."""
    maker_note: bytes = b""
    """Apple's notes with only the headroom, which older iPhones put nowhere else."""
    is_ultra_hdr: bool = False
    is_iso: bool = False

    def with_own_metadata(self) -> "GainMap":
        if not self.own_metadata:
            return self
        whole = Jpeg(list(self.own_metadata), Jpeg.parsed(self.content).pixels)
        return self._replace(content=bytes(whole))

    def announcement(self) -> dict[str, Value]:
        """Returns what Ultra HDR wants in the first image's XMP."""
        if not self.is_ultra_hdr:
            return {}
        mime = Text("image/jpeg")
        primary: Value = {"Item:Semantic": Text("Primary"), "Item:Mime": mime}
        length = Text(str(len(self.content)))
        own: Value = {"Item:Semantic": Text("GainMap"), "Item:Mime": mime, "Item:Length": length}
        items: list[Value] = [{"Container:Item": primary}, {"Container:Item": own}]
        return {"hdrgm:Version": Text("1.0"), "Container:Directory": Array("Seq", items)}

    def appended_to(self, first: Jpeg) -> Jpeg:
        if self.is_iso:
            version = Segment(APP2, ISO_SIGNATURE + bytes(_ISO_VERSION_BYTES))
            first = first._replace(segments=[*first.segments, version])
        return first.with_second_image(self.content)


def gain_map_of(cover: Jpeg, exif: Exif, orientation: int) -> GainMap | None:
    """Finds the further image that has a gain map's parameters. Any other may be the photo."""
    for image in map(Jpeg.parsed, cover.further_images()):
        stored = Xmp()
        with suppress(SyntaxError, ValueError):  # ISO's parameters may be sound without it.
            stored = Xmp.parsed(xmp.packets_in(image.segments))
        parameters = _parameters_in(stored)
        iso = list(_iso_segments(image))
        is_ultra_hdr = _ADOBES_MAXIMUM in parameters
        is_apples = parameters.get(_APPLES_TYPE) == _APPLES_GAIN_MAP
        if not (is_ultra_hdr or is_apples or iso):
            continue
        if orientation != 1:
            image = _turned(image, orientation)
        segments = [*_colour_segments(image), *Xmp(parameters).as_segments(), *iso]
        has_more = len(stored.properties) > len(parameters) or len(image.segments) > len(segments)
        return GainMap(
            bytes(Jpeg(segments, image.pixels)),
            _own_metadata(image) if has_more else (),
            _headroom_note(exif) if is_apples else b"",
            is_ultra_hdr,
            bool(iso),
        )
    return None


def _parameters_in(stored: Xmp) -> dict[str, Value]:
    """Returns those that are numbers, or one for each channel, and nothing that is tied to them."""
    parameters: dict[str, Value] = {}
    for name in _PARAMETERS:
        value = stored.properties.get(name)
        items = value.items if isinstance(value, Array) else [value]
        texts = [Text(item.text.strip()) for item in items if isinstance(item, Text)]
        if texts and all(_PARAMETER_VALUE.fullmatch(each.text) for each in texts):
            parameters[name] = Array("Seq", texts) if isinstance(value, Array) else texts[0]
    return parameters


def _iso_segments(image: Jpeg) -> Iterator[Segment]:
    """Yields ISO 21496's parameters. A first image has only the version there."""
    for body in image.bodies(APP2, ISO_SIGNATURE):
        if len(body) > _ISO_VERSION_BYTES:
            flags = body[_ISO_VERSION_BYTES]
            fractions = 2 + 5 * (3 if flags & _ISO_THREE_CHANNELS else 1)
            numbers = fractions + 1 if flags & _ISO_COMMON_DENOMINATOR else 2 * fractions
            yield Segment(APP2, ISO_SIGNATURE + body[: _ISO_VERSION_BYTES + 1 + 4 * numbers])


def _colour_segments(image: Jpeg) -> Iterator[Segment]:
    """Yields what a decoder needs to get the samples right."""
    if image.bodies(APP0, b"JFIF\0"):
        yield _JFIF
    for marker, body in image.segments:
        if marker == APP14 and body.startswith(b"Adobe"):
            yield Segment(APP14, body[:_ADOBE_SEGMENT_BYTES])
    # Each part starts with its number and the count of parts.
    parts = sorted(image.bodies(APP2, ICC_SIGNATURE))
    profile = safe_profile(b"".join(part[2:] for part in parts))
    size = MAX_SEGMENT_BYTES - len(ICC_SIGNATURE) - 2
    starts = range(0, len(profile), size)
    for number, start in enumerate(starts, 1):
        header = ICC_SIGNATURE + bytes([number, len(starts)])
        yield Segment(APP2, header + profile[start : start + size])


def _own_metadata(image: Jpeg) -> tuple[Segment, ...]:
    if any(has_store(segment.body) for segment in image.segments):
        return ()
    # EXIF data could turn the map, and an index would point into the old file.
    return tuple(x for x in image.segments if not (x.body.startswith(SIGNATURE) or x.is_index))


def _turned(image: Jpeg, orientation: int) -> Jpeg:
    with Image.open(io.BytesIO(bytes(image)), formats=["JPEG"]) as file:
        samples = Image.frombytes(file.mode, file.size, file.tobytes())
    turn_upright(samples, orientation)
    content = io.BytesIO()
    samples.save(content, "JPEG", quality=95, subsampling="4:4:4")
    # These two say how the old samples' colours were coded.
    kept = [segment for segment in image.segments if segment.marker not in (APP0, APP14)]
    return Jpeg([_JFIF, *kept], Jpeg.parsed(content.getvalue()).pixels)


def _headroom_note(exif: Exif) -> bytes:
    """Returns Apple's maker notes with only the two numbers that give the headroom."""
    note = exif.entries[MAKER_NOTE].data if MAKER_NOTE in exif.entries else b""
    if not note.startswith(_APPLE_NOTE_START):
        return b""
    # Its offsets count from its own start, so it reads as a TIFF under another header.
    start = len(_APPLE_NOTE_START)
    try:
        entries = Exif.parsed(struct.pack(f">2sHI{start - 8}x", b"MM", 42, start) + note[start:])
    except struct.error:
        return b""
    kept = {
        tag: entry
        for tag in _APPLE_HEADROOM_TAGS
        if (entry := entries.entries.get((Directory.MAIN, tag)))
        and entry.type in (Type.RATIONAL, Type.SIGNED_RATIONAL)
    }
    table = struct.pack(">H", len(kept))
    values = b""
    for tag, entry in kept.items():
        offset = start + 2 + 12 * len(kept) + 4 + len(values)
        table += struct.pack(">HHII", tag, entry.type, 1, offset)
        values += entry.data[:8]
    return _APPLE_NOTE_START + table + bytes(4) + values if kept else b""
