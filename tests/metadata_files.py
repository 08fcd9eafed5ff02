"""Image files with any metadata, made and read without the code that is under test."""

import io
import struct
import zlib
from contextlib import suppress
from dataclasses import dataclass, field

from PIL import Image

from image_files import saved

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, SIGNED_RATIONAL, UTF8 = 1, 2, 3, 4, 5, 7, 10, 129
EXIF_IFD, GPS_IFD, INTEROP_IFD, MAKER_NOTE = 0x8769, 0x8825, 0xA005, 0x927C
XMP_START = b"http://ns.adobe.com/xap/1.0/\0"
NAMESPACES = {
    "apdi": "http://ns.apple.com/pixeldatainfo/1.0/",
    "aux": "http://ns.adobe.com/exif/1.0/aux/",
    "core": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "dc": "http://purl.org/dc/elements/1.1/",
    "dcterms": "http://purl.org/dc/terms/",
    "dji": "http://www.dji.com/drone-dji/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "ext": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "geo": "http://www.w3.org/2003/01/geo/wgs84_pos#",
    "GImage": "http://ns.google.com/photos/1.0/image/",
    "hdrgm": "http://ns.adobe.com/hdr-gain-map/1.0/",
    "mm": "http://ns.adobe.com/xap/1.0/mm/",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "note": "http://ns.adobe.com/xmp/note/",
    "own": "urn:example:own/",
    "plus": "http://ns.useplus.org/ldf/xmp/1.0/",
    "ps": "http://ns.adobe.com/photoshop/1.0/",
    "rights": "http://ns.adobe.com/xap/1.0/rights/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
}
C2PA_STORE = b"\0\0\0\x26jumb\0\0\0\x1ejumdc2pa\0\x11\0\x10\x80\0\0\xaa\0\x38\x9b\x71\3c2pa\0"
C2PA_UUID = bytes.fromhex("d8fec3d61b0e483c92975828877ec481")
SUFFIXES = [".jpg", ".png", ".tif", ".webp", ".avif", ".heic"]

_VALUE_BYTES = {SHORT: 2, LONG: 4, RATIONAL: 8, SIGNED_RATIONAL: 8}
_EXTENSION_DIGEST = "0123456789ABCDEF" * 2


def text(value):
    return ASCII, value.encode() + b"\0"


def short(value, order="<"):
    return SHORT, struct.pack(f"{order}H", value)


def directory(tags, start, order="<", following=0):
    """Packs {tag: (type, bytes)}, in which a dict is a further directory."""
    table, values = struct.pack(f"{order}H", len(tags)), b""
    for tag, value in sorted(tags.items()):
        offset = start + 6 + 12 * len(tags) + len(values)
        if isinstance(value, dict):
            table += struct.pack(f"{order}HHII", tag, LONG, 1, offset)
            values += directory(value, offset, order)
            continue
        kind, data = value
        table += struct.pack(f"{order}HHI", tag, kind, len(data) // _VALUE_BYTES.get(kind, 1))
        if len(data) > 4:
            table += struct.pack(f"{order}I", offset)
            values += data + bytes(len(data) % 2)
        else:
            table += data.ljust(4, b"\0")
    return table + struct.pack(f"{order}I", following) + values


def tiff_block(tags, order="<", payload=b"", thumbnail=b""):
    """The payload lies at offset 8."""
    body = payload + thumbnail + bytes(len(payload + thumbnail) % 2)
    following = 0
    if thumbnail:
        place = {0x201: 8 + len(payload), 0x202: len(thumbnail)}
        following = 8 + len(body)
        own = {tag: (LONG, struct.pack(f"{order}I", value)) for tag, value in place.items()}
        body += directory(own, following, order)
    header = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(body))
    return header + body + directory(tags, 8 + len(body), order, following)


def xmp_packet(elements="", attributes=""):
    declared = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in NAMESPACES.items())
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f"<rdf:Description {declared} {attributes}>{elements}</rdf:Description>"
        "</rdf:RDF></x:xmpmeta>"
    ).encode()


def segment(marker, body):
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def box(kind, body):
    return struct.pack(">I", 8 + len(body)) + kind + body


