"""Means and deviations over runs that differ only in their seed."""

from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from stego.lab.tasks.base import Result

CONTAINER = "container"

# The decimals of each metric, and the factor that it is shown with.
_FORMS = {"psnr": (2, 1), "ssim": (3, 1), "bit_accuracy": (2, 100), "exact_texts": (1, 100)}
_TITLES = {"psnr": "PSNR", "ssim": "SSIM", "bit_accuracy": "bits, %", "exact_texts": "texts, %"}
_DIGITS = 4


class Figure(NamedTuple):
    part: str
    """`CONTAINER`, or the attack that the secret went through."""
    metric: str

    @property
    def title(self) -> str:
        return _TITLES.get(self.metric, self.metric)


class Spread(NamedTuple):
    mean: float
    deviation: float | None
    """The sample's standard deviation. One run has none."""

    def texts(self, metric: str) -> list[str]:
        """Formats the mean, and the deviation if there is one, to the same decimals."""
        exponent = int(f"{self.mean:e}".partition("e")[2])
        decimals, factor = _FORMS.get(metric, (max(0, _DIGITS - 1 - exponent), 1))
        return [f"{factor * value:.{decimals}f}" for value in self if value is not None]


def spreads(results: Sequence[Result]) -> dict[Figure, Spread]:
    values: dict[Figure, list[float]] = {}
    for result in results:
        for part, metrics in {CONTAINER: result[CONTAINER], **result["attacks"]}.items():
            for metric in (*_FORMS, *result.get("metrics", ())):
                if metric in metrics:
                    values.setdefault(Figure(part, metric), []).append(metrics[metric])
    return {
        figure: Spread(fmean(each), stdev(each) if len(each) > 1 else None)
        for figure, each in values.items()
    }
