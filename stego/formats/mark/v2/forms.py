"""The forms that a secret can take: how long its frame is, and how that is coded."""

from functools import lru_cache
from typing import NamedTuple

from stego.signal.polar import PolarCode, mean_logits

UUID_BYTES = 17
MOST_SYNC_CHIPS = 840
SHORT_BYTES = 128
"""A body of up to so many is sturdy enough to be looked for in a thumbnail."""

_MARK_BYTES = (4, 8, 12, 16, UUID_BYTES, 20, 24, 28, 32)
_MEDIUM_BYTES, _MOST_BYTES = 1024, 24_000
_MOST_RAW_BITS = 2**18
# Below a rate of an eighth a longer word gains little, and repeating its bits does as well.
_RAW_BITS_EACH = 8
_DESIGN_EFFICIENCY, _MOST_DESIGN_CAPACITY = 0.8, 0.9


class Form(NamedTuple):
    is_mark: bool
    body_bytes: int

    @property
    def nonce_bytes(self) -> int:
        return 5 if self.is_mark else 8

    @property
    def tag_bytes(self) -> int:
        return 4 if self.is_mark else 8

    @property
    def frame_bits(self) -> int:
        return 8 * (self.nonce_bytes + self.body_bytes + self.tag_bytes)

    @property
    def raw_bits(self) -> int:
        return min(_MOST_RAW_BITS, 1 << (_RAW_BITS_EACH * self.frame_bits - 1).bit_length())

    @property
    def is_short(self) -> bool:
        return self.body_bytes <= SHORT_BYTES

    @property
    def sync_chips(self) -> int:
        """Of a tile's. A long secret needs a clear signal, in which fewer are heard."""
        return MOST_SYNC_CHIPS // (
            1 if self.is_short else 4 if self.body_bytes <= _MEDIUM_BYTES else 10
        )

    @property
    def code(self) -> PolarCode:
        return _code(self.frame_bits, self.raw_bits)


def _forms() -> list[Form]:
    sizes = [8]
    while sizes[-1] < _MOST_BYTES:
        sizes.append(sizes[-1] + max(4, sizes[-1] // 50))
    return [Form(True, size) for size in _MARK_BYTES] + [Form(False, size) for size in sizes]


FORMS = _forms()


def form_for(is_mark: bool, length: int) -> Form | None:
    """Returns the smallest whose body holds so many bytes."""
    return next((x for x in FORMS if x.is_mark == is_mark and x.body_bytes >= length), None)


@lru_cache(maxsize=32)
def _code(frame_bits: int, raw_bits: int) -> PolarCode:
    capacity = min(_MOST_DESIGN_CAPACITY, frame_bits / raw_bits / _DESIGN_EFFICIENCY)
    return PolarCode(frame_bits, mean_logits(raw_bits, capacity))
