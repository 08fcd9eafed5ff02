"""The charts. No user's text is drawn in one: the page says which colour is whose."""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from stego.registry import TASKS
from stego.reporting.findings import SHOWN, SWEEP, Findings
from stego.reporting.history import History, Point
from stego.tasks.base import Result, task_of_result

# Okabe and Ito's, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = {"o": "●", "s": "■", "^": "▲", "D": "◆"}
_MAX_MARKED_POINTS = 40


class Chart(NamedTuple):
    title: str
    x: str
    y: str
    scale: str = "linear"


class Series(NamedTuple):
    chart: Chart
    points: Sequence[Point]
    is_cloud: bool = False


_CURVES = {
    "loss_h": Chart("Hnet's loss", "Step", "loss_h", "log"),
    "loss_r": Chart("Rnet's loss", "Step", "loss_r", "log"),
    "lr": Chart("Learning rate", "Step", "lr"),
    "container.psnr": Chart("Container in validation", "Step", "Container PSNR (dB)"),
}


def colour_and_marker(number: int) -> tuple[str, str]:
    return _COLOURS[number % len(_COLOURS)], list(_MARKERS)[number % len(_MARKERS)]


def swatch(number: int) -> tuple[str, str]:
    """Returns a subject's colour, and its marker as a character."""
    colour, marker = colour_and_marker(number)
    return colour, _MARKERS[marker]


def training_series(history: History) -> Iterator[Series]:
    charts = dict(_CURVES)
    for task in TASKS.values():
        key, (_, axis) = next(iter(task.axes.items()))
        charts[f"secret.{key}"] = Chart("Secret in validation", "Step", axis)
    return (Series(charts[name], line) for name, line in history.curves.items() if name in charts)


def quality_series(findings: Findings) -> Iterator[Series]:
    attacks, axes = findings.result["attacks"], task_of_result(findings.result).axes
    for key, (what, axis) in axes.items():
        if key in attacks[SHOWN]:
            points = [(quality, attacks[spec][key]) for quality, spec in SWEEP.items()]
            yield Series(Chart(f"{what} against JPEG quality", "JPEG quality", axis), points)
    key, (_, axis) = next(iter(axes.items()))

    def trade(container: Result, secret: Result) -> Point:
        return container["psnr"], secret[key]

    chart = Chart("Container against secret", "Container PSNR (dB)", axis)
    each = [trade(x.container.as_dict(), x.revealed[SHOWN].as_dict()) for x in findings.scores]
    yield Series(chart, each, is_cloud=True)
    yield Series(chart, [trade(x["container"], x["attacks"][SHOWN]) for x in findings.strengths])


def draw_charts(series_of_each: Iterable[Iterable[Series]]) -> list[tuple[str, bytes]]:
    """Returns each chart's title and SVG. The n-th subject's series get the n-th colour."""
    charts = defaultdict(list)
    for number, all_series in enumerate(series_of_each):
        for series in all_series:
            charts[series.chart].append((number, series))
    # The defaults, whatever the user's own matplotlibrc says.
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        return [(chart.title, _svg(chart, lines)) for chart, lines in charts.items()]


def _svg(chart: Chart, lines: Iterable[tuple[int, Series]]) -> bytes:
    figure = Figure(figsize=(4.4, 3), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=chart.x, ylabel=chart.y, yscale=chart.scale)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    if chart.scale == "linear":
        axes.ticklabel_format(useOffset=False)
    for number, series in lines:
        colour, marker = colour_and_marker(number)
        style: dict[str, Any] = {"marker": marker, "markersize": 5}
        if series.is_cloud:
            style |= {"linestyle": "", "markersize": 3, "alpha": 0.35}
        elif len(series.points) > _MAX_MARKED_POINTS:
            style = {"linewidth": 1}
        axes.plot(*zip(*series.points, strict=True), color=colour, **style)
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None})
    return file.getvalue()
