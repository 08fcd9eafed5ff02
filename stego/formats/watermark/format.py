"""watermark-1's format: how a mark becomes the raw bits of any nets or method of 48 bits or more.

Nothing here may change, since released containers must be read for ever. docs/own-watermarks.md
describes the format and derives its bound on false marks.

A mark's *body* is its text, padded to one of a few sizes. The *frame* is the body and some zero
bytes, the *check*, enciphered together. A frame that was not made with the key deciphers to random
bytes, so its check fails. A polar code expands the frame to the raw bits, which the key then
shuffles and masks, so that a net's bias favours no mark.
"""

import hashlib
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from stego.formats.mark_text import MAX_BYTES, PADDING, UUID_BODY_BYTES, body_of
from stego.signal.code import Bits, Logits
from stego.signal.keys import fixed_keys
from stego.signal.orders import fixed_numbers, fixed_order
from stego.signal.rate_matching import RateMatchedCode

MIN_RAW_BITS = 48
VIEW_SIDE = 256
"""Nets without a `fixed_side` may carry a mark on the photo scaled to a square of this side."""

# The room is what is left after these raw bits, which are for the check and some redundancy.
_RESERVED_BITS = 36
# Each byte of room takes this many raw bits, so that 2% of wrong bits can be corrected.
_RAW_BITS_PER_BYTE = 12
# From this many raw bits on, the check is longer, and a short mark takes a smaller body.
_AMPLE_RAW_BITS = 128
_SHORT_CHECK_BYTES = 3
_LONG_CHECK_BYTES = 4
_SMALLER_BODY_BYTES = (4, 8, UUID_BODY_BYTES)
# A frame's halves can be as short as 16 bits. NIST's FF1 takes this many rounds for such blocks.
_FEISTEL_ROUNDS = 10


def mark_bytes(raw_bits: int) -> int:
    """Returns the longest mark that so many raw bits carry, in bytes of UTF-8. It may be 0."""
    return min(MAX_BYTES, max(0, (raw_bits - _RESERVED_BITS) // _RAW_BITS_PER_BYTE))


class Opened(NamedTuple):
    """A frame, deciphered."""

    body: bytes
    check: bytes
    """All zeros in a frame that was made with the key."""


class MarkCode:
    """Turns marks into raw bits and back, for one number of raw bits and one key."""

    def __init__(self, raw_bits: int, key: str | None) -> None:
        keys = fixed_keys(key)
        self._cipher_key = keys.cipher_key
        seed = f"stego watermark 1 {keys.for_patterns.hex()}"
        self._order = fixed_order(f"{seed} order", raw_bits)
        self._mask = (fixed_numbers(f"{seed} mask", raw_bits) & 1).astype(np.uint8)

        room = mark_bytes(raw_bits)
        is_ample = raw_bits >= _AMPLE_RAW_BITS
        self.check_bytes = _LONG_CHECK_BYTES if is_ample else _SHORT_CHECK_BYTES
        smaller_sizes = [size for size in _SMALLER_BODY_BYTES if is_ample and size < room]
        self.codes = {
            size + self.check_bytes: RateMatchedCode(8 * (size + self.check_bytes), raw_bits)
            for size in [*smaller_sizes, room]
        }
        """The code for each length of a frame, in bytes. A reader tries them all."""

    def frame_of(self, text: str) -> bytes | None:
        """Returns a mark's frame, or None if the mark is too long."""
        body = body_of(text)
        for frame_bytes in self.codes:
            body_bytes = frame_bytes - self.check_bytes
            if len(body) <= body_bytes:
                block = body.ljust(body_bytes, PADDING) + bytes(self.check_bytes)
                return self._feistel(block, range(_FEISTEL_ROUNDS))
        return None

    def opened(self, frame: bytes) -> Opened:
        block = self._feistel(frame, range(_FEISTEL_ROUNDS)[::-1])
        return Opened(block[: -self.check_bytes], block[-self.check_bytes :])

    def raw_bits(self, frame: bytes) -> Bits:
        codeword = self.codes[len(frame)].encode_all([frame])[:, 0]
        bits: Bits = codeword[self._order] ^ self._mask
        return bits

    def codeword_llrs(self, raw_llrs: Logits) -> Logits:
        """Undoes the mask and the shuffle, for the log-likelihood ratios of the raw bits."""
        llrs = np.empty_like(raw_llrs)
        llrs[self._order] = np.where(self._mask, -raw_llrs, raw_llrs)
        return llrs

    def _feistel(self, block: bytes, round_numbers: range) -> bytes:
        """Enciphers a block of any length, or deciphers it if the rounds run backwards.

        Each round XORs one half with a keyed hash of the other. AES has no block this short, and a
        stream cipher would give similar marks similar frames, which tracing could confuse.
        """
        middle = len(block) // 2
        halves = [block[:middle], block[middle:]]
        for number in round_numbers:
            changed, kept = halves[number % 2], halves[1 - number % 2]
            digest = hashlib.blake2b(
                bytes([number, len(block)]) + kept,
                digest_size=len(changed),
                key=self._cipher_key,
                person=b"stego watermark1",
            ).digest()
            mixed = int.from_bytes(changed) ^ int.from_bytes(digest)
            halves[number % 2] = mixed.to_bytes(len(changed))
        return b"".join(halves)


mark_code = lru_cache(maxsize=8)(MarkCode)
