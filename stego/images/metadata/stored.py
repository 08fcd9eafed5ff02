"""Finds all that a cover's file holds besides its pixels, wherever its format keeps it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from PIL import Image

from stego.images import boxes
from stego.images.metadata import credentials, exif, exif_tags, iptc, photoshop, texts, xmp
from stego.images.metadata.credentials import Credentials
from stego.images.metadata.exif import TAGS, Directory, Exif, Tag
from stego.images.metadata.gain_maps import ISO_SIGNATURE, GainMap, gain_map_of
from stego.images.metadata.iptc import Dataset
from stego.images.metadata.photoshop import Resource
from stego.images.metadata.texts import KeyedText
from stego.images.metadata.xmp import Xmp
from stego.images.orientation import orientation_of
from stego.images.profiles import profile_of
from stego.images.segments import (
    APP0,
    APP1,
    APP2,
    APP11,
    APP13,
    APP14,
    COMMENT,
    ICC_SIGNATURE,
    Chunk,
    Jpeg,
    Png,
    Segment,
    webp_chunk_types,
)

FURTHER_IMAGE = "further image"

_TRAILER = "trailing data"
_DPI_PER_UNIT = {2: 1, 3: 2.54}
# Less is a ratio of the sides, or a filler. More does not fit in a JPEG.
_MIN_DPI = 2
_MAX_DPI = 65_535
# The segments that are read here, or that describe the old pixels.
_KNOWN_SEGMENTS = {
    APP0: (b"JFIF\0",),
    APP1: (exif.SIGNATURE, xmp.SIGNATURE, xmp.EXTENSION_SIGNATURE),
    APP2: (ICC_SIGNATURE, ISO_SIGNATURE, b"MPF\0"),
    APP13: (photoshop.SIGNATURE,),
    APP14: (b"Adobe",),
}
_KNOWN_PNG_CHUNKS = (
    b"IHDR PLTE IDAT IEND tRNS bKGD hIST sBIT sPLT iDOT acTL fcTL fdAT "
    b"gAMA cHRM sRGB iCCP cICP mDCV cLLI pHYs tIME eXIf caBX gmAP"
).split()
_KNOWN_WEBP_CHUNKS = b"VP8 ,VP8L,VP8X,ALPH,ANIM,ANMF,ICCP,EXIF,XMP ,C2PA".split(b",")
_KNOWN_BOXES = (b"ftyp", b"meta", b"mdat", b"moov", b"free", b"skip", b"mpvd")
_VIDEO = re.compile(rb"ftyp(mp4|iso|qt  |M4V|3gp|avc1)")
_JPEG_START = re.compile(rb"\xff\xd8\xff[\xdb\xe0-\xef]")
_GIF_XMP = re.compile(rb"XMP DataXMP(.*?)\x01\xff\xfe\xfd", re.DOTALL)


@dataclass
class Stored:
    """A file's metadata. Whatever of it is damaged is named, and is no reason to refuse a photo."""

    size: tuple[int, int]
    """Upright, as is `dpi`."""
    is_turned: bool = False
    """Whether the file stores its pixels some other way up."""
    dpi: tuple[float, float] | None = None
    profile: bytes = b""
    exif: Exif = field(default_factory=Exif)
    xmp: Xmp = field(default_factory=Xmp)
    iptc: list[Dataset] = field(default_factory=list)
    photoshop: list[Resource] = field(default_factory=list)
    """All but the one with the IPTC data."""
    texts: list[KeyedText] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    """A JPEG's segments of unknown kinds."""
    chunks: list[Chunk] = field(default_factory=list)
    """A PNG's chunks of unknown kinds, if they do not depend on the pixels."""
    gain_map: GainMap | None = None
    credentials: Credentials | None = None
    extras: list[str] = field(default_factory=list)
    """The names of its further images, video or layers."""
    unmovable: list[str] = field(default_factory=list)
    """The names of the metadata that cannot be put into another file."""
    damaged: list[str] = field(default_factory=list)


def stored_in(file: Image.Image, content: bytes, size: tuple[int, int]) -> Stored:
    """Reads a loaded file, whose bytes are `content`, and whose upright picture has `size`."""
    return _Reader(file, content, size).read()


