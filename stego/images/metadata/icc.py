"""The tags of an ICC profile. A screenshot's can hold its monitor's serial number."""

import struct
from collections.abc import Mapping
from functools import lru_cache

_HEADER_BYTES = 128
# The header ends with a checksum of the whole profile, and reserved bytes.
_CHECKSUM_START = 84
_RESERVED_START = 100
_TABLE_ROW = struct.Struct(">4sII")
_COLOUR_TAGS = (
    b"rXYZ gXYZ bXYZ rTRC gTRC bTRC kTRC wtpt bkpt chad chrm cicp lumi meas view tech gamt arts "
    b"A2B0 A2B1 A2B2 B2A0 B2A1 B2A2 D2B0 D2B1 D2B2 D2B3 B2D0 B2D1 B2D2 B2D3 ciis rig0 rig2"
)
# Its name and copyright, the make and model of its device, and the viewing conditions' name.
_NAME_TAGS = b"desc cprt dmnd dmdd vued"
_SAFE_TAGS = frozenset(_COLOUR_TAGS.split() + _NAME_TAGS.split())


@lru_cache(maxsize=8)
def safe_profile(profile: bytes) -> bytes:
    """Returns a profile with only its colours and its names, or nothing if it is damaged.

    Serial numbers, measurements and makers' private tags go. A profile that has none, as the
    standard ones, is returned byte for byte, since programs recognise those by their checksums.
    """
    try:
        [count] = struct.unpack_from(">I", profile, _HEADER_BYTES)
        table = range(_HEADER_BYTES + 4, _HEADER_BYTES + 4 + _TABLE_ROW.size * count)
        rows = [_TABLE_ROW.unpack_from(profile, place) for place in table[:: _TABLE_ROW.size]]
    except struct.error:
        return b""
    places = {name: slice(start, start + size) for name, start, size in rows if name in _SAFE_TAGS}
    if not places or any(place.stop > len(profile) for place in places.values()):
        return b""
    rest = bytearray(profile)
    for place in [slice(_RESERVED_START), slice(_HEADER_BYTES, table.stop), *places.values()]:
        rest[place] = bytes(len(rest[place]))
    if len(places) == count and not any(rest):
        return profile
    return packed(profile[:_CHECKSUM_START], {k: profile[place] for k, place in places.items()})


def packed(header: bytes, tags: Mapping[bytes, bytes]) -> bytes:
    """Returns a profile. Its size is filled into the header's first four bytes."""
    table = struct.pack(">I", len(tags))
    first = _HEADER_BYTES + 4 + _TABLE_ROW.size * len(tags)
    data = b""
    starts: dict[bytes, int] = {}
    for name, content in tags.items():
        if content not in starts:
            starts[content] = first + len(data)
            data += content + bytes(-len(content) % 4)
        table += _TABLE_ROW.pack(name, starts[content], len(content))
    return struct.pack(">I124s", first + len(data), header[4:]) + table + data
