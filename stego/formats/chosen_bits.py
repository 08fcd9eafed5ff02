"""A payload of chosen bits: the raw bits of a model without a code, and else a secret of its own.

As a text, each seven bits are a character, and any rest is one of two bytes. A payload too long
for that is a file, whose name counts its bits unless they are whole bytes.
"""

from collections.abc import Sequence
from copy import copy
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stego.errors import InputError, NothingFound, StegoError
from stego.formats.bits import BitCoder, is_uncoded
from stego.formats.coder import Coder, Strength
from stego.secrets import File, Secret, Text
from stego.signal.code import Bits

CHARACTER_BITS, MOST_BITS = 7, 2**20
_MOST_IN_TEXT, _FIRST_REST = 94 * CHARACTER_BITS, 2**CHARACTER_BITS


def check_carries_bits(coder: Coder[Any]) -> None:
    if not isinstance(coder, BitCoder) and File not in coder.hides:
        raise InputError(f"{coder.name} hides pictures, and no bits")


def check_uncoded(coder: BitCoder, strength: Strength, key: str | None) -> None:
    coder.check(strength, None)
    if key is not None:
        raise InputError("this model's bits take no key; give none")


def checked_count(count: int | None, most: int) -> int:
    if count is not None and not (isinstance(count, Integral) and 0 < count <= most):
        raise InputError(f"count should be from 1 to {most:,}, not {count!r}")
    return count or most


def reading_digits(coder: Coder[Any], count: int) -> BitCoder:
    """Returns a coder that reads a text of `count` 0s and 1s, by a vote among its copies."""
    if not isinstance(coder, BitCoder) or coder.holds_text:
        raise InputError("--count needs a --model that takes its text as 0s and 1s")
    reader = copy(coder)
    reader.digits_to_read = checked_count(count, coder.bits)
    return reader


def checked_bits(given: ArrayLike) -> Bits:
    try:
        values = np.asarray(given, float)
    except (TypeError, ValueError):
        values = np.array(np.nan)
    if values.ndim != 1 or not len(values) or not np.isin(values, (0, 1)).all():
        raise InputError("the bits must be one row of values that are each 0 or 1")
    return values.astype(np.uint8)


def secret_of_bits(coder: Coder[Any], bits: Bits, key: str | None) -> Secret:
    """For a model with a code. Refuses more than any of its containers holds."""
    assert not is_uncoded(coder)
    if File in coder.hides and (len(bits) > _MOST_IN_TEXT or not isinstance(coder, BitCoder)):
        secret: Secret = File(np.packbits(bits).tobytes(), str(len(bits)) * bool(len(bits) % 8))
    else:
        secret = coder.as_named(Text(text_of_bits(bits)))
    try:
        return coder.accepted(secret, key)
    except InputError:
        way = "give fewer" + f", or a multiple of {CHARACTER_BITS}" * bool(
            len(bits) % CHARACTER_BITS
        )
        raise InputError(
            f"a payload of {len(bits):,} bits is more than this model holds; {way}"
        ) from None


def text_of_bits(bits: Bits) -> str:
    digits = "".join(map(str, bits.tolist()))
    parts = (digits[n : n + CHARACTER_BITS] for n in range(0, len(digits), CHARACTER_BITS))
    return "".join(
        chr(int(x, 2) if len(x) == CHARACTER_BITS else _FIRST_REST + int(f"1{x}", 2)) for x in parts
    )


def the_bits_in(secrets: Sequence[Secret]) -> Bits:
    rows = {x.tobytes(): x for x in map(bits_in, secrets) if x is not None}
    if not rows:
        raise NothingFound("the photo holds a secret that spells no bits; use reveal")
    if len(rows) > 1:
        raise StegoError(
            "the photo holds several secrets that spell bits; hide in one that has none"
        )
    return rows.popitem()[1]


def bits_in(secret: object) -> Bits | None:
    """Returns None for a secret that spells no payload."""
    if isinstance(secret, File):
        count = int(secret.name) if secret.name.isdecimal() and len(secret.name) < 10 else None
        return np.unpackbits(np.frombuffer(secret.content, np.uint8))[:count]
    if not isinstance(secret, Text):
        return None
    codes = map(ord, secret.value)
    digits = "".join(f"{x:07b}" if x < _FIRST_REST else f"{x - _FIRST_REST:b}"[1:] for x in codes)
    bits = np.array(list(map(int, digits)), np.uint8)
    return bits if text_of_bits(bits) == secret.value else None
