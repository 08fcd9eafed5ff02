"""Kilobytes as raw bits: long words of an irregular repeat-accumulate code."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from stego.signal.code import Bits, Code, Logits
from stego.signal.orders import fixed_numbers

EFFICIENCY = 0.9
"""The share of the capacity that is counted on. At rates from 0.5 the code fails at about 0.95."""

_MAX_WORD_BITS = 2**16
# One data bit in three is in many checks. Those are settled first, and then settle the rest.
_FEW, _MANY, _MANY_EVERY = 3, 12, 3


class _LongCode(Code):
    def _draw_checks(self) -> NDArray[np.intp]:
        count, filler = self._raw_bits - self._data_bits, self._raw_bits
        degrees = np.where(np.arange(self._data_bits) % _MANY_EVERY, _FEW, _MANY)
        dealt = np.repeat(np.arange(self._data_bits), degrees * math.ceil(count / degrees.sum()))
        dealt = dealt[self._order("edges", len(dealt))]
        # The shorter checks are spread evenly among the longer ones.
        starts = np.arange(count + 1) * len(dealt) // count
        places = starts[:-1] + np.arange(math.ceil(len(dealt) / count))[:, None]
        data = np.where(places < starts[1:], dealt[places.clip(max=len(dealt) - 1)], filler)
        parities = np.arange(self._data_bits, self._raw_bits)
        return np.vstack([parities, np.append(filler, parities[:-1]), data])


def encode_bytes(data: bytes, raw_bits: int) -> Bits:
    code, words, length, size = _layout(len(data), raw_bits)
    raw, padded = np.zeros(raw_bits, np.uint8), data.ljust(words * size, b"\0")
    for word in range(words):
        raw[_places(word, words, length)] = code.encode(padded[word * size : (word + 1) * size])
    return raw ^ _scrambling(raw_bits)


def decode_bytes(logits: Logits, count: int) -> bytes | None:
    """Returns `count` bytes, or None as soon as one word fails."""
    if not fits(count, len(logits)):
        return None
    code, words, length, _ = _layout(count, len(logits))
    plain, parts = np.where(_scrambling(len(logits)), -logits, logits), []
    for word in range(words):
        if (part := code.decode(plain[_places(word, words, length)])) is None:
            return None
        parts.append(part)
    return b"".join(parts)[:count]


def fits(count: int, raw_bits: int) -> bool:
    """Whether there is a code at all: one with a few checks."""
    return 0 < 8 * (count + _words(raw_bits)) < 0.95 * raw_bits


def information(logits: Logits, bits: Bits) -> float:
    """Returns the bits that an ideal code would deliver, with these logits at their best scale."""
    every = 1 + 2 * (len(bits) // 2**20)
    against = np.where(bits[::every], -logits[::every], logits[::every])
    doubt = min(np.logaddexp(0, scale * against).mean() for scale in (0.5, 0.7, 1, 1.4))
    return max(0.0, len(bits) * (1 - float(doubt) / math.log(2)))


def _words(raw_bits: int) -> int:
    return math.ceil(raw_bits / _MAX_WORD_BITS)


@lru_cache(maxsize=2)
def _layout(count: int, raw_bits: int) -> tuple[Code, int, int, int]:
    """Returns the code, the number of words, and a word's raw bits and bytes."""
    words = _words(raw_bits)
    length, size = raw_bits // words, math.ceil(count / words)
    return _LongCode(8 * size, length), words, length, size


def _places(word: int, words: int, length: int) -> NDArray[np.intp]:
    """The words take turns in a changing order, so each has its share of every carrier."""
    turns = fixed_numbers("stego turns", length).astype(np.intp)
    places: NDArray[np.intp] = (word + turns) % words + words * np.arange(length)
    return places


def _scrambling(count: int) -> Bits:
    """Equal words would otherwise show as a pattern."""
    return np.unpackbits(fixed_numbers("stego file", -(-count // 32)).view(np.uint8))[:count]