def resource(number, value):
    return b"8BIM" + struct.pack(">HHI", number, 0, len(value)) + value + bytes(len(value) % 2)


def profile_with(profile, tags):
    """Adds {name: content} to an ICC profile."""
    [count] = struct.unpack_from(">I", profile, 128)
    rows = [struct.unpack_from(">4sII", profile, 132 + 12 * n) for n in range(count)]
    tags = {name: profile[start : start + size] for name, start, size in rows} | tags
    table, data = struct.pack(">I", len(tags)), b""
    for name, content in tags.items():
        table += struct.pack(">4sII", name, 132 + 12 * len(tags) + len(data), len(content))
        data += content + bytes(-len(content) % 4)
    return struct.pack(">I", 128 + len(table + data)) + profile[4:128] + table + data


def with_images(jpeg, *images):
    """Appends further images to a JPEG, and lists them in its index."""

    def index(first_size):
        # Offsets count from the index's header, 10 bytes into the file.
        entries, start = struct.pack("<3I2H", 0x030000, first_size, 0, 0, 0), first_size
        for image in images:
            entries += struct.pack("<3I2H", 0, len(image), max(start - 10, 0), 0, 0)
            start += len(image)
        count = LONG, struct.pack("<I", 1 + len(images))
        tags = {0xB000: (UNDEFINED, b"0100"), 0xB001: count, 0xB002: (UNDEFINED, entries)}
        return segment(0xE2, b"MPF\0" + tiff_block(tags))

    return jpeg[:2] + index(len(jpeg) + len(index(0))) + jpeg[2:] + b"".join(images)


def jpeg_with(image, *segments):
    content = saved(image, "JPEG", quality=95)
    return content[:20] + b"".join(segments) + content[20:]


