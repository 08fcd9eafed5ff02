"""EXIF data and a TIFF's tags, read and written with each value's own type and bytes.

Pillow guesses the types anew when it writes, skips Exif 3.0's UTF-8 texts, spoils other texts that
are not ASCII, cuts some arrays to their first value, and moves the maker's notes.
"""

import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum, auto
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from PIL import ExifTags

Tag = ExifTags.Base

SIGNATURE = b"Exif\0\0"
TAGS = {
    **{tag.name: tag.value for tag in Tag},
    "RatingPercent": 0x4749,
    "SubjectArea": 0x9214,
    "ImageTitle": 0xA436,
    "Photographer": 0xA437,
    "ModelPixelScale": 33550,
    "ModelTiePoint": 33922,
    "ModelTransformation": 34264,
    "GeoKeyDirectory": 34735,
    "GeoDoubleParams": 34736,
    "GeoAsciiParams": 34737,
    "PhotoshopLayers": 37724,
    "C2PA": 52545,
}

_NAMES = {number: name for name, number in TAGS.items()}
_BIG_TIFF = 43
_HEADER_BYTES = 8
# Further on, the notes are in a TIFF, and the gap before them would be as large as its pixels.
_MAX_MAKER_NOTE_OFFSET = 2**16


class Type(IntEnum):
    BYTE = 1
    ASCII = 2
    SHORT = 3
    LONG = 4
    RATIONAL = 5
    SIGNED_BYTE = 6
    UNDEFINED = 7
    SIGNED_SHORT = 8
    SIGNED_LONG = 9
    SIGNED_RATIONAL = 10
    FLOAT = 11
    DOUBLE = 12
    IFD = 13
    LONG8 = 16
    SIGNED_LONG8 = 17
    IFD8 = 18
    UTF8 = 129


# The bytes in one number of each type. A rational is two numbers.
_WIDTHS = {
    **dict.fromkeys([Type.BYTE, Type.ASCII, Type.SIGNED_BYTE, Type.UNDEFINED, Type.UTF8], 1),
    **dict.fromkeys([Type.SHORT, Type.SIGNED_SHORT], 2),
    **dict.fromkeys([Type.LONG, Type.SIGNED_LONG, Type.FLOAT, Type.IFD], 4),
    **dict.fromkeys([Type.RATIONAL, Type.SIGNED_RATIONAL], 4),
    **dict.fromkeys([Type.DOUBLE, Type.LONG8, Type.SIGNED_LONG8, Type.IFD8], 8),
}


def _value_bytes(kind: Type) -> int:
    return 8 if kind in (Type.RATIONAL, Type.SIGNED_RATIONAL) else _WIDTHS[kind]


class Entry(NamedTuple):
    """A tag's value."""

    type: Type
    data: bytes
    """Big-endian, whatever the file's byte order."""

    @classmethod
    def of_text(cls, text: bytes) -> "Entry":
        return cls(Type.ASCII, text + b"\0")

    @classmethod
    def of_integers(cls, kind: Type, *integers: int) -> "Entry":
        return cls(kind, b"".join(each.to_bytes(_WIDTHS[kind]) for each in integers))

    @classmethod
    def of_rational(cls, number: float) -> "Entry":
        ratio = Fraction(number).limit_denominator(1000).as_integer_ratio()
        return cls.of_integers(Type.RATIONAL, *ratio)

    @property
    def length(self) -> int:
        """How many values it has."""
        return len(self.data) // _value_bytes(self.type)

    @property
    def integers(self) -> list[int]:
        return [int(each) for each in np.frombuffer(self.data, f">u{_WIDTHS[self.type]}")]

    def in_order(self, order: str) -> bytes:
        """Returns the data in a byte order: `<` or `>`."""
        if order == ">":
            return self.data
        return np.frombuffer(self.data, f"u{_WIDTHS[self.type]}").byteswap().tobytes()


class Directory(Enum):
    MAIN = auto()
    EXIF = auto()
    GPS = auto()
    INTEROP = auto()
    THUMBNAIL = auto()


Key = tuple[Directory, int]

MAKER_NOTE: Key = (Directory.EXIF, Tag.MakerNote)

