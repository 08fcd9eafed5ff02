"""The charts. No user's text is drawn in one: the page says which colour is whose."""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Drawing
from matplotlib.ticker import MaxNLocator

from stego.lab.evaluation.spreads import CONTAINER, Figure, spreads
from stego.lab.reporting.findings import QUALITIES, Findings
from stego.lab.reporting.history import History, Point
from stego.lab.tasks.base import task_named
from stego.registry import TASKS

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


def training_series(histories: Iterable[History]) -> Iterator[Series]:
    charts = dict(_CURVES)
    for task in TASKS.values():
        key, (_, axis) = next(iter(task.axes.items()))
        charts[f"secret.{key}"] = Chart("Secret in validation", "Step", axis)
    for history in histories:
        yield from (Series(charts[key], x) for key, x in history.curves.items() if key in charts)


def quality_series(seeds: Sequence[Findings], shown: str) -> Iterator[Series]:
    """The lines are the seeds' means, and the cloud is the first one's photos."""
    if not seeds:
        return
    means, axes = spreads([x.result for x in seeds]), task_named(seeds[0].result["task"]).axes
    for key, (what, axis) in axes.items():
        if Figure(shown, key) in means:
            points = [(level, means[Figure(spec, key)].mean) for level, spec in QUALITIES.items()]
            yield Series(Chart(f"{what} against JPEG quality", "JPEG quality", axis), points)
    key, (_, axis) = next(iter(axes.items()))
    chart = Chart("Container against secret", "Container PSNR (dB)", axis)
    each = [(x.container.psnr, x.revealed[shown].as_dict()[key]) for x in seeds[0].scores]
    yield Series(chart, each, is_cloud=True)
    strengths = map(spreads, zip(*(x.strengths for x in seeds), strict=True))
    across, up = Figure(CONTAINER, "psnr"), Figure(shown, key)
    yield Series(chart, [(strength[across].mean, strength[up].mean) for strength in strengths])


@contextmanager
def plain_style() -> Iterator[None]:
    """matplotlib's defaults, whatever the user's own matplotlibrc says."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        # Journals refuse Type 3 fonts. The salt makes files repeat.
        matplotlib.rcParams.update({"pdf.fonttype": 42, "svg.hashsalt": "stego"})
        yield


def new_axes(inches: tuple[float, float]) -> tuple[Drawing, Axes]:
    drawing = Drawing(figsize=inches, layout="constrained")
    axes = drawing.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.ticklabel_format(useOffset=False)
    return drawing, axes


def draw_charts(series_of_each: Iterable[Iterable[Series]]) -> list[tuple[str, bytes]]:
    """Returns each chart's title and SVG. The n-th group's series get the n-th colour."""
    charts = defaultdict(list)
    for number, all_series in enumerate(series_of_each):
        for series in all_series:
            charts[series.chart].append((number, series))
    with plain_style():
        return [(chart.title, _svg(chart, lines)) for chart, lines in charts.items()]


def _svg(chart: Chart, lines: Iterable[tuple[int, Series]]) -> bytes:
    drawing, axes = new_axes((4.4, 3))
    axes.set(xlabel=chart.x, ylabel=chart.y)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    if chart.scale != "linear":
        axes.set_yscale(chart.scale)
    for number, series in lines:
        colour, marker = colour_and_marker(number)
        style: dict[str, Any] = {"marker": marker, "markersize": 5}
        if series.is_cloud:
            style |= {"linestyle": "", "markersize": 3, "alpha": 0.35}
        elif len(series.points) > _MAX_MARKED_POINTS:
            style = {"linewidth": 1}
        axes.plot(*zip(*series.points, strict=True), color=colour, **style)
    file = io.BytesIO()
    drawing.savefig(file, format="svg", metadata={"Date": None})
    return file.getvalue()
