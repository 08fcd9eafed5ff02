"""Content Credentials (C2PA): a signature of a file's very bytes, which no container can keep."""

import re
from typing import NamedTuple

LINK = "dcterms:provenance"
"""The XMP property that points to credentials which are kept on a server."""

# Every format wraps the same JUMBF box, which starts with this type.
_STORE = b"jumd" + bytes.fromhex("6332706100110010800000aa00389b71")
_SOURCE_TYPES = "http://cv.iptc.org/newscodes/digitalsourcetype/"
_GENERATED = "trainedAlgorithmicMedia"
_PARTLY_GENERATED = "compositeWithTrainedAlgorithmicMedia"
_SOURCE_TYPE = re.compile(f"/digitalsourcetype/({_GENERATED}|{_PARTLY_GENERATED})?".encode())


class Credentials(NamedTuple):
    ai_source_type: str = ""
    """IPTC's URI for the digital source, if they declare that AI made all or part of the photo."""


def has_store(content: bytes) -> bool:
    return _STORE in content


def credentials_in(content: bytes) -> Credentials | None:
    """Looks in a file of any format. The signature is not checked."""
    start = content.find(_STORE)
    if start < 0:
        return None
    # Each step of the photo's history may declare a source.
    declared = {each.decode() for each in _SOURCE_TYPE.findall(content, start)}
    if declared == {_GENERATED}:
        return Credentials(_SOURCE_TYPES + _GENERATED)
    return Credentials(_SOURCE_TYPES + _PARTLY_GENERATED if any(declared) else "")
