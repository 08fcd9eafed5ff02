"""A result's figures, how they are written, and their spread over seeds."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from stego.lab.scorers.base import Result

Results = Mapping[str, Result]
"""Each model's result, by the name of its row."""
Sets = Mapping[str, Results]
"""The results on each test set, by its name. If the photos form no named sets, that name is ""."""

CONTAINER, MODEL = "container", "model"
NO_FIGURE = "n/a"
"""Stands in a table for a figure that needs containers, where `hide` refused the covers."""

# Each metric's title, its decimals, and the factor that it is shown with.
_FORMS = {
    "payload_bits": ("bits", 0, 1),
    "psnr": ("PSNR", 2, 1),
    "ssim": ("SSIM", 3, 1),
    "bit_accuracy": ("bits, %", 2, 100),
    "exact": ("exact, %", 1, 100),
    "tpr": ("TPR, %", 1, 100),
    "raw_bit_accuracy": ("raw bits, %", 2, 100),
    "exact_texts": ("texts, %", 1, 100),
    "hide_ms": ("hide, ms", 1, 1),
    "reveal_ms": ("reveal, ms", 1, 1),
}
_OF_MODEL = ("payload_bits", "hide_ms", "reveal_ms")
_DIGITS = 4


class Figure(NamedTuple):
    part: str
    """`MODEL`, `CONTAINER`, or the attack or tampering that the secret went through."""
    metric: str

    @property
    def title(self) -> str:
        return _FORMS[self.metric][0] if self.metric in _FORMS else self.metric

    def texts(self, *values: float | None) -> list[str]:
        """Formats all to the first's decimals, and leaves out None."""
        exponent = int(f"{values[0]:e}".partition("e")[2])
        _, decimals, factor = _FORMS.get(self.metric, ("", max(0, _DIGITS - 1 - exponent), 1))
        return [f"{factor * value:.{decimals}f}" for value in values if value is not None]


class Spread(NamedTuple):
    mean: float
    deviation: float | None
    """The sample's standard deviation. One run has none."""


def parts_of(result: Result) -> dict[str, Result]:
    return {
        CONTAINER: result[CONTAINER],
        **result["attacks"],
        **result.get("tampering", {}),
        MODEL: {name: result[name] for name in _OF_MODEL if name in result},
    }


def metrics_of_each_secret(result: Result) -> list[str]:
    """Names the figures that only a model of several secrets has, such as `psnr_2`."""
    numbers = range(1, result.get("secrets", 0) + 1)
    return [f"{metric}_{number}" for number in numbers for metric in ("psnr", "ssim")]


def values_of(result: Result) -> dict[Figure, float | None]:
    """Returns the figures that apply to the result. One that could not be measured is None."""
    metrics = *_FORMS, *result.get("metrics", ()), *metrics_of_each_secret(result)
    parts = parts_of(result)
    return {Figure(part, x): own[x] for part, own in parts.items() for x in metrics if x in own}


def figures_in(results: Iterable[Result]) -> list[Figure]:
    """Returns each figure that applies to any of the results, measured or not."""
    return list(dict.fromkeys(figure for result in results for figure in values_of(result)))


def refusals_in(results: Iterable[Result]) -> int:
    return sum(result.get("refused", 0) for result in results)


def interval_of(result: Result, figure: Figure) -> Sequence[float]:
    """Only a share has one."""
    part = parts_of(result).get(figure.part, {})
    ends: Sequence[float] = part.get("intervals", {}).get(figure.metric, ())
    return ends


def spreads(results: Sequence[Result]) -> dict[Figure, Spread]:
    """Returns the spread of each figure, over those of the results in which it was measured."""
    values: dict[Figure, list[float]] = {}
    for result in results:
        for figure, value in values_of(result).items():
            if value is not None:
                values.setdefault(figure, []).append(value)
    return {
        figure: Spread(fmean(each), stdev(each) if len(each) > 1 else None)
        for figure, each in values.items()
    }
