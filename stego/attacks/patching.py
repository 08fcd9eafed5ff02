"""HiDDeN's cropout and dropout, which put the cover back in place of parts of the container."""

from typing import Literal

from numpy.random import Generator
from PIL import Image

from stego.attacks.base import Attack, AttackedImage, Share
from stego.attacks.geometric import draw_box
from stego.images.geometry import Box, Size, cut_out


class _PatchingAttack(Attack):
    spec_fields = ("keep",)

    @property
    def needs_cover(self) -> bool:
        return True


class CropoutAttack(_PatchingAttack):
    kind: Literal["cropout"] = "cropout"
    """Keeps the container inside a random box, and the cover around it."""
    keep: Share = (0.5, 0.5)
    """The box's share of the area, from 0.01 to 1."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        assert picture.cover
        box = self.draw_box(picture.size, random)
        patched = picture.cover.copy()
        patched.paste(cut_out(picture.image, box), box)
        return picture.with_image(patched)

    def draw_box(self, size: Size, random: Generator) -> Box:
        return draw_box(size, self.keep, random)


class DropoutAttack(_PatchingAttack):
    kind: Literal["dropout"] = "dropout"
    """Keeps random pixels of the container, and the cover's between them."""
    keep: Share = (0.5, 0.5)
    """The share of the container's pixels that stay, from 0.01 to 1."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        assert picture.cover
        kept = Image.fromarray(random.random(picture.size[::-1]) < random.uniform(*self.keep))
        return picture.with_image(Image.composite(picture.image, picture.cover, kept))