@dataclass
class Cover:
    """A file's parts. Each format takes those that it has a place for."""

    image: Image.Image
    order: str = "<"
    tags: dict = field(default_factory=dict)
    thumbnail: bytes = b""
    xmp: str = ""
    xmp_attributes: str = ""
    extended_xmp: str = ""
    iptc: list = field(default_factory=list)
    """Pairs of a number in record 2 and a text."""
    resources: bytes = b""
    texts: list = field(default_factory=list)
    """Pairs of a keyword and a text. A JPEG takes those that are called Comment."""
    profile: bytes = b""
    own_parts: bytes = b""
    """Segments, chunks or boxes, as the format wants them."""
    trailer: bytes = b""

    def as_file(self, suffix):
        makers = {".jpg": self._jpeg, ".png": self._png, ".tif": self._tiff, ".webp": self._webp}
        if suffix in makers:
            return makers[suffix]() + self.trailer
        # Pillow would write the tags anew, so they take the place of others of the same length.
        exif = self._exif()
        filler = tiff_block({}, payload=bytes(len(exif) - 14)) if exif else b""
        kind = {".avif": "AVIF", ".heic": "HEIF"}[suffix]
        content = self._saved(kind, exif=filler and b"Exif\0\0" + filler, speed=10)
        return content.replace(filler, exif) + self.own_parts + self.trailer

    def _saved(self, kind, **options):
        options |= {"xmp": self._xmp(), "icc_profile": self.profile}
        return saved(self.image, kind, **{name: x for name, x in options.items() if x})

    def _exif(self):
        return tiff_block(self.tags, self.order, thumbnail=self.thumbnail) if self.tags else b""

    def _xmp(self, more=""):
        has_any = self.xmp or self.xmp_attributes or more
        return xmp_packet(self.xmp, f"{self.xmp_attributes} {more}") if has_any else b""

    def _iptc(self):
        encoded = ((number, value.encode()) for number, value in self.iptc)
        return b"".join(struct.pack(">3BH", 0x1C, 2, n, len(x)) + x for n, x in encoded)

    def _photoshop(self):
        return (resource(0x404, self._iptc()) if self.iptc else b"") + self.resources

    def _jpeg(self):
        link = f'note:HasExtendedXMP="{_EXTENSION_DIGEST}"' if self.extended_xmp else ""
        parts = [
            (0xE1, b"Exif\0\0", self._exif()),
            (0xE1, XMP_START, self._xmp(link)),
            (0xE2, b"ICC_PROFILE\0\1\1", self.profile),
            (0xED, b"Photoshop 3.0\0", self._photoshop()),
            *((0xFE, b"", x.encode()) for keyword, x in self.texts if keyword == "Comment"),
        ]
        extension = xmp_packet(self.extended_xmp) if self.extended_xmp else b""
        for start in reversed(range(0, len(extension), 30_000)):
            header = b"http://ns.adobe.com/xmp/extension/\0" + _EXTENSION_DIGEST.encode()
            header += struct.pack(">II", len(extension), start)
            parts.append((0xE1, header, extension[start : start + 30_000]))
        segments = (segment(marker, start + body) for marker, start, body in parts if body)
        return jpeg_with(self.image, *segments, self.own_parts)

    def _png(self):
        texts = list(self.texts)
        if packet := self._xmp():
            texts.append(("XML:com.adobe.xmp", packet.decode()))
        if data := self._photoshop():
            texts.append(("Raw profile type iptc", f"\niptc\n{len(data):8}\n{data.hex()}\njunk"))
        chunks = chunk(b"eXIf", self._exif()) if self.tags else b""
        for number, (keyword, value) in enumerate(texts):
            start, data = keyword.encode() + b"\0", value.encode()
            if number % 3 == 0 or not value.isascii():
                chunks += chunk(b"iTXt", start + b"\0\0\0\0" + data)
            elif number % 3 == 1:
                chunks += chunk(b"zTXt", start + b"\0" + zlib.compress(data))
            else:
                chunks += chunk(b"tEXt", start + data)
        content = saved(self.image, "PNG", icc_profile=self.profile)
        return content[:33] + chunks + content[33:-12] + self.own_parts + content[-12:]

    def _tiff(self):
        (width, height), pixels, iptc = self.image.size, self.image.tobytes(), self._iptc()
        layout = {256: width, 257: height, 258: 8, 262: 2, 273: 8, 277: 3, 279: len(pixels)}
        tags = {tag: (LONG, struct.pack(f"{self.order}I", x)) for tag, x in layout.items()}
        attachments = {
            700: (BYTE, self._xmp()),
            33723: (LONG, iptc + bytes(-len(iptc) % 4)),
            34377: (BYTE, self.resources),
            34675: (UNDEFINED, self.profile),
        }
        tags |= {tag: value for tag, value in attachments.items() if value[1]}
        return tiff_block(self.tags | tags, self.order, pixels)

    def _webp(self):
        body = self._saved("WEBP", exif=self._exif(), lossless=True)[8:] + self.own_parts
        return b"RIFF" + struct.pack("<I", len(body)) + body


def own_part(suffix, body, *, is_c2pa=False):
    """Wraps data as a segment, a chunk or a box of a kind that no standard knows, or as C2PA's."""
    if suffix == ".jpg":
        return segment(0xEB, b"JP\0\1\0\0\0\1" + body) if is_c2pa else segment(0xE9, body)
    if suffix == ".png":
        return chunk(b"caBX" if is_c2pa else b"prVt", body)
    if suffix == ".webp":
        kind = b"C2PA" if is_c2pa else b"PRIV"
        return kind + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)
    return box(b"uuid", (C2PA_UUID if is_c2pa else bytes(16)) + body)


def readable(content):
    """Returns all that can be read in a file: its bytes, and what they hold deflated or in hex."""
    found = [content]
    place = 8 if content.startswith(b"\x89PNG") else len(content)
    while place + 12 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, place)
        if kind in (b"zTXt", b"iCCP"):
            body = content[place + 8 : place + 8 + length]
            found.append(zlib.decompress(body.partition(b"\0")[2][1:]))
        place += 12 + length
    for value in getattr(Image.open(io.BytesIO(content)), "text", {}).values():
        found.append(value.encode())
        with suppress(ValueError, IndexError):
            found.append(bytes.fromhex(value.split("\n", 3)[3].removesuffix("junk")))
    # Without its zeros, ASCII in UTF-16 reads as it is.
    return b"\n".join(found).replace(b"\0", b"")
