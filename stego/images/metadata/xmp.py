"""XMP packets, read into plain values and written anew from those.

So nothing travels unseen, as an XML comment, an attribute or a namespace could.
"""

import hashlib
import html
import io
import re
import struct
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias
from xml.etree import ElementTree

from stego.images.segments import APP1, MAX_SEGMENT_BYTES, Segment

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "x": "adobe:ns:meta/",
    "xml": "http://www.w3.org/XML/1998/namespace",
    "apdi": "http://ns.apple.com/pixeldatainfo/1.0/",
    "aux": "http://ns.adobe.com/exif/1.0/aux/",
    "cc": "http://creativecommons.org/ns#",
    "Container": "http://ns.google.com/photos/1.0/container/",
    "dc": "http://purl.org/dc/elements/1.1/",
    "dcterms": "http://purl.org/dc/terms/",
    "Device": "http://ns.google.com/photos/dd/1.0/device/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "exifEX": "http://cipa.jp/exif/1.0/",
    "GAudio": "http://ns.google.com/photos/1.0/audio/",
    "GCamera": "http://ns.google.com/photos/1.0/camera/",
    "GDepth": "http://ns.google.com/photos/1.0/depthmap/",
    "GImage": "http://ns.google.com/photos/1.0/image/",
    "HDRGainMap": "http://ns.apple.com/HDRGainMap/1.0/",
    "hdrgm": "http://ns.adobe.com/hdr-gain-map/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "Item": "http://ns.google.com/photos/1.0/container/item/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "MP": "http://ns.microsoft.com/photo/1.2/",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "pdf": "http://ns.adobe.com/pdf/1.3/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "plus": "http://ns.useplus.org/ldf/xmp/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
    "xmpRights": "http://ns.adobe.com/xap/1.0/rights/",
}
"""A property is named with these prefixes, whichever its packet uses."""
SIGNATURE = b"http://ns.adobe.com/xap/1.0/\0"
EXTENSION_SIGNATURE = b"http://ns.adobe.com/xmp/extension/\0"
QUALIFIED_VALUE = "rdf:value"
"""A value with qualifiers is a structure that has it under this name."""

_RDF = "{" + NAMESPACES["rdf"] + "}"
_LANGUAGE = "{" + NAMESPACES["xml"] + "}lang"
_ARRAYS = (f"{_RDF}Alt", f"{_RDF}Bag", f"{_RDF}Seq")
_HAS_EXTENSION = "xmpNote:HasExtendedXMP"
# An extension's segment starts with its digest, its whole length, and this part's offset.
_EXTENSION_HEADER = struct.Struct(">32sII")
_DIGEST_PROPERTY_BYTES = 512
# Real packets stay far below this, and deeper ones could exhaust the stack.
_MAX_DEPTH = 64
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class Text(NamedTuple):
    text: str
    language: str = ""
    is_uri: bool = False


class Array(NamedTuple):
    kind: str
    """`Alt`, `Bag` or `Seq`."""
    items: Sequence["Value"]


Value: TypeAlias = Text | Array | dict[str, "Value"]


