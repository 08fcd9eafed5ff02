"""Applies the safe list to each kind of metadata."""

import re
from collections.abc import Collection, Iterable

from stego.images.metadata import exif_tags, safe_list
from stego.images.metadata.exif import Entry, Exif, Key, Type, name_of
from stego.images.metadata.iptc import Dataset
from stego.images.metadata.safe_list import Field, Topic
from stego.images.metadata.texts import KeyedText, decoded
from stego.images.metadata.xmp import QUALIFIED_VALUE, Array, Text, Value, Xmp

WITH_COORDINATES = " with coordinates"
"""How the name of a safe field ends, if it was left out for what it says."""

_LANGUAGE = re.compile(r"(?i)x-default|x-repair|[a-z]{2,3}(-[a-z]{4})?(-[a-z]{2}|-\d{3})?")
_TEXT_TYPES = (Type.ASCII, Type.UTF8)
_BYTE_TYPES = (Type.BYTE, Type.UNDEFINED)
_NUMBER_TOPICS = (Topic.EXPOSURE, Topic.RATING)
# A lens's specification has the most: two focal lengths and two apertures.
_MAX_NUMBERS = 4
_CHARACTER_CODE_BYTES = 8


class Sieve:
    """Lets through the safe fields of some topics, and notes what it holds back.

    Each method returns new metadata that it has built from those fields, never a pruned copy.
    """

    def __init__(self, topics: Collection[Topic]) -> None:
        self._topics = topics
        self.left_out: list[str] = []
        """The names of the fields that are not safe."""
        self.unwanted_topics: set[Topic] = set()
        """The topics of the fields that are safe, but were not asked for."""

    def exif(self, exif: Exif) -> Exif:
        kept = {}
        for key, entry in exif.entries.items():
            is_blank = entry.type in _TEXT_TYPES + _BYTE_TYPES and not entry.data.strip(b"\0 ")
            if key in exif_tags.STRUCTURE or is_blank:
                continue
            if safe := self._exif_entry(key, entry):
                kept[key] = safe
        return Exif(kept, exif.order)

    def iptc(self, datasets: Iterable[Dataset]) -> list[Dataset]:
        kept = []
        for dataset in datasets:
            field = safe_list.BY_IPTC_NAME.get(dataset.name)
            if dataset.is_structure:
                kept.append(dataset)
            elif value := self._bytes(dataset.name, field, dataset.value):
                kept.append(dataset._replace(value=value))
        return [] if all(dataset.is_structure for dataset in kept) else kept

    def texts(self, texts: Iterable[KeyedText]) -> list[KeyedText]:
        kept = []
        for keyword, value in texts:
            field = safe_list.field_of_text(keyword, decoded(value))
            if safe := self._bytes(keyword, field, value):
                kept.append(KeyedText(keyword, safe))
        return kept

    def xmp(self, xmp: Xmp) -> Xmp:
        kept = {}
        for name, value in xmp.properties.items():
            topic = self._admitted(name, safe_list.BY_XMP_NAME.get(name))
            if topic and (safe := self._xmp_value(name, topic, value)):
                kept[name] = safe
        return Xmp(kept)

    def _exif_entry(self, key: Key, entry: Entry) -> Entry | None:
        name = name_of(key)
        if name == "UserComment":
            return self._user_comment(entry)
        topic = self._admitted(name, safe_list.BY_EXIF_NAME.get(name))
        if topic is None:
            return None
        if name.startswith("XP") and entry.type in _BYTE_TYPES:
            text = entry.data.decode("utf-16-le", "replace").partition("\0")[0]
            text = self._text(topic, text)
            return Entry(Type.BYTE, f"{text}\0".encode("utf-16-le")) if text else None
        if topic in _NUMBER_TOPICS or name == "LensSpecification":
            if entry.type not in _TEXT_TYPES and entry.length <= _MAX_NUMBERS:
                return entry
        elif entry.type in _TEXT_TYPES + _BYTE_TYPES:
            # What follows a text's end is left over from something else. A copyright has two
            # texts: the photographer's and the editor's.
            parts = entry.data.split(b"\0")[: 2 if name == "Copyright" else 1]
            value = self._encoded_text(topic, b"\0".join(parts).rstrip(b"\0"))
            # Few programs read Exif 3.0's type for UTF-8, and most read UTF-8 in the older type.
            return Entry.of_text(value) if value else None
        self.left_out.append(name)
        return None

    def _user_comment(self, entry: Entry) -> Entry | None:
        # Without its zeros, the ASCII in UTF-16 of either byte order reads as it is.
        comment = decoded(entry.data[_CHARACTER_CODE_BYTES:].replace(b"\0", b""))
        if comment.strip() and self._admitted("UserComment", safe_list.field_of_comment(comment)):
            return Entry(Type.UNDEFINED, entry.data)
        return None

    def _xmp_value(self, name: str, topic: Topic, value: Value) -> Value | None:
        members = safe_list.SAFE_MEMBERS.get(name, ())
        if isinstance(value, Array):
            items = [safe for x in value.items if (safe := self._xmp_value(name, topic, x))]
            return Array(value.kind, items) if items else None
        if isinstance(value, dict):
            kept = {}
            for member, inner in value.items():
                if member == QUALIFIED_VALUE:
                    continue
                if member not in members:
                    self.left_out.append(member)
                elif safe := self._xmp_value(member, topic, inner):
                    kept[member] = safe
            if QUALIFIED_VALUE in value:
                return self._xmp_value(name, topic, value[QUALIFIED_VALUE])
            return kept or None
        if not value.text.strip():
            return None
        if members:  # Text where a structure belongs could say anything, such as a street.
            self.left_out.append(name)
            return None
        text = self._text(topic, value.text)
        language = value.language if _LANGUAGE.fullmatch(value.language) else ""
        return Text(text, language, value.is_uri) if text else None

    def _bytes(self, name: str, field: Field | None, value: bytes) -> bytes:
        topic = self._admitted(name, field) if value.strip(b"\0 ") else None
        return self._encoded_text(topic, value) if topic else b""

    def _encoded_text(self, topic: Topic, value: bytes) -> bytes:
        """Keeps the bytes as they are where it can, since their encoding is only a guess."""
        text = decoded(value)
        safe = self._text(topic, text)
        return safe.encode("utf-8" if text.encode() == value else "latin-1")

    def _text(self, topic: Topic, text: str) -> str:
        safe = safe_list.without_coordinates(topic, text)
        if safe != text:
            self.left_out.append(f"{topic.value}{WITH_COORDINATES}")
        return safe

    def _admitted(self, name: str, field: Field | None) -> Topic | None:
        if field is None:
            self.left_out.append(name)
            return None
        if field.topic not in self._topics:
            self.unwanted_topics.add(field.topic)
            return None
        return field.topic
