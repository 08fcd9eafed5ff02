"""JPEG as an attack in training."""

from typing import Annotated, Any, Literal

import torch
from pydantic import BeforeValidator, PlainSerializer, WrapValidator
from torch import Tensor

from stego.attacks.base import TrainingAttack
from stego.attacks.jpeg.layer import JPEG
from stego.attacks.jpeg.libjpeg import Subsampling, with_colons
from stego.config.fields import Whole


def _both_ends(value: Any, handler: Any) -> tuple[int, int]:
    try:
        low, high = handler(value if isinstance(value, list | tuple) else (value, value))
    except ValueError:
        low, high = 0, 0
    if not 1 <= low <= high <= 100:
        raise ValueError("should be a whole number from 1 to 100, or a range such as [50, 90]")
    return low, high


QualityRange = Annotated[
    tuple[Whole, Whole],
    WrapValidator(_both_ends),
    PlainSerializer(lambda ends: ends[0] if ends[0] == ends[1] else list(ends)),
]


class JpegAttack(TrainingAttack):
    kind: Literal["jpeg"] = "jpeg"
    """Real JPEG, through `stego.JPEG`."""
    quality: QualityRange = (80, 80)
    """One quality, or `[low, high]` to draw one for each image."""
    subsampling: Annotated[Subsampling, BeforeValidator(with_colons)] = "4:2:0"
    """Chroma subsampling: `4:2:0`, `4:2:2` or `4:4:4`."""

    def __call__(self, images: Tensor) -> Tensor:
        low, high = self.quality
        qualities = torch.randint(low, high + 1, (len(images),))
        attacked: Tensor = JPEG(self.subsampling)(images, qualities)
        return attacked
