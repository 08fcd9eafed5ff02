"""What every attack has in common: settings, a real form and a differentiable one."""

import zlib
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image
from torch import Tensor

from stego.config.fields import Positive, Section
from stego.tensors import as_saved

ImageT = TypeVar("ImageT", Image.Image, Tensor)


@dataclass(frozen=True)
class Attacked(Generic[ImageT]):
    """A container, or a batch of them, on its way. Only `image` reaches the revealing side."""

    image: ImageT
    cover: ImageT
    """Cropped and scaled as `image` is, for the attacks that put parts of it back."""
    margins: tuple[float, ...] = (0, 0, 0, 0)
    """What crops took from the left, top, right and bottom, in `image`'s pixels."""

    def with_image(self, image: ImageT) -> Self:
        return replace(self, image=image)


Picture = Attacked[Image.Image]
Batch = Attacked[Tensor]


class Attack(Section):
    spec_fields: ClassVar[tuple[str, ...]] = ()
    """The settings that follow the kind in a spec. Only the first must be given."""

    weight: Positive = 1.0
    """How often this attack is drawn, against the others' weights. One is drawn per batch."""

    def on_picture(self, container: Image.Image, cover: Image.Image) -> Picture:
        """The real operation. Chance comes from the cover, so all models meet the same attack."""
        random = np.random.default_rng(zlib.crc32(cover.tobytes()))
        return self.real(Attacked(container, cover), random)

    def on_batch(self, containers: Tensor, covers: Tensor) -> Batch:
        """The differentiable form, on (N, 3, H, W). Chance comes from torch's global generator."""
        random = np.random.default_rng(int(torch.randint(2**62, ())))
        return self.differentiable(Attacked(as_saved(containers), covers), random)

    @abstractmethod
    def real(self, picture: Picture, random: Generator) -> Picture: ...

    @abstractmethod
    def differentiable(self, batch: Batch, random: Generator) -> Batch:
        """Takes and gives 8-bit values, as `real` does."""