_POINTERS: dict[Key, Directory] = {
    (Directory.MAIN, ExifTags.IFD.Exif): Directory.EXIF,
    (Directory.MAIN, ExifTags.IFD.GPSInfo): Directory.GPS,
    (Directory.EXIF, ExifTags.IFD.Interop): Directory.INTEROP,
}
_THUMBNAIL_START: Key = (Directory.THUMBNAIL, Tag.JpegIFOffset)
_THUMBNAIL_LENGTH: Key = (Directory.THUMBNAIL, Tag.JpegIFByteCount)


def name_of(key: Key) -> str:
    """Names a tag. The tags of the small directories go by their directory's name."""
    directory, tag = key
    if directory in (Directory.MAIN, Directory.EXIF):
        return _NAMES.get(tag, f"EXIF tag {tag}")
    return directory.name.capitalize()


@dataclass(frozen=True)
class Exif:
    """The tags of all directories, without the pointers that lead from one to another."""

    entries: Mapping[Key, Entry] = field(default_factory=dict)
    order: str = ">"
    thumbnail: bytes = b""
    maker_note_offset: int = 0
    """Where the notes lay. Many makers' notes hold offsets, so they are put back there."""
    original: bytes = b""
    """The bytes that it was read from, as long as no tag has changed."""
    is_damaged: bool = False
    """Whether some tags could not be read."""

    @classmethod
    def parsed(cls, content: bytes, *, has_thumbnail: bool = True) -> "Exif":
        """Reads EXIF data or a TIFF file, whose second directory is a page and no thumbnail."""
        while content.startswith(SIGNATURE):
            content = content.removeprefix(SIGNATURE)
        reader = _Reader(content)
        following = reader.read(Directory.MAIN, reader.first_offset)
        if following and has_thumbnail:
            reader.read_if_sound(Directory.THUMBNAIL, following)
        return cls(
            reader.entries,
            reader.order,
            reader.thumbnail(),
            reader.maker_note_offset,
            content,
            reader.is_damaged,
        )

    def __bool__(self) -> bool:
        return bool(self.entries)

    def integer(self, key: Key) -> int | None:
        entry = self.entries.get(key)
        return entry.integers[0] if entry and entry.data else None

    def without(self, keys: Iterable[Key]) -> "Exif":
        unwanted = set(keys)
        return self._with_entries({k: x for k, x in self.entries.items() if k not in unwanted})

    def updated(self, entries: Mapping[Key, Entry]) -> "Exif":
        return self._with_entries({**self.entries, **entries})

    def completed(self, defaults: Mapping[Key, Entry]) -> "Exif":
        """Adds the tags that it does not have yet."""
        return self._with_entries({**defaults, **self.entries})

    def as_tiff(self) -> bytes:
        """Returns it as the start of a TIFF file: EXIF data, less the signature."""
        return self.original or _Writer(self).content()

    def _with_entries(self, entries: Mapping[Key, Entry]) -> "Exif":
        return self if entries == self.entries else replace(self, entries=entries, original=b"")


