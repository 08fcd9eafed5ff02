"""The charts. No user's text is drawn in one: the page says which colour is whose."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from matplotlib.ticker import MaxNLocator

from stego.lab.evaluation.drawing import MARKERS, colour_and_marker, file_of, new_axes, plain_style
from stego.lab.evaluation.figures import CONTAINER, Figure, spreads
from stego.lab.evaluation.plots import plots
from stego.lab.reporting.findings import QUALITIES, Findings
from stego.lab.reporting.history import History, Point
from stego.lab.scorers.base import scorer_named
from stego.registry import SCORERS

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


def swatch(number: int) -> tuple[str, str]:
    """Returns a subject's colour, and its marker as a character."""
    colour, marker = colour_and_marker(number)
    return colour, MARKERS[marker]


def training_series(histories: Iterable[History]) -> Iterator[Series]:
    charts = dict(_CURVES)
    for scorer in SCORERS.values():
        key, (_, axis) = next(iter(scorer.axes.items()))
        charts[f"secret.{key}"] = Chart("Secret in validation", "Step", axis)
    for history in histories:
        yield from (Series(charts[key], x) for key, x in history.curves.items() if key in charts)


def quality_series(seeds: Sequence[Findings], shown: str) -> Iterator[Series]:
    """The lines are the seeds' means, and the cloud is the first one's photos."""
    if not seeds:
        return
    means, axes = spreads([x.result for x in seeds]), scorer_named(seeds[0].result["task"]).axes
    for key, (what, axis) in axes.items():
        if Figure(shown, key) in means:
            points = [(level, means[Figure(spec, key)].mean) for level, spec in QUALITIES.items()]
            yield Series(Chart(f"{what} against JPEG quality", "JPEG quality", axis), points)
    key, (_, axis) = next(iter(axes.items()))
    chart = Chart("Container against secret", "Container PSNR (dB)", axis)
    each = [
        (score.container.psnr, score.revealed[shown].as_dict()[key])
        for score in seeds[0].scores
        if score.container is not None
    ]
    yield Series(chart, each, is_cloud=True)
    strengths = map(spreads, zip(*(x.strengths for x in seeds), strict=True))
    across, up = Figure(CONTAINER, "psnr"), Figure(shown, key)
    yield Series(chart, [(x[across].mean, x[up].mean) for x in strengths if across in x])


def curve_series(seeds: Sequence[Findings]) -> Iterator[Series]:
    """For the curves that were asked for."""
    results = [each.result for each in seeds]
    for plot in plots({"": results}) if results else ():
        is_curve = plot.name.startswith("curve_")
        for y_label, lines in plot.panels.items() if is_curve or "by_psnr" in results[0] else ():
            x_label = "The attack's strength" if is_curve else plot.x_label
            chart = Chart(f"{y_label}, against {plot.x_label}", x_label, y_label.partition(",")[0])
            yield Series(chart, [point[:2] for point in lines[""]])


def draw_charts(series_of_each: Iterable[Iterable[Series]]) -> list[tuple[str, bytes]]:
    """Returns each chart's title and SVG. The n-th group's series get the n-th colour."""
    charts = defaultdict(list)
    for number, all_series in enumerate(series_of_each):
        for series in all_series:
            if series.points:
                charts[series.chart].append((number, series))
    with plain_style():
        return [(chart.title, _svg(chart, lines)) for chart, lines in charts.items()]


def _svg(chart: Chart, lines: Iterable[tuple[int, Series]]) -> bytes:
    drawing, [axes] = new_axes((4.4, 3))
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
    return file_of(drawing, "svg")
