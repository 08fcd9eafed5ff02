"""A random payload, and how much of it a model reads from a picture."""

import math
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image

from stego.formats.base import ReceivedPhoto, Scheme
from stego.formats.chosen_bits import CHARACTER_BITS, bits_in, secret_of_bits, text_of_bits
from stego.images.arrays import Array
from stego.lab.metrics import Metrics
from stego.lab.scorers.raw_bits import RawBits, raw_bits_of
from stego.secrets import Secret, Text
from stego.signal.code import Bits, Logits

_SHOWN = ("bit_accuracy", "exact_texts", "exact", "raw_bit_accuracy")
_PAYLOADS_COMPARED = 24


@dataclass(frozen=True)
class BitAccuracy(Metrics):
    bit_accuracy: float
    exact_texts: float | None
    """The share of texts that came back exactly. None if the payload is no text."""
    exact: float | None = None
    """The share of payloads without a wrong bit."""
    raw_bit_accuracy: float | None = None
    """Before a model's own code has corrected them."""
    p_value: float = 1
    """The chance of so many right bits in a photo without the payload."""
    seconds: float = 0

    @property
    def error(self) -> float:
        return 2 - self.bit_accuracy - (self.raw_bit_accuracy or self.bit_accuracy)

    def as_dict(self) -> dict[str, float]:
        return {name: x for name in _SHOWN if (x := getattr(self, name)) is not None}

    def __str__(self) -> str:
        texts = "" if self.exact_texts is None else f", {self.exact_texts:.0%} of texts"
        return f"{self.bit_accuracy:.2%} of bits{texts}"


class Reading(NamedTuple):
    accuracy: BitAccuracy
    logits: Logits
    is_found: bool


class Payload(ABC):
    bits: Bits
    secret: Secret | None
    """What `hide` is given, unless the bits are too few for any."""
    raw: RawBits | None
    """What writes and reads the nets' own bits, if those are known."""
    raw_bits: Bits

    @abstractmethod
    def read(self, image: Image.Image) -> Reading: ...


class RawPayload(Payload):
    """All of the nets' bits. Where they can, they spell a text."""

    raw: RawBits

    def __init__(self, raw: RawBits, text_bytes: int, counts_all: bool, random: Generator) -> None:
        text = "".join(map(chr, random.integers(128, size=text_bytes)))
        self.secret = raw.scheme.as_named(Text(text)) if text else None
        self.raw = raw
        self.bits = raw.encode(text) if text else random.integers(2, size=raw.count, dtype="B")
        self.raw_bits = self.bits
        self._counted = np.full(len(self.bits), True)
        if text and not counts_all:
            self._counted = _varying(raw.scheme, CHARACTER_BITS * text_bytes)

    def read(self, image: Image.Image) -> Reading:
        began, readings = time.perf_counter(), self.raw.readings(ReceivedPhoto(image))
        logits, seconds = next(readings), time.perf_counter() - began
        found = self.secret and self.raw.decode(chain([logits], readings))
        is_right, is_exact = (logits > 0) == self.bits, found == self.secret if found else None
        counted = is_right[self._counted]
        accuracy = BitAccuracy(
            float(counted.mean()), is_exact, bool(is_right.all()), None, p_value(counted), seconds
        )
        return Reading(accuracy, logits, isinstance(found, Text | None))


class CodedPayload(Payload):
    """It is hidden and revealed as a user's secret is. One that is lost reads as zeros."""

    def __init__(self, scheme: Scheme, count: int, key: str | None, random: Generator) -> None:
        characters = random.integers(128, size=(math.ceil(count / CHARACTER_BITS), 1))
        self.bits = np.unpackbits(characters.astype("B"), axis=1)[:, 1:].ravel()[:count]
        self._scheme, self._key = scheme, key
        self.secret, self.raw = secret_of_bits(scheme, self.bits, key), None
        # With a key, or as another kind of secret, they depend on more than the payload.
        if (
            key is None
            and isinstance(self.secret, Text)
            and type(self.secret) is scheme.format.hides[0]
        ):
            self.raw = raw_bits_of(scheme, self.secret.value)
        if self.raw:
            self.raw_bits = self.raw.encode(str(self.secret.value))
            self._counted = _varying(scheme, count)

    def read(self, image: Image.Image) -> Reading:
        began, photo = time.perf_counter(), ReceivedPhoto(image)
        if self.raw:
            found, readings = self.raw.reveal(photo)
        else:
            found = next(self._scheme.reader.read(photo, self._key))
        seconds = time.perf_counter() - began
        read, is_exact = bits_in(found), found == self.secret
        if read is None or len(read) != len(self.bits):
            read = np.zeros_like(self.bits)
        raw_accuracy, chance = None, 1.0
        if self.raw:
            is_right = (next(readings) > 0) == self.raw_bits
            raw_accuracy, chance = float(is_right.mean()), p_value(is_right[self._counted])
        accuracy = BitAccuracy(
            float((read == self.bits).mean()),
            is_exact if isinstance(self.secret, Text) else None,
            is_exact,
            raw_accuracy,
            # A frame's own check passes less than once in 2^32.
            0 if is_exact else chance,
            seconds,
        )
        return Reading(accuracy, read - np.float32(0.5), isinstance(found, Secret))


@lru_cache(maxsize=1)
def _varying(scheme: Scheme, count: int) -> Array:
    """Returns which raw bits depend on a payload of so many. The others could be guessed."""
    payloads = np.random.default_rng(0).integers(2, size=(_PAYLOADS_COMPARED, count), dtype="B")
    raw = raw_bits_of(scheme)
    assert raw
    differs: Array = np.ptp([raw.encode(text_of_bits(x)) for x in payloads], axis=0) > 0
    return differs


def p_value(is_right: Array) -> float:
    """The payload is random, so the count is binomial, whatever bias the reader has."""
    return float(_binomial_tails(len(is_right))[np.count_nonzero(is_right)])


@cache
def _binomial_tails(count: int) -> Array:
    ratios = np.log(np.arange(count, 0, -1) / np.arange(1, count + 1))
    chances = np.exp(np.cumsum([-count * math.log(2), *ratios]))
    tails: Array = np.minimum(1, np.cumsum(chances)[::-1])
    return tails
