"""Each strength is a promise about the container. The signal is as strong as the promise allows."""

from typing import NamedTuple


class Strength(NamedTuple):
    least_psnr: float
    most_grain: float
    """About 1 - SSIM. It is what holds the signal down on a smooth cover."""
    safe_level: int
    """Grain does not push the header's level of gain below this, or JPEG would ruin the secret."""
    top_level: int
    """A small secret leaves most carriers idle, and the rest must not grow into specks."""
    extra_weight: float
    """Added to every symbol's. With more error to spend, it pays to come closer to each phase."""


DEFAULT_STRENGTH = "normal"
STRENGTHS = {
    "subtle": Strength(38, 0.045, 95, 155, 0),
    "normal": Strength(33, 0.08, 150, 210, 0.6),
    "strong": Strength(30, 0.25, 190, 250, 1),
}
MESSAGE_PSNR = {"subtle": 47, "normal": 44, "strong": 41}