class _Reader:
    def __init__(self, file: Image.Image, content: bytes, size: tuple[int, int]) -> None:
        self._file = file
        self._content = content
        self._stored = Stored(size, profile=profile_of(file, "RGB") or b"")
        # pillow-heif turns the picture as it opens it.
        self._orientation: int = file.info.get("original_orientation") or orientation_of(file)

    def read(self) -> Stored:
        stored = self._stored
        stored.credentials = credentials.credentials_in(self._content)
        with self._reading("metadata"):
            match self._file.format:
                case "JPEG" | "MPO":
                    self._read_jpeg()
                case "PNG":
                    self._read_png()
                case "TIFF":
                    self._read_tiff()
                case "WEBP":
                    self._read_webp()
                case "AVIF" | "HEIF":
                    self._read_heif()
                case "GIF":
                    self._read_gif()
        if credentials.LINK in stored.xmp.properties:
            stored.credentials = stored.credentials or Credentials()
            stored.xmp = stored.xmp.without([credentials.LINK])
        stored.is_turned = self._orientation in range(2, 9)
        stored.dpi = self._dpi()
        return stored

    def _read_jpeg(self) -> None:
        stored, jpeg = self._stored, Jpeg.parsed(self._content)
        self._read_exif(b"".join(jpeg.bodies(APP1, exif.SIGNATURE)))
        self._read_xmp(xmp.packets_in(jpeg.segments))
        self._read_photoshop(b"".join(jpeg.bodies(APP13, photoshop.SIGNATURE)))
        for segment in jpeg.segments:
            if segment.marker == COMMENT:
                stored.texts.append(KeyedText(texts.COMMENT, segment.body.rstrip(b"\0")))
            elif segment.marker == APP11 and stored.credentials:
                continue
            elif not segment.body.startswith(_KNOWN_SEGMENTS.get(segment.marker, ())):
                stored.segments.append(segment)
        with self._reading("HDR gain map"):
            stored.gain_map = gain_map_of(jpeg, stored.exif, self._orientation)
        further = jpeg.further_images()
        rest = jpeg.trailer
        for image in further:
            rest = rest.replace(image, b"", 1)
        has_video = b"ftyp" in rest
        if len(further) > bool(stored.gain_map) or (_JPEG_START.search(rest) and not has_video):
            stored.extras.append(FURTHER_IMAGE)
        if has_video:
            stored.extras.append("video")
        if not stored.extras:
            self._note_trailer(rest)

    def _read_png(self) -> None:
        stored, png = self._stored, Png.parsed(self._content)
        packets = []
        for chunk in png.chunks:
            if chunk.kind == b"eXIf":
                self._read_exif(chunk.body)
            elif chunk.kind in texts.CHUNK_TYPES:
                with self._reading("text"):
                    packets += self._read_text(KeyedText.of_chunk(chunk.kind, chunk.body))
            elif chunk.kind == b"gdAT":
                stored.extras.append("HDR gain map")
            elif chunk.kind in _KNOWN_PNG_CHUNKS:
                continue
            elif chunk.is_safe_to_copy:
                stored.chunks.append(chunk)
            else:
                stored.unmovable.append(f"{chunk.kind.decode('latin-1')} chunk")
        self._read_xmp(packets)
        self._note_trailer(png.trailer)

    def _read_text(self, text: KeyedText) -> list[bytes]:
        """Returns the XMP packet, if that is what the text holds."""
        is_raw = text.keyword.startswith(texts.RAW_PROFILE)
        kind = text.keyword.removeprefix(texts.RAW_PROFILE).lower() if is_raw else None
        if text.keyword == texts.XMP_KEYWORD:
            return [text.value]
        if kind == "xmp":
            return [text.raw_profile()]
        if kind in ("exif", "app1"):
            content = text.raw_profile()
            if content.startswith(xmp.SIGNATURE):
                return [content.removeprefix(xmp.SIGNATURE)]
            self._read_exif(content)
        elif kind in ("iptc", "8bim"):
            content = text.raw_profile().removeprefix(photoshop.SIGNATURE)
            if content.startswith(photoshop.RESOURCE_SIGNATURE):
                self._read_photoshop(content)
            else:
                self._read_iptc(content)
        else:
            self._stored.texts.append(text)
        return []

    def _read_tiff(self) -> None:
        stored, tags = self._stored, Exif.parsed(self._content, has_thumbnail=False)

        def attachment(tag: int) -> bytes:
            # Photoshop calls some of these 32-bit numbers, so they need the file's own order.
            entry = tags.entries.get((Directory.MAIN, tag))
            return entry.in_order(tags.order) if entry else b""

        # Pillow turns the picture as it loads it, and forgets the tag.
        self._orientation = tags.integer(exif_tags.ORIENTATION) or 1
        stored.exif = tags.without(exif_tags.TIFF_LAYOUT | exif_tags.TIFF_ATTACHMENTS)
        self._read_xmp([attachment(Tag.XMLPacket)])
        self._read_iptc(attachment(Tag.IPTCNAA))
        self._read_photoshop(attachment(Tag.ImageResources))
        if (Directory.MAIN, Tag.SubIFDs) in tags.entries:
            stored.extras.append(FURTHER_IMAGE)
        if (Directory.MAIN, TAGS["PhotoshopLayers"]) in tags.entries:
            stored.extras.append("stack of layers")

    def _read_webp(self) -> None:
        self._read_exif(self._file.info.get("exif"))
        self._read_xmp([self._file.info.get("xmp")])
        kinds, trailer = webp_chunk_types(self._content)
        for kind in kinds:
            if kind not in _KNOWN_WEBP_CHUNKS:
                self._stored.unmovable.append(f"{kind.decode('latin-1')} chunk")
        self._note_trailer(trailer)

    def _read_heif(self) -> None:
        stored, info = self._stored, self._file.info
        # Pillow rewrites the EXIF data of an AVIF that is turned, and spoils its texts.
        is_avif = self._file.format == "AVIF"
        self._read_exif((is_avif and boxes.exif_item(self._content)) or info.get("exif"))
        self._read_xmp([info.get("xmp")])
        found, trailer = boxes.boxes_in(self._content)
        has_video = any(box.kind == b"mpvd" for box in found) or _VIDEO.search(self._content, 16)
        if has_video:
            stored.extras.append("video")
        if info.get("thumbnails"):
            stored.unmovable.append("thumbnail")
        stored.unmovable += [f"{block['type']} item" for block in info.get("metadata", ())]
        for kind, body in found:
            if kind not in _KNOWN_BOXES and not credentials.has_store(bytes(body)):
                stored.unmovable.append(f"{kind.decode('latin-1')} box")
        if not has_video:
            self._note_trailer(trailer)

    def _read_gif(self) -> None:
        if comment := self._file.info.get("comment"):
            self._stored.texts.append(KeyedText(texts.COMMENT, comment))
        if found := _GIF_XMP.search(self._content):
            self._read_xmp([found[1]])

    def _read_exif(self, content: bytes | None) -> None:
        if content and not self._stored.exif:
            with self._reading("EXIF data"):
                tags = Exif.parsed(content)
                self._stored.exif = tags.without([(Directory.MAIN, TAGS["C2PA"])])

    def _read_xmp(self, packets: list[bytes] | list[bytes | None]) -> None:
        sound: list[bytes] = []
        for packet in filter(None, packets):
            with self._reading("XMP data"):
                Xmp.parsed([packet])
                sound.append(packet)
        self._stored.xmp = Xmp.parsed(sound)

    def _read_iptc(self, content: bytes) -> None:
        if not self._stored.iptc:  # A TIFF or a PNG may have it twice.
            with self._reading("IPTC data"):
                self._stored.iptc.extend(iptc.parsed(content))

    def _read_photoshop(self, content: bytes) -> None:
        with self._reading("Photoshop data"):
            for resource in photoshop.parsed(content):
                if resource.number == photoshop.IPTC:
                    self._read_iptc(resource.value)
                else:
                    self._stored.photoshop.append(resource)

    def _note_trailer(self, trailer: bytes) -> None:
        if trailer.strip(b"\0\xff\r\n"):
            self._stored.unmovable.append(_TRAILER)

    def _dpi(self) -> tuple[float, float] | None:
        with suppress(Exception):
            if (dpi := self._file.info.get("dpi")) is None:
                tags = self._file.getexif()
                factor = _DPI_PER_UNIT[tags.get(Tag.ResolutionUnit, 2)]
                dpi = [float(tags[tag]) * factor for tag in (Tag.XResolution, Tag.YResolution)]
            # A PNG counts whole pixels per metre, so its 300 is 299.9994.
            across, down = (round(float(each), 1) for each in dpi)
            if all(_MIN_DPI <= each <= _MAX_DPI for each in (across, down)):
                return (down, across) if self._orientation in range(5, 9) else (across, down)
        return None

    @contextmanager
    def _reading(self, part: str) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except Exception:  # The parsers raise many kinds on damaged data.
            if part not in self._stored.damaged:
                self._stored.damaged.append(part)
