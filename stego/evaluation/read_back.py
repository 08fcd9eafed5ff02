"""What a container gives back, measured before it is saved."""

import math
from typing import NamedTuple

from PIL import Image, ImageStat

from stego.attacks.base import Picture
from stego.codec.model import Model
from stego.errors import NothingFound
from stego.evaluation.trials import reveal_to_score
from stego.metrics import psnr

# Judged on thumbnails, since a secret of fine detail has a low PSNR even when all goes well.
_THUMBNAIL_FACTOR = 8
_CLEAR_PSNR = 18
_LEAST_GAIN_OVER_MEAN_COLOUR = 3


class ReadBack(NamedTuple):
    container_psnr: float
    secret_psnr: float


def read_back(
    model: Model, container: Image.Image, cover: Image.Image, secret: Image.Image, key: str | None
) -> ReadBack | None:
    """None if the secret is not found, or cannot be recognised."""
    try:
        revealed = reveal_to_score(model, Picture(container, cover), secret.size, cover.size, key)
    except NothingFound:
        return None
    shrinkage = max(1, math.sqrt(math.prod(secret.size) / math.prod(cover.size)))
    ours, theirs = (each.reduce(int(_THUMBNAIL_FACTOR * shrinkage)) for each in (revealed, secret))
    mean_colour = Image.new("RGB", theirs.size, tuple(map(round, ImageStat.Stat(theirs).mean)))
    least = min(_CLEAR_PSNR, psnr(mean_colour, theirs) + _LEAST_GAIN_OVER_MEAN_COLOUR)
    if psnr(ours, theirs) < least:
        return None
    return ReadBack(psnr(container, cover), psnr(revealed, secret))
