"""What the coders share whose nets carry a fixed number of raw bits.

A model with too few for a text's frame takes a text of 0s and 1s, and reveals one from any photo.
A short one is repeated to fill the raw bits, and is read by a vote among its copies.
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Self, TypeGuard

import numpy as np
from PIL import Image

from stego.errors import InputError, NothingFound
from stego.formats.coder import Candidate, Coder, Finding, Received, Request, Strength
from stego.formats.text_frame import LEAST_RAW_BITS, checked_text, decode_text, encode_text
from stego.secrets import Recovery, Secret, Text
from stego.signal.code import Bits, Logits


class BitCoder(Coder[Text]):
    hides: ClassVar[tuple[type[Secret], ...]] = (Text,)
    remedy = "a shorter text"
    has_own_code: ClassVar[bool] = False
    """Whether its nets are made for a code, and not to bring every raw bit back."""
    digits_to_read: int | None = None
    """The length of the text of 0s and 1s that was repeated, if the receiver knows it."""

    @property
    def bits(self) -> int:
        return self.runtime.rnet_contract.bits

    @property
    def holds_text(self) -> bool:
        return self.bits >= LEAST_RAW_BITS

    def check(self, strength: Strength, key: str | None) -> None:
        super().check(strength, key)
        if key is not None and not self.holds_text:
            raise InputError(f"this model's {self.bits} bits are too few for a key; give none")

    def accepted(self, secret: Secret, key: str | None) -> Secret:
        if not isinstance(secret := super().accepted(secret, key), Text):
            return secret
        if self.holds_text:
            self.check_length(secret.value, key)
        else:
            self.encode(secret.value, key)  # It refuses too many bits, and other characters.
        return secret

    def write(self, request: Request[Text]) -> Iterable[Candidate]:
        bits = self.encode(request.secret.value, request.key)
        return self.write_bits(request.channel.cover, bits, request.strength)

    def read(self, photo: Received, key: str | None, is_quick: bool = False) -> Iterator[Finding]:
        if self.holds_text:
            yield from self.decode(self.readings(photo), key)
        elif not is_quick:
            yield self.read_digits(photo, self.digits_to_read or self.bits)

    def read_digits(self, photo: Received, count: int) -> Text:
        """Returns the payload of `count` bits that was repeated, as a text of 0s and 1s."""
        return Text("".join(map(str, self.voted(next(self.readings(photo)), count))))

    def read_back(self, image: Image.Image, secret: Secret, key: str | None) -> Recovery | None:
        if self.holds_text or not isinstance(secret, Text):
            return super().read_back(image, secret, key)
        found = self.read_digits(Received(image), len(secret.value))
        return self.compared(found, secret, image.size)

    def check_length(self, text: str, key: str | None) -> None:
        checked_text(text, self.bits, key is not None)

    def encode(self, text: str, key: str | None) -> Bits:
        if self.holds_text:
            return encode_text(text, self.bits, key)
        if not text or text.strip("01"):
            raise InputError(
                f"this model has {self.bits} raw bits, and a text needs at least {LEAST_RAW_BITS}; "
                "give the bits as 0s and 1s, raise model.bits, or use another model"
            )
        return self.repeated(np.array(list(map(int, text)), np.uint8))

    def repeated(self, payload: Bits) -> Bits:
        """Fills the raw bits with it."""
        if len(payload) > self.bits:
            raise InputError(f"there are {len(payload):,} bits, and this model holds {self.bits:,}")
        return np.resize(payload, self.bits)

    def voted(self, logits: Logits, count: int) -> Bits:
        """Returns the payload of so many bits that was repeated."""
        return (np.bincount(np.arange(len(logits)) % count, logits) > 0).astype(np.uint8)

    def decode(self, readings: Iterable[Logits], key: str | None) -> Iterator[Finding]:
        try:
            yield Text(decode_text(readings, key))
        except NothingFound as error:
            yield error

    def sized_for(self, text: str) -> Self:
        """Returns the coder whose raw bits are this text's, where their number depends on it."""
        return self

    @abstractmethod
    def write_bits(self, cover: Image.Image, bits: Bits, strength: Strength) -> Iterable[Candidate]:
        """Gives at least one."""

    @abstractmethod
    def readings(self, photo: Received) -> Iterator[Logits]:
        """Yields the LLRs at each place where the bits may be, the likeliest first."""


def is_uncoded(coder: Coder[Any]) -> TypeGuard[BitCoder]:
    """Whether its raw bits are its payload."""
    return isinstance(coder, BitCoder) and not (coder.has_own_code and coder.holds_text)
