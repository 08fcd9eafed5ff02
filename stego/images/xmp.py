"""XMP packets, cut down to the fields that a container keeps."""

import re
from collections.abc import Callable
from xml.dom import minidom

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_EMPTY = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{_RDF}"/></x:xmpmeta>'.encode()
_STRUCTURE = (
    _RDF,
    "adobe:ns:meta/",
    "http://www.w3.org/2000/xmlns/",
    "http://www.w3.org/XML/1998/namespace",
)
# A field's name is its namespace and its own. These are how some start.
_CREDITS = (
    "http://purl.org/dc/elements/1.1/creator",
    "http://purl.org/dc/elements/1.1/rights",
    "http://ns.adobe.com/xap/1.0/rights/",
    "http://ns.adobe.com/photoshop/1.0/Credit",
    "http://creativecommons.org/ns#",
)
_CAPTIONS = (
    *(f"http://purl.org/dc/elements/1.1/{name}" for name in ("title", "description", "subject")),
    "http://ns.adobe.com/photoshop/1.0/Headline",
    "http://iptc.org/std/Iptc4xmpExt/2008-02-29/DigitalSourceType",
)
# These hold other images, or tell of parts of the cover's file that a container does not have.
_OF_THE_OLD_FILE = (
    *(
        f"http://ns.google.com/photos/1.0/{x}"
        for x in ("container/", "image/", "depthmap/", "audio/")
    ),
    *(f"http://ns.google.com/photos/1.0/camera/{x}" for x in ("MotionPhoto", "MicroVideo", "hdrp")),
    "http://ns.google.com/photos/dd/",
    "http://ns.adobe.com/hdr-gain-map/",
    "http://ns.adobe.com/xmp/note/HasExtendedXMP",
    "http://ns.adobe.com/tiff/1.0/Orientation",
)
_PRIVATE = re.compile(r"(?i)gps|latitude|longt?itude|altitude|serial|thumbnail|makernote")

FieldTest = Callable[[str], bool]


def is_credit(field: str) -> bool:
    return field.startswith(_CREDITS)


def is_caption(field: str) -> bool:
    return field.startswith(_CAPTIONS)


def is_private(field: str) -> bool:
    """Whether it gives coordinates, a serial number or a thumbnail, in any maker's words."""
    return bool(_PRIVATE.search(re.split("[/#]", field)[-1]))


def with_only(packet: bytes, is_kept: FieldTest) -> bytes:
    """Returns the packet with those fields, less anything private; or nothing, if none is left."""
    document = minidom.parseString(packet.strip(b"\0 \r\n"))
    assert document.documentElement
    count = _prune(document.documentElement, is_kept)
    return _wrapped(document.documentElement) if count else b""


def with_description(packet: bytes, description: str) -> bytes:
    """Adds an `rdf:Description` to a packet from `with_only`."""
    document = minidom.parseString(packet or _EMPTY)
    added = minidom.parseString(description.replace(" ", f' xmlns:rdf="{_RDF}" ', 1))
    assert document.documentElement
    assert added.documentElement
    for group in document.getElementsByTagNameNS(_RDF, "RDF")[:1]:
        group.appendChild(document.importNode(added.documentElement, deep=True))
    return _wrapped(document.documentElement)


def _wrapped(root: minidom.Element) -> bytes:
    start = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'
    return f'{start}{root.toxml()}<?xpacket end="w"?>'.encode()


def _prune(element: minidom.Element, is_kept: FieldTest) -> int:
    """Returns how many fields stay. Within one that does, only what is private goes."""
    count = 0
    children = [each for each in element.childNodes if isinstance(each, minidom.Element)]
    nodes: list[minidom.Attr | minidom.Element] = [*element.attributes.values(), *children]
    for node in nodes:
        field = f"{node.namespaceURI}{node.localName}"
        is_field = node.namespaceURI not in (*_STRUCTURE, None)
        stays = not is_field or (
            is_kept(field) and not is_private(field) and not field.startswith(_OF_THE_OLD_FILE)
        )
        count += is_field and stays
        if isinstance(node, minidom.Attr):
            if not stays:
                element.removeAttributeNode(node)
        elif stays:
            count += _prune(node, (lambda _: True) if is_field else is_kept)
        else:
            element.removeChild(node)
    return count
