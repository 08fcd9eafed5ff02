"""HiDDeN's cropout and dropout, which put the cover back in place of parts of the container."""

from typing import Literal

import torch
from numpy.random import Generator
from PIL import Image

from stego.attacks.base import Attack, AttackedBatch, AttackedImage, Share, draw_for_each
from stego.attacks.geometric import draw_box
from stego.images.geometry import cut_out
from stego.tensors import as_saved


class CropoutAttack(Attack):
    spec_fields = ("keep",)

    kind: Literal["cropout"] = "cropout"
    """Keeps the container inside a random box, and the cover around it."""
    keep: Share = (0.5, 0.5)
    """The box's share of the area, from 0.01 to 1."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        box = draw_box(picture.image.size, self.keep, random)
        patched = picture.cover.copy()
        patched.paste(cut_out(picture.image, box), box)
        return picture.with_image(patched)

    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        kept = torch.zeros_like(batch.image[:, :1], dtype=torch.bool)
        for mask in kept:
            left, top, right, bottom = draw_box(batch.size, self.keep, random)
            mask[:, top:bottom, left:right].fill_(True)
        return batch.with_image(torch.where(kept, batch.image, as_saved(batch.cover)))


class DropoutAttack(Attack):
    spec_fields = ("keep",)

    kind: Literal["dropout"] = "dropout"
    """Keeps random pixels of the container, and the cover's between them."""
    keep: Share = (0.5, 0.5)
    """The share of the container's pixels that stay, from 0.01 to 1."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        kept = random.random(picture.image.size[::-1]) < random.uniform(*self.keep)
        return picture.with_image(
            Image.composite(picture.image, picture.cover, Image.fromarray(kept))
        )

    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        kept = torch.rand_like(batch.image[:, :1]) < draw_for_each(self.keep, batch.image, random)
        return batch.with_image(torch.where(kept, batch.image, as_saved(batch.cover)))
