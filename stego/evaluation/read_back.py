"""What a container gives back, measured before it is saved."""

import math

from PIL import Image, ImageStat

from stego.attacks.base import Picture
from stego.codec.base import Secret
from stego.codec.model import Model
from stego.errors import NothingFound
from stego.evaluation.trials import reveal_to_score
from stego.metrics import psnr

# Judged on thumbnails, since a secret of fine detail has a low PSNR even when all goes well.
_THUMBNAIL_FACTOR = 8
_CLEAR_PSNR = 18
_LEAST_GAIN_OVER_MEAN_COLOUR = 3


def read_back(
    model: Model, container: Image.Image, cover: Image.Image, secret: Secret, key: str | None
) -> str | None:
    """The figures in words. None if the secret is not found, or cannot be recognised."""
    figures = f"container {psnr(container, cover):.1f} dB"
    try:
        if isinstance(secret, str):
            return f"{figures}, text exact" if model.reveal(container, key) == secret else None
        revealed = reveal_to_score(model, Picture(container, cover), secret.size, cover.size, key)
    except NothingFound:
        return None
    shrinkage = max(1, math.sqrt(math.prod(secret.size) / math.prod(cover.size)))
    ours, theirs = (each.reduce(int(_THUMBNAIL_FACTOR * shrinkage)) for each in (revealed, secret))
    mean_colour = Image.new("RGB", theirs.size, tuple(map(round, ImageStat.Stat(theirs).mean)))
    least = min(_CLEAR_PSNR, psnr(mean_colour, theirs) + _LEAST_GAIN_OVER_MEAN_COLOUR)
    if psnr(ours, theirs) < least:
        return None
    return f"{figures}, secret {psnr(revealed, secret):.1f} dB"
