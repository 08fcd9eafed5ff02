"""A PNG's text chunks and a JPEG's comments, and the other metadata that PNGs keep as text."""

import zlib
from typing import NamedTuple

from PIL import PngImagePlugin

COMMENT = "Comment"
"""A PNG's keyword for what a JPEG has a segment for."""
XMP_KEYWORD = "XML:com.adobe.xmp"
RAW_PROFILE = "Raw profile type "
"""ImageMagick and ExifTool write binary data in hex, under this keyword and the data's kind."""
CHUNK_TYPES = (b"tEXt", b"zTXt", b"iTXt")


class KeyedText(NamedTuple):
    keyword: str
    value: bytes
    """In UTF-8, or else in an encoding that the file does not name."""

    @classmethod
    def of_chunk(cls, kind: bytes, body: bytes) -> "KeyedText":
        """Pillow gives only the last text of each keyword."""
        keyword, _, value = body.partition(b"\0")
        if kind == b"zTXt":
            value = _inflated(value[1:])
        elif kind == b"iTXt":
            is_compressed = value[0]
            _language, _translated_keyword, value = value[2:].split(b"\0", 2)
            value = _inflated(value) if is_compressed else value
        return cls(keyword.decode("latin-1"), value)

    @classmethod
    def of_raw_profile(cls, kind: str, content: bytes) -> "KeyedText":
        return cls(RAW_PROFILE + kind, f"\n{kind}\n{len(content):8}\n{content.hex()}\n".encode())

    def raw_profile(self) -> bytes:
        """Reads the hex digits after the kind and the length. Junk may follow them."""
        _, _kind, length, digits = self.value.split(b"\n", 3)
        return bytes.fromhex(b"".join(digits.split())[: 2 * int(length)].decode())

    def add_to(self, chunks: PngImagePlugin.PngInfo) -> None:
        chunks.add_text(self.keyword, decoded(self.value))


def decoded(value: bytes) -> str:
    """Reads metadata's text, which is UTF-8 by habit and Latin-1 by the older standards."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.decode("latin-1")


def _inflated(content: bytes) -> bytes:
    stream = zlib.decompressobj()
    value = stream.decompress(content, PngImagePlugin.MAX_TEXT_CHUNK)
    if not stream.eof:
        raise ValueError("the text is cut short, or too long")
    return value
