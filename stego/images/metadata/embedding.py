"""Puts metadata into a container's file, in the places that its format has for it."""

import re
from collections.abc import Iterator
from typing import Any

from PIL import Image, PngImagePlugin

from stego.images import formats
from stego.images.formats import ImageFormat
from stego.images.metadata import exif, exif_tags, iptc, photoshop, safe_list, texts
from stego.images.metadata.exif import MAKER_NOTE, Directory, Entry, Exif, Key, Tag, Type
from stego.images.metadata.photoshop import Resource
from stego.images.metadata.safe_list import Field, Topic
from stego.images.metadata.texts import KeyedText, decoded
from stego.images.metadata.xmp import Value, value_for
from stego.images.properties import Properties
from stego.images.segments import APP0, APP1, APP13, COMMENT, MAX_SEGMENT_BYTES, Jpeg, Png, Segment

_PART_NAMES = {
    "exif": "EXIF data",
    "xmp": "XMP data",
    "iptc": "IPTC data",
    "photoshop": "Photoshop data",
    "texts": "text",
    "segments": "data in other JPEG segments",
    "chunks": "data in other PNG chunks",
    "gain_map": "HDR gain map",
}
_PARTS_HELD = {
    formats.JPEG: ("exif", "xmp", "iptc", "photoshop", "texts", "segments", "gain_map"),
    formats.PNG: ("exif", "xmp", "iptc", "photoshop", "texts", "chunks"),
    formats.TIFF: ("exif", "xmp", "iptc", "photoshop"),
    formats.WEBP: ("exif", "xmp"),
    formats.AVIF: ("exif", "xmp"),
    formats.HEIF: ("exif", "xmp"),
    formats.BMP: (),
}
_STRIP_OFFSETS: Key = (Directory.MAIN, Tag.StripOffsets)


def fitted(target: ImageFormat, wanted: Properties, image: Image.Image) -> Properties:
    """Returns the metadata as `target` can hold it for `image`, with the losses that this adds."""
    unheld = [part for part in _PART_NAMES if part not in _PARTS_HELD[target]]
    held = wanted._replace(**{part: getattr(Properties(), part) for part in unheld})
    if target is formats.JPEG:
        held = held._replace(texts=[text for text in held.texts if _fits_comment(text)])
        if len(exif.SIGNATURE + _exif_for(target, held, image).as_tiff()) > MAX_SEGMENT_BYTES:
            held = held._replace(exif=Exif(), has_whole_exif=False)
    losses = list(wanted.losses)
    for part, name in _PART_NAMES.items():
        if getattr(wanted, part) and getattr(wanted, part) != getattr(held, part):
            loss = f"its {name} is dropped, since {target.name} cannot hold it"
            moved = _as_xmp(part, wanted, held) if target.has_metadata else {}
            if moved:
                held = held._replace(xmp=held.xmp.completed(moved))
                topics = dict.fromkeys(safe_list.BY_XMP_NAME[x].topic.value for x in moved)
                loss += f"; XMP holds its {', '.join(topics)} instead"
            losses.append(loss)
    if target is formats.TIFF and _thumbnail_keys(held.exif):
        losses.append("its thumbnail is dropped, since TIFF cannot hold it")
    return held._replace(exif=_exif_for(target, held, image), losses=losses)


def save_options(target: ImageFormat, held: Properties) -> dict[str, Any]:
    """Returns Pillow's options for fitted metadata. `spliced` adds what Pillow cannot write."""
    options: dict[str, Any] = {"dpi": held.dpi}
    if target is formats.TIFF and not held.dpi:
        # A TIFF must have a resolution, and this one has no unit.
        options |= {"resolution": 1, "resolution_unit": 1}
    if target not in (formats.JPEG, formats.TIFF) and held.exif:
        options["exif"] = exif.SIGNATURE + held.exif.as_tiff()
    if target is formats.PNG:
        options["pnginfo"] = _png_texts(held)
    elif target not in (formats.JPEG, formats.TIFF):
        options["xmp"] = held.xmp.as_packet()
    return {name: value for name, value in options.items() if value}


def spliced(target: ImageFormat, content: bytes, held: Properties) -> bytes:
    """Completes a file that Pillow has written with `save_options`."""
    if target is formats.JPEG:
        return _jpeg_with(content, held)
    if target is formats.TIFF:
        return _tiff_with(content, held)
    if held.chunks:
        png = Png.parsed(content)
        header, *rest = png.chunks
        return bytes(png._replace(chunks=[header, *held.chunks, *rest]))
    return content


def _exif_for(target: ImageFormat, held: Properties, image: Image.Image) -> Exif:
    """Adds the tags that the format or the standard asks for, and removes those that it forbids."""
    tags = held.exif
    if held.gain_map and held.gain_map.maker_note:
        tags = tags.completed({MAKER_NOTE: Entry(Type.UNDEFINED, held.gain_map.maker_note)})
    if tags and not held.has_whole_exif:
        if target is formats.JPEG:
            tags = tags.completed(exif_tags.jpeg_tags(image.size))
            tags = tags.completed(exif_tags.resolution_tags(held.dpi))
        if any(directory is Directory.EXIF for directory, _ in tags.entries):
            tags = tags.completed(exif_tags.required_tags("icc_profile" in image.info))
    if target in (formats.WEBP, formats.AVIF, formats.HEIF) and held.dpi:
        # These have no other place for the resolution.
        tags = tags.completed(exif_tags.resolution_tags(held.dpi))
    if target is formats.AVIF:
        # Or Pillow would take it out itself, and spoil the other tags as it writes them anew.
        tags = tags.without([exif_tags.ORIENTATION])
    if target is formats.TIFF:
        layout = exif_tags.TIFF_LAYOUT | exif_tags.TIFF_ATTACHMENTS | exif_tags.JPEG_LAYOUT
        tags = tags.without([*layout, *_thumbnail_keys(tags)])
    return tags