class _Reader:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self.order = {b"II": "<", b"MM": ">"}[content[:2]]
        is_big = self._unpack("H", 2)[0] == _BIG_TIFF
        self._offset_code = "Q" if is_big else "I"
        self._count_code = "Q" if is_big else "H"
        self._offset_bytes = 8 if is_big else 4
        self.first_offset = self._unpack(self._offset_code, self._offset_bytes)[0]
        self.entries: dict[Key, Entry] = {}
        self.maker_note_offset = 0
        self.is_damaged = False
        # Tags may share their bytes, so a small file could otherwise fill the memory.
        self._bytes_left = 2 * len(content)

    def read(self, directory: Directory, start: int) -> int:
        """Reads a directory and those that it points to. Returns the offset of the next one."""
        [count] = self._unpack(self._count_code, start)
        place = start + struct.calcsize(self._count_code)
        for _ in range(count):
            self._read_entry(directory, place)
            place += 4 + 2 * self._offset_bytes
        for key, child in _POINTERS.items():
            if key[0] is directory and (pointer := self.entries.pop(key, None)):
                self.read_if_sound(child, pointer.integers[0])
        following = self._content[place : place + self._offset_bytes]
        return int.from_bytes(following, "little" if self.order == "<" else "big")

    def read_if_sound(self, directory: Directory, start: int) -> None:
        try:
            if start:
                self.read(directory, start)
        except (struct.error, OverflowError):
            self.is_damaged = True

    def thumbnail(self) -> bytes:
        if _THUMBNAIL_START not in self.entries or _THUMBNAIL_LENGTH not in self.entries:
            return b""
        start = self.entries[_THUMBNAIL_START].integers[0]
        return self._content[start : start + self.entries[_THUMBNAIL_LENGTH].integers[0]]

    def _read_entry(self, directory: Directory, place: int) -> None:
        tag, number, count, offset = self._unpack(f"HH2{self._offset_code}", place)
        if count == 0 or (directory, tag) in self.entries:
            return
        if number not in _WIDTHS:
            self.is_damaged = True
            return
        kind = Type(number)
        size = count * _value_bytes(kind)
        if size <= self._offset_bytes:
            offset = place + 4 + self._offset_bytes
        if offset + size > len(self._content) or size > self._bytes_left:
            self.is_damaged = True
            return
        self._bytes_left -= size
        stored = Entry(kind, self._content[offset : offset + size])
        self.entries[directory, tag] = Entry(kind, stored.in_order(self.order))
        if (directory, tag) == MAKER_NOTE and size > 4 and offset < _MAX_MAKER_NOTE_OFFSET:
            self.maker_note_offset = offset

    def _unpack(self, codes: str, place: int) -> tuple[int, ...]:
        return struct.unpack_from(self.order + codes, self._content, place)


class _Writer:
    def __init__(self, exif: Exif) -> None:
        self._exif = exif
        self._content = bytearray(_HEADER_BYTES)
        self._placed: dict[Key, int] = {}

    def content(self) -> bytes:
        exif = self._exif
        if MAKER_NOTE in exif.entries and exif.maker_note_offset >= _HEADER_BYTES:
            self._content = bytearray(exif.maker_note_offset)
            self._placed[MAKER_NOTE] = len(self._content)
            self._content += exif.entries[MAKER_NOTE].in_order(exif.order)
        main, link = self._write(Directory.MAIN, self._entries_of(Directory.MAIN))
        if exif.thumbnail and _THUMBNAIL_START in exif.entries:
            entries = self._entries_of(Directory.THUMBNAIL)
            entries[Tag.JpegIFOffset] = Entry.of_integers(Type.LONG, self._append(exif.thumbnail))
            self._pack("I", link, self._write(Directory.THUMBNAIL, entries)[0])
        self._content[:2] = b"II" if exif.order == "<" else b"MM"
        self._pack("HI", 2, 42, main)
        return bytes(self._content + bytes(len(self._content) % 2))

    def _entries_of(self, directory: Directory) -> dict[int, Entry]:
        """Returns a directory's entries, with a stand-in for each pointer that it needs."""
        entries = {tag: x for (where, tag), x in self._exif.entries.items() if where is directory}
        for (parent, tag), child in _POINTERS.items():
            if parent is directory and self._entries_of(child):
                entries[tag] = Entry.of_integers(Type.LONG, 0)
        return entries

    def _write(self, directory: Directory, entries: dict[int, Entry]) -> tuple[int, int]:
        """Returns the directory's offset, and that of its link to the next one."""
        start = self._append(bytes(2 + 12 * len(entries) + 4))
        self._pack("H", start, len(entries))
        place = start + 2
        for tag, entry in sorted(entries.items()):
            self._pack("HHI", place, tag, entry.type, entry.length)
            data = entry.in_order(self._exif.order)
            if child := _POINTERS.get((directory, tag)):
                self._pack("I", place + 8, self._write(child, self._entries_of(child))[0])
            elif len(data) <= 4:
                self._pack("4s", place + 8, data)
            else:
                self._pack("I", place + 8, self._placed.get((directory, tag)) or self._append(data))
            place += 12
        return start, place

    def _append(self, data: bytes) -> int:
        self._content += bytes(len(self._content) % 2)  # Offsets must be even.
        start = len(self._content)
        self._content += data
        return start

    def _pack(self, codes: str, place: int, *values: int | bytes) -> None:
        struct.pack_into(self._exif.order + codes, self._content, place, *values)
