"""IPTC datasets: a press photo's caption, keywords and credit, in the form that predates XMP."""

import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

NAMES = {
    (2, 5): "ObjectName",
    (2, 15): "Category",
    (2, 20): "SupplementalCategories",
    (2, 25): "Keywords",
    (2, 26): "ContentLocationCode",
    (2, 27): "ContentLocationName",
    (2, 40): "SpecialInstructions",
    (2, 55): "DateCreated",
    (2, 60): "TimeCreated",
    (2, 62): "DigitalCreationDate",
    (2, 63): "DigitalCreationTime",
    (2, 65): "OriginatingProgram",
    (2, 80): "By-line",
    (2, 85): "By-lineTitle",
    (2, 90): "City",
    (2, 92): "Sub-location",
    (2, 95): "Province-State",
    (2, 100): "Country-PrimaryLocationCode",
    (2, 101): "Country-PrimaryLocationName",
    (2, 103): "OriginalTransmissionReference",
    (2, 105): "Headline",
    (2, 110): "Credit",
    (2, 115): "Source",
    (2, 116): "CopyrightNotice",
    (2, 118): "Contact",
    (2, 120): "Caption-Abstract",
    (2, 122): "Writer-Editor",
    **dict.fromkeys([(2, 200), (2, 201), (2, 202)], "Preview"),
}

_MARKER = 0x1C
_EXTENDED_LENGTH = 0x8000
_VERSIONS = ((1, 0), (2, 0))
_CHARACTER_SET = (1, 90)
# An escape sequence of ISO 2022. UTF-8's is ESC % G.
_MAX_CHARACTER_SET_BYTES = 4


class Dataset(NamedTuple):
    number: tuple[int, int]
    """The record's number, and the dataset's within it."""
    value: bytes

    @property
    def name(self) -> str:
        return NAMES.get(self.number, "IPTC {}:{}".format(*self.number))

    @property
    def is_structure(self) -> bool:
        """Whether it only says how to read the others."""
        if self.number == _CHARACTER_SET:
            return self.value.startswith(b"\x1b") and len(self.value) <= _MAX_CHARACTER_SET_BYTES
        return self.number in _VERSIONS and len(self.value) == 2


def parsed(content: bytes) -> Iterator[Dataset]:
    """Yields the datasets, and then raises ValueError if the rest is damaged."""
    place = 0
    while place + 5 <= len(content) and content[place] == _MARKER:
        record, number, length = struct.unpack_from(">2BH", content, place + 1)
        place += 5
        if length >= _EXTENDED_LENGTH:
            digits = length - _EXTENDED_LENGTH
            length = int.from_bytes(content[place : place + digits])
            place += digits
        if place + length > len(content):
            raise ValueError("a dataset is cut short")
        yield Dataset((record, number), content[place : place + length])
        place += length
    if content[place:].strip(b"\0"):
        raise ValueError("not a dataset")


def packed(datasets: Iterable[Dataset]) -> bytes:
    parts = []
    for number, value in datasets:
        if len(value) < _EXTENDED_LENGTH:
            parts.append(struct.pack(">3BH", _MARKER, *number, len(value)))
        else:
            parts.append(struct.pack(">3BHI", _MARKER, *number, _EXTENDED_LENGTH + 4, len(value)))
        parts.append(value)
    return b"".join(parts)
