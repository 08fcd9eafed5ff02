"""Payloads of bits that a caller chooses, as `hide_bits` and `evaluate --payload-bits` take them.

A model without a code carries them as its raw bits. Any other model carries them as a secret of
its own kind. In a text, each seven bits are one character, and any remaining bits are one more
character of two bytes. A payload too long for a text is a file, whose name gives the number of
bits unless they fill whole bytes.
"""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from stego.errors import InputError, NothingFound, StegoError
from stego.formats.base import Scheme, Strength
from stego.formats.bits import BitScheme, is_uncoded
from stego.formats.requirements import SHORT_TEXT_BYTES
from stego.secrets import File, Picture, Secret, Text
from stego.signal.code import Bits

CHARACTER_BITS = 7
MAX_PAYLOAD_BITS = 2**20

_MAX_TEXT_BITS = SHORT_TEXT_BYTES * CHARACTER_BITS
# The characters from here on stand for fewer than seven bits, which follow a leading 1.
_FIRST_PARTIAL_CHARACTER = 2**CHARACTER_BITS


def check_carries_bits(scheme: Scheme) -> None:
    if scheme.format.hides == (Picture,):
        raise InputError(f"{scheme.name} hides pictures, and no bits")


def check_uncoded(scheme: BitScheme, strength: Strength, key: str | None) -> None:
    """Refuses what raw bits cannot honour."""
    scheme.check(strength, None)
    if key is not None:
        raise InputError("this model's bits take no key; give none")


def checked_count(count: int | None, most: int) -> int:
    """Returns the number of bits that a caller asks for, or `most` if it does not say."""
    if count is not None and not (isinstance(count, Integral) and 0 < count <= most):
        raise InputError(f"count should be from 1 to {most:,}, not {count!r}")
    return count or most


def reading_digits(scheme: Scheme, count: int) -> BitScheme:
    """Returns a scheme that reads a text of `count` 0s and 1s, by a vote among its copies."""
    if not isinstance(scheme, BitScheme) or scheme.holds_text:
        raise InputError("--count needs a --model that takes its text as 0s and 1s")
    return type(scheme)(scheme.runtime, scheme.name, checked_count(count, scheme.modem.bits))


def checked_bits(given: ArrayLike) -> Bits:
    try:
        values = np.asarray(given, float)
    except (TypeError, ValueError):
        values = np.array(np.nan)
    if values.ndim != 1 or not len(values) or not np.isin(values, (0, 1)).all():
        raise InputError("the bits must be one row of values that are each 0 or 1")
    return values.astype(np.uint8)


def secret_of_bits(scheme: Scheme, bits: Bits, key: str | None) -> Secret:
    """Spells bits as a secret for a model with a code. Refuses more than the model can hold."""
    assert not is_uncoded(scheme)
    hides = scheme.format.hides
    secret: Secret
    if hides[0] is File or (File in hides and len(bits) > _MAX_TEXT_BITS):
        secret = File(np.packbits(bits).tobytes(), str(len(bits)) if len(bits) % 8 else "")
    else:
        secret = scheme.as_named(Text(text_of_bits(bits)))
    try:
        scheme.check_secret(secret, key)
    except InputError:
        rounding = f", or a multiple of {CHARACTER_BITS}" if len(bits) % CHARACTER_BITS else ""
        raise InputError(
            f"a payload of {len(bits):,} bits is more than this model holds; give fewer{rounding}"
        ) from None
    return secret


def text_of_bits(bits: Bits) -> str:
    digits = "".join(map(str, bits.tolist()))
    groups = (digits[n : n + CHARACTER_BITS] for n in range(0, len(digits), CHARACTER_BITS))
    return "".join(map(_character_of, groups))


def the_bits_in(secrets: Sequence[Secret]) -> Bits:
    """Returns the one payload that a photo's secrets spell. Raises if there is none, or several."""
    payloads = {bits.tobytes(): bits for bits in map(bits_in, secrets) if bits is not None}
    if not payloads:
        raise NothingFound("the photo holds a secret that spells no bits; use reveal")
    if len(payloads) > 1:
        raise StegoError(
            "the photo holds several secrets that spell bits; hide in one that has none"
        )
    return payloads.popitem()[1]


def bits_in(secret: object) -> Bits | None:
    """Undoes `secret_of_bits`. Returns None for anything that spells no payload."""
    if isinstance(secret, File):
        count = int(secret.name) if secret.name.isdecimal() and len(secret.name) < 10 else None
        return np.unpackbits(np.frombuffer(secret.content, np.uint8))[:count]
    if not isinstance(secret, Text):
        return None
    bits = np.array(list(map(int, "".join(map(_digits_of, secret.value)))), np.uint8)
    return bits if text_of_bits(bits) == secret.value else None


def _character_of(digits: str) -> str:
    if len(digits) == CHARACTER_BITS:
        return chr(int(digits, 2))
    return chr(_FIRST_PARTIAL_CHARACTER + int(f"1{digits}", 2))


def _digits_of(character: str) -> str:
    if ord(character) < _FIRST_PARTIAL_CHARACTER:
        return f"{ord(character):07b}"
    return f"{ord(character) - _FIRST_PARTIAL_CHARACTER:b}"[1:]
