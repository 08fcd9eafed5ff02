"""Hiding and revealing a text, with anything that hides bits."""

from abc import ABC, abstractmethod

from PIL import Image

from stego.codec.strengths import DEFAULT_STRENGTH
from stego.payload.code import Bits, Logits
from stego.payload.text import decode_text, encode_text


class BitCoder(ABC):
    bits: int
    strengths: tuple[str, ...] = (DEFAULT_STRENGTH,)
    takes_key = True

    def hide(self, cover: Image.Image, text: str, strength: str, key: str | None) -> Image.Image:
        return self.write_bits(cover, encode_text(text, self.bits, key), strength)

    def reveal(self, container: Image.Image, key: str | None) -> str:
        return decode_text(self.read_bits(container), key)

    @abstractmethod
    def write_bits(self, cover: Image.Image, bits: Bits, strength: str) -> Image.Image: ...

    @abstractmethod
    def read_bits(self, container: Image.Image) -> Logits: ...