@dataclass(frozen=True)
class Xmp:
    properties: Mapping[str, Value] = field(default_factory=dict)
    """By names such as `dc:title`."""
    namespaces: Mapping[str, str] = field(default_factory=lambda: NAMESPACES)
    original: bytes = b""
    """The packet that it was read from, as long as no property has changed."""

    @classmethod
    def parsed(cls, packets: Sequence[bytes]) -> "Xmp":
        """Reads a file's packets as one. A JPEG's extended XMP is a second packet."""
        reader = _Reader()
        properties: dict[str, Value] = {}
        for packet in packets:
            properties = properties | reader.properties(packet)
        xmp = cls(properties, reader.namespaces, packets[0] if len(packets) == 1 else b"")
        return xmp.without([_HAS_EXTENSION])

    def __bool__(self) -> bool:
        return bool(self.properties)

    def without(self, names: Iterable[str]) -> "Xmp":
        unwanted = set(names)
        return self._with({k: x for k, x in self.properties.items() if k not in unwanted})

    def completed(self, defaults: Mapping[str, Value]) -> "Xmp":
        """Adds the properties that it does not have yet."""
        return self._with({**defaults, **self.properties})

    def as_packet(self) -> bytes:
        if not self:
            return b""
        if self.original:
            return self.original
        start = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'
        return f'{start}{self._as_xml()}<?xpacket end="w"?>'.encode()

    def as_segments(self, essential: Collection[str] = ()) -> list[Segment]:
        """Returns a JPEG's segments. What one cannot hold becomes extended XMP.

        The longest properties go there, but never the `essential`, since few programs read it.
        """
        room = MAX_SEGMENT_BYTES - len(SIGNATURE)
        if len(packet := self.as_packet()) <= room:
            return [Segment(APP1, SIGNATURE + packet)] if packet else []
        # A property takes no more room among the others than in a packet of its own.
        sizes = {k: len(self._with({k: x}).as_packet()) for k, x in self.properties.items()}
        first: dict[str, Value] = {}
        room -= _DIGEST_PROPERTY_BYTES
        for name in sorted(sizes, key=lambda name: (name not in essential, sizes[name])):
            room -= sizes[name]
            if room >= 0:
                first[name] = self.properties[name]
        extension = self.without(first)._as_xml().encode()
        digest = hashlib.md5(extension, usedforsecurity=False).hexdigest().upper()
        first[_HAS_EXTENSION] = Text(digest)
        segments = [Segment(APP1, SIGNATURE + self._with(first).as_packet())]
        step = MAX_SEGMENT_BYTES - len(EXTENSION_SIGNATURE) - _EXTENSION_HEADER.size
        for start in range(0, len(extension), step):
            header = _EXTENSION_HEADER.pack(digest.encode(), len(extension), start)
            body = EXTENSION_SIGNATURE + header + extension[start : start + step]
            segments.append(Segment(APP1, body))
        return segments

    def _with(self, properties: Mapping[str, Value]) -> "Xmp":
        if properties == self.properties:
            return self
        return replace(self, properties=properties, original=b"")

    def _as_xml(self) -> str:
        prefixes = {name.partition(":")[0] for name in _names_in(dict(self.properties))} - {"rdf"}
        declared = "".join(f' xmlns:{x}="{_escaped(self.namespaces[x])}"' for x in sorted(prefixes))
        plain = {k: x for k, x in self.properties.items() if _fits_attribute(k, x)}
        elements = "".join(_element(k, x) for k, x in self.properties.items() if k not in plain)
        return (
            f'<x:xmpmeta xmlns:x="{NAMESPACES["x"]}"><rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}">'
            f'<rdf:Description rdf:about=""{declared}{_attributes(plain)}>{elements}'
            "</rdf:Description></rdf:RDF></x:xmpmeta>"
        )


def packets_in(segments: Iterable[Segment]) -> list[bytes]:
    """Returns a JPEG's packets, with each extension put together from its parts."""
    packets = []
    extensions: dict[bytes, dict[bytes, bytes]] = {}
    for marker, body in segments:
        if marker == APP1 and body.startswith(SIGNATURE):
            packets.append(body.removeprefix(SIGNATURE))
        elif marker == APP1 and body.startswith(EXTENSION_SIGNATURE):
            part = body.removeprefix(EXTENSION_SIGNATURE)
            digest, offset = part[:32], part[36:40]
            extensions.setdefault(digest, {})[offset] = part[_EXTENSION_HEADER.size :]
    # An editor that does not know extensions leaves them behind, with captions that were deleted.
    named = [parts for digest, parts in extensions.items() if any(digest in x for x in packets)]
    return packets + [b"".join(parts[offset] for offset in sorted(parts)) for parts in named]


def _names_in(value: Value) -> Iterator[str]:
    """Yields the names of a structure's members, at every depth."""
    if isinstance(value, Array):
        for item in value.items:
            yield from _names_in(item)
    elif isinstance(value, dict):
        for name, member in value.items():
            yield name
            yield from _names_in(member)


def value_for(name: str, texts: Sequence[str]) -> Value:
    """Puts texts from another kind of metadata into the form that a property must have."""
    if name in ("dc:creator", "dc:subject"):
        return Array("Seq" if name == "dc:creator" else "Bag", [Text(each) for each in texts])
    if name in ("dc:title", "dc:description", "dc:rights", "xmpRights:UsageTerms"):
        return Array("Alt", [Text("\n".join(texts), "x-default")])
    return Text("\n".join(texts))


