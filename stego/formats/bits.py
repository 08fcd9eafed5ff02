"""What the coders share whose nets carry a fixed number of raw bits."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import ClassVar

from PIL import Image

from stego.errors import NothingFound
from stego.formats.coder import Candidate, Coder, Finding, Received, Request, Strength
from stego.formats.text_frame import checked_text, decode_text, encode_text
from stego.secrets import Secret, Text
from stego.signal.code import Bits, Logits


class BitCoder(Coder[Text]):
    hides: ClassVar[tuple[type[Secret], ...]] = (Text,)
    remedy = "a shorter text"

    @property
    def bits(self) -> int:
        return self.runtime.rnet_contract.bits

    def accepted(self, secret: Secret, key: str | None) -> Secret:
        if isinstance(secret := super().accepted(secret, key), Text):
            self.check_length(secret.value, key)
        return secret

    def write(self, request: Request[Text]) -> Iterable[Candidate]:
        bits = self.encode(request.secret.value, request.key)
        return self.write_bits(request.channel.cover, bits, request.strength)

    def read(self, photo: Received, key: str | None, is_quick: bool = False) -> Iterator[Finding]:
        return self.decode(self.readings(photo), key)

    def check_length(self, text: str, key: str | None) -> None:
        checked_text(text, self.bits, key is not None)

    def encode(self, text: str, key: str | None) -> Bits:
        return encode_text(text, self.bits, key)

    def decode(self, readings: Iterable[Logits], key: str | None) -> Iterator[Finding]:
        try:
            yield Text(decode_text(readings, key))
        except NothingFound as error:
            yield error

    @abstractmethod
    def write_bits(self, cover: Image.Image, bits: Bits, strength: Strength) -> Iterable[Candidate]:
        """Gives at least one."""

    @abstractmethod
    def readings(self, photo: Received) -> Iterator[Logits]:
        """Yields the LLRs at each place where the bits may be, the likeliest first."""