def _thumbnail_keys(tags: Exif) -> list[Key]:
    return [key for key in tags.entries if key[0] is Directory.THUMBNAIL]


def _fits_comment(text: KeyedText) -> bool:
    return text.keyword == texts.COMMENT and len(text.value) <= MAX_SEGMENT_BYTES


def _as_xmp(part: str, wanted: Properties, held: Properties) -> dict[str, Value]:
    """Returns the safe fields of IPTC data or texts that are dropped, as XMP properties."""
    fields: list[tuple[Field | None, str]] = []
    if part == "iptc":
        fields += [(safe_list.BY_IPTC_NAME.get(x.name), decoded(x.value)) for x in wanted.iptc]
    elif part == "texts":
        dropped = [(x.keyword, decoded(x.value)) for x in wanted.texts if x not in held.texts]
        fields += [(safe_list.field_of_text(keyword, text), text) for keyword, text in dropped]
    values: dict[str, list[str]] = {}
    for field, text in fields:
        # XMP's dates have a form of their own.
        if field and field.topic is not Topic.DATES:
            values.setdefault(field.xmp.split()[0], []).append(text)
    if part == "iptc" and (date := _iptc_date(wanted)):
        values["photoshop:DateCreated"] = [date]
    return {name: value_for(name, each) for name, each in values.items()}


def _iptc_date(wanted: Properties) -> str:
    values = {dataset.name: decoded(dataset.value) for dataset in wanted.iptc}
    date = re.fullmatch(r"(\d{4})(\d\d)(\d\d)", values.get("DateCreated", ""))
    time = re.fullmatch(r"(\d\d)(\d\d)(\d\d(?:[-+]\d\d)?)(\d\d)?", values.get("TimeCreated", ""))
    if not date:
        return ""
    day = "-".join(date.groups())
    return f"{day}T{':'.join(filter(None, time.groups()))}" if time else day


def _resources(held: Properties) -> bytes:
    own = [Resource(photoshop.IPTC, iptc.packed(held.iptc))] if held.iptc else []
    return photoshop.packed([*own, *held.photoshop])


def _png_texts(held: Properties) -> PngImagePlugin.PngInfo:
    chunks = PngImagePlugin.PngInfo()
    if held.xmp:
        chunks.add_itxt(texts.XMP_KEYWORD, held.xmp.as_packet())
    if resources := _resources(held):
        KeyedText.of_raw_profile("iptc", resources).add_to(chunks)
    for text in held.texts:
        text.add_to(chunks)
    return chunks


def _jpeg_with(content: bytes, held: Properties) -> bytes:
    added = list(_jpeg_segments(held))
    if not added and not held.gain_map:
        return content
    jpeg = Jpeg.parsed(content)
    jfif = [segment for segment in jpeg.segments if segment.marker == APP0]
    jpeg = jpeg._replace(segments=[*jfif, *added, *jpeg.segments[len(jfif) :]])
    return bytes(held.gain_map.appended_to(jpeg) if held.gain_map else jpeg)


def _jpeg_segments(held: Properties) -> Iterator[Segment]:
    if held.exif:
        yield Segment(APP1, exif.SIGNATURE + held.exif.as_tiff())
    announcement = held.gain_map.announcement() if held.gain_map else {}
    yield from held.xmp.completed(announcement).as_segments(essential=announcement)
    resources = _resources(held)
    step = MAX_SEGMENT_BYTES - len(photoshop.SIGNATURE)
    for start in range(0, len(resources), step):
        yield Segment(APP13, photoshop.SIGNATURE + resources[start : start + step])
    yield from held.segments
    yield from (Segment(COMMENT, text.value) for text in held.texts)


def _tiff_with(content: bytes, held: Properties) -> bytes:
    """Writes the directory anew, before Pillow's strips. Their 8-bit samples have no byte order."""
    # Photoshop calls IPTC data 32-bit numbers, and other programs have come to expect that.
    datasets = iptc.packed(held.iptc)
    words = Entry(Type.LONG, datasets + bytes(-len(datasets) % 4)).in_order(held.exif.order)
    attachments = {
        Tag.XMLPacket: Entry(Type.BYTE, held.xmp.as_packet()),
        Tag.IPTCNAA: Entry(Type.LONG, words),
        Tag.ImageResources: Entry(Type.BYTE, photoshop.packed(held.photoshop)),
    }
    tags = held.exif.updated({(Directory.MAIN, k): x for k, x in attachments.items() if x.data})
    if not tags:
        return content
    tags = tags.updated(Exif.parsed(content, has_thumbnail=False).entries)
    offsets = tags.entries[_STRIP_OFFSETS].integers

    def directory(first_strip: int) -> bytes:
        moved = (offset - offsets[0] + first_strip for offset in offsets)
        return tags.updated({_STRIP_OFFSETS: Entry.of_integers(Type.LONG, *moved)}).as_tiff()

    return directory(len(directory(0))) + content[offsets[0] :]
