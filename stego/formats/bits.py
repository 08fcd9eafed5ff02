"""Texts through nets that carry a fixed number of raw bits.

With enough raw bits, a text is framed and coded as text_frame.py says. A model with fewer takes a
text of 0s and 1s, and reveals one from any photo. A short one is repeated to fill the raw bits,
and is read by a vote among its copies.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import TypeGuard

import numpy as np
from PIL import Image

from stego.errors import InputError, NothingFound
from stego.formats.base import (
    Candidate,
    Finding,
    Format,
    Reader,
    ReceivedPhoto,
    Scheme,
    Strength,
    Writer,
)
from stego.formats.requirements import Requirements
from stego.formats.text_frame import LEAST_RAW_BITS, checked_text, decode_text, encode_text
from stego.runtime.contract import Runtime
from stego.secrets import Recovery, Secret, Text
from stego.signal.code import Bits, Logits


class Modem(ABC):
    """Puts raw bits into a cover, and reads their log-likelihood ratios (LLRs) from a photo."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.bits = runtime.rnet_contract.bits

    @abstractmethod
    def modulate(self, cover: Image.Image, bits: Bits, strength: Strength) -> Iterable[Image.Image]:
        """Gives at least one RGB container, the best first."""

    @abstractmethod
    def demodulate(self, photo: ReceivedPhoto) -> Iterator[Logits]:
        """Yields the LLRs at each place where the bits may lie, the likeliest place first."""


class BitScheme(Scheme):
    """Hides a text through a modem. A subclass names the modem, and may have its own format."""

    format = Format(hides=(Text,), remedy="a shorter text")
    modem_class: type[Modem]

    def __init__(self, runtime: Runtime, name: str = "", digit_count: int | None = None) -> None:
        """`digit_count` is the length of the text of 0s and 1s, if the receiver knows it."""
        super().__init__(runtime, name)
        self.modem = self.modem_class(runtime)
        self.holds_text = self.modem.bits >= LEAST_RAW_BITS
        self._digit_count = digit_count or self.modem.bits

    @property
    def reader(self) -> Reader:
        if self.holds_text:
            return _TextReader(self.modem)
        return _DigitReader(self.modem, self._digit_count)

    def writer(self, requirements: Requirements, strength: Strength, key: str | None) -> Writer:
        return _TextWriter(self, requirements, strength, key)

    def check(self, strength: Strength, key: str | None) -> None:
        super().check(strength, key)
        if key is not None and not (self.holds_text or self.mark_bytes):
            raise InputError(
                f"this model's {self.modem.bits} bits are too few for a key; give none"
            )

    def check_secret(self, secret: Secret, key: str | None) -> None:
        super().check_secret(secret, key)
        if self.holds_text:
            checked_text(str(secret.value), self.modem.bits, is_keyed=key is not None)
        else:
            self.encode(str(secret.value), key)  # That refuses too many bits, and other characters.

    def encode(self, text: str, key: str | None) -> Bits:
        """Returns the raw bits that stand for a text."""
        if self.holds_text:
            return encode_text(text, self.modem.bits, key)
        if not text or text.strip("01"):
            as_mark = "hide it as a mark, " if self.mark_bytes else ""
            raise InputError(
                f"this model has {self.modem.bits} raw bits, and a text needs at least "
                f"{LEAST_RAW_BITS}; {as_mark}give the bits as 0s and 1s, raise model.bits, or use "
                "another model"
            )
        if key is not None:
            raise InputError("this model's raw bits take no key; hide a mark, or give no key")
        return repeated(np.array(list(map(int, text)), np.uint8), self.modem.bits)


class _TextWriter(Writer):
    def __init__(
        self, scheme: BitScheme, requirements: Requirements, strength: Strength, key: str | None
    ) -> None:
        super().__init__(scheme.runtime, requirements, strength, key)
        self._scheme = scheme
        self.has_one_candidate = not scheme.format.has_own_code

    def candidates(self, secret: Secret) -> Iterable[Candidate]:
        bits = self._scheme.encode(str(secret.value), self.key)
        return map(Candidate, self._scheme.modem.modulate(self.channel.cover, bits, self.strength))


class _TextReader(Reader):
    def __init__(self, modem: Modem) -> None:
        super().__init__(modem.runtime)
        self._modem = modem

    def read(
        self, photo: ReceivedPhoto, key: str | None, is_quick: bool = False
    ) -> Iterator[Finding]:
        yield text_in(self._modem.demodulate(photo), key)


class _DigitReader(Reader):
    """Reads a text of 0s and 1s. It has no check, so any photo gives one."""

    def __init__(self, modem: Modem, count: int) -> None:
        super().__init__(modem.runtime)
        self._modem = modem
        self._count = count

    def read(
        self, photo: ReceivedPhoto, key: str | None, is_quick: bool = False
    ) -> Iterator[Finding]:
        if not is_quick:
            yield self._digits(photo, self._count)

    def read_back(self, image: Image.Image, secret: Secret, key: str | None) -> Recovery | None:
        found = self._digits(ReceivedPhoto(image), len(str(secret.value)))
        return self.recovery(found, secret, image.size)

    def _digits(self, photo: ReceivedPhoto, count: int) -> Text:
        return Text("".join(map(str, voted(next(self._modem.demodulate(photo)), count))))


def text_in(readings: Iterable[Logits], key: str | None) -> Finding:
    """Decodes the first reading that holds a text, or says why none does."""
    try:
        return Text(decode_text(readings, key))
    except NothingFound as error:
        return error


def repeated(payload: Bits, raw_bits: int) -> Bits:
    """Fills the raw bits with copies of a payload."""
    if len(payload) > raw_bits:
        raise InputError(f"there are {len(payload):,} bits, and this model holds {raw_bits:,}")
    return np.resize(payload, raw_bits)


def voted(llrs: Logits, count: int) -> Bits:
    """Undoes `repeated` for a payload of `count` bits, by adding up the LLRs of its copies."""
    return (np.bincount(np.arange(len(llrs)) % count, llrs) > 0).astype(np.uint8)


def is_uncoded(scheme: Scheme) -> TypeGuard[BitScheme]:
    """Whether a scheme's raw bits are its payload, with no error correction to rely on."""
    return isinstance(scheme, BitScheme) and not (scheme.format.has_own_code and scheme.holds_text)