class _Reader:
    def __init__(self) -> None:
        self.namespaces = dict(NAMESPACES)
        self._prefixes = {uri: prefix for prefix, uri in NAMESPACES.items()}

    def properties(self, packet: bytes) -> dict[str, Value]:
        is_utf16 = b"\0" in packet[:4]
        source = io.BytesIO(packet if is_utf16 else packet.strip(b"\0 \t\r\n"))
        properties: dict[str, Value] = {}
        depth = 0
        for event, item in ElementTree.iterparse(source, ["start-ns", "start", "end"]):
            depth += {"start": 1, "end": -1}.get(event, 0)
            if depth > _MAX_DEPTH:
                raise ValueError("the packet is nested too deeply")
            if event == "start-ns":
                self._declare(*item)
            elif event == "end" and item.tag == f"{_RDF}RDF":
                for description in item:
                    properties |= self._members(description)
        return properties

    def _declare(self, prefix: str, uri: str) -> None:
        if uri not in self._prefixes:
            if not prefix or prefix in self.namespaces:
                prefix = f"{prefix or 'ns'}{len(self.namespaces)}"
            while prefix in self.namespaces:
                prefix += "_"
            self.namespaces[prefix] = uri
            self._prefixes[uri] = prefix

    def _members(self, element: ElementTree.Element) -> dict[str, Value]:
        members: dict[str, Value] = {}
        for tag, text in element.attrib.items():
            if name := self._name_of(tag):
                members[name] = Text(text)
        for child in element:
            if name := self._name_of(child.tag):
                members[name] = self._value(child)
        return members

    def _name_of(self, tag: str) -> str | None:
        """Returns None for what belongs to the syntax of XML or RDF, and is no property."""
        uri, _, local = tag.removeprefix("{").rpartition("}")
        name = f"{self._prefixes.get(uri)}:{local}"
        is_syntax = name.startswith(("rdf:", "xml:", "x:")) and name != QUALIFIED_VALUE
        return name if uri and not is_syntax else None

    def _value(self, element: ElementTree.Element) -> Value:
        for child in element:
            if child.tag in _ARRAYS:
                items = [self._value(item) for item in child.iterfind(f"{_RDF}li")]
                return Array(child.tag.removeprefix(_RDF), items)
            if child.tag == f"{_RDF}Description":
                return self._members(child)
        uri = element.get(f"{_RDF}resource")
        text = Text(uri or element.text or "", element.get(_LANGUAGE, ""), bool(uri))
        members = self._members(element)
        if not members:
            return text
        return {QUALIFIED_VALUE: text, **members} if text.text.strip() else members


def _element(name: str, value: Value) -> str:
    if isinstance(value, Array):
        items = "".join(_element("rdf:li", item) for item in value.items)
        return f"<{name}><rdf:{value.kind}>{items}</rdf:{value.kind}></{name}>"
    if isinstance(value, Text):
        language = f' xml:lang="{_escaped(value.language)}"' if value.language else ""
        if value.is_uri:
            return f'<{name} rdf:resource="{_escaped(value.text)}"/>'
        return f"<{name}{language}>{_escaped(value.text)}</{name}>"
    # Android reads the items of an Ultra HDR file only in this short form.
    if value and all(_fits_attribute(*member) for member in value.items()):
        return f"<{name}{_attributes(value)}/>"
    members = "".join(_element(*member) for member in value.items())
    return f'<{name} rdf:parseType="Resource">{members}</{name}>'


def _fits_attribute(name: str, value: Value) -> bool:
    return isinstance(value, Text) and value == Text(value.text) and name != QUALIFIED_VALUE


def _attributes(members: Mapping[str, Value]) -> str:
    return "".join(f' {k}="{_escaped(x.text)}"' for k, x in members.items() if isinstance(x, Text))


def _escaped(text: str) -> str:
    escaped = html.escape(_NOT_XML.sub("", text), quote=False).replace('"', "&quot;")
    return re.sub("[\t\n\r]", lambda found: f"&#x{ord(found[0]):X};", escaped)
