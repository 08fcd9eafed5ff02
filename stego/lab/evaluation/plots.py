"""Robustness against an attack's strength, and against the containers' quality."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from matplotlib.figure import Figure as Drawing

from stego.lab.evaluation.drawing import (
    colour_and_marker,
    files_of,
    label,
    mark_as_empty,
    new_axes,
    plain_style,
)
from stego.lab.evaluation.figures import CONTAINER, Figure, Results, interval_of
from stego.lab.scorers.base import Result, scorer_named
from stego.system.files import slug

Groups = Mapping[str, Sequence[Result]]
"""Each model's result, or those of its seeds."""


class Point(NamedTuple):
    x: float
    y: float
    low: float
    high: float


class Plot(NamedTuple):
    name: str
    x_label: str
    panels: dict[str, dict[str, list[Point]]]
    """For each label of the other axis, the models' lines."""


def plot_files(groups: Groups) -> list[tuple[str, bytes]]:
    with plain_style():
        return [x for plot in plots(groups) for x in files_of(_drawn(plot, [*groups]), plot.name)]


def roc_files(results: Results) -> list[tuple[str, bytes]]:
    """Draws the detector's ROC curves: a plot for each way of saving, and a line for each model."""
    with plain_style():
        return [
            file
            for spec in next(iter(results.values())).get("detectability", ())
            for file in files_of(_drawn_roc(results, spec), f"roc_{slug(spec)}")
        ]


def _drawn_roc(results: Results, spec: str) -> Drawing:
    drawing, [axes] = new_axes((3.6, 3.8))
    title = f"{next(iter(results.values()))['detector']['name']}, after {spec}"
    axes.set(xlabel="False positive rate", ylabel="True positive rate", title=label(title))
    axes.plot([0, 1], [0, 1], ":", c="grey")  # What guessing gives.
    lines, names = [], []
    for number, (name, result) in enumerate(results.items()):
        figures = result["detectability"][spec]
        if figures["roc"] is not None:
            lines += axes.plot(*zip(*figures["roc"], strict=True), c=colour_and_marker(number)[0])
            names.append(f"{label(name)} (AUC {figures['auc']:.3f})")
    drawing.legend(lines, names, loc="outside lower center", frameon=False)
    return drawing


def plots(groups: Groups) -> Iterator[Plot]:
    """A band is a share's interval, or else the seeds' deviation."""
    first = next(iter(groups.values()))[0]
    axes = {
        metric: axis
        for results in groups.values()
        for metric, (_, axis) in scorer_named(results[0]["task"]).axes.items()
    }

    def having(metric: str) -> Groups:
        return {x: own for x, own in groups.items() if metric in scorer_named(own[0]["task"]).axes}

    for name, points in first.get("curves", {}).items():
        panels = {
            axis: {x: _along(points, own, metric) for x, own in having(metric).items()}
            for metric, axis in axes.items()
        }
        yield Plot(f"curve_{slug(name.replace(':{}', ''))}", name.replace("{}", "X"), panels)
    for quality in ("psnr", *first.get("metrics", ())) if first["attacks"] else ():
        panels = {
            f"{axis}, mean of the attacks": {
                x: _against(quality, own, metric) for x, own in having(metric).items()
            }
            for metric, axis in axes.items()
        }
        across = "Container PSNR (dB)" if quality == "psnr" else f"Container {quality}"
        yield Plot(f"quality_{quality}", across, panels)


def _along(points: Sequence[Result], seeds: Sequence[Result], metric: str) -> list[Point]:
    line = []
    for value, spec in sorted((point["value"], point["attack"]) for point in points):
        point = _point([value], [result["attacks"][spec][metric] for result in seeds])
        ends = interval_of(seeds[0], Figure(spec, metric)) if len(seeds) == 1 else ()
        line.append(Point(*point[:2], *(ends or point[2:])))
    return line


def _against(quality: str, seeds: Sequence[Result], metric: str) -> list[Point]:
    line = []
    for results in zip(*(result.get("by_psnr", [result]) for result in seeds), strict=True):
        if measured := [each for each in results if each[CONTAINER][quality] is not None]:
            across = [each[CONTAINER][quality] for each in measured]
            values = [fmean(x[metric] for x in each["attacks"].values()) for each in measured]
            line.append(_point(across, values))
    return sorted(line)


def _point(across: Sequence[float], values: Sequence[float]) -> Point:
    mean, deviation = fmean(values), stdev(values) if len(values) > 1 else 0
    return Point(fmean(across), mean, mean - deviation, mean + deviation)


def _drawn(plot: Plot, names: Sequence[str]) -> Drawing:
    drawing, panels = new_axes((3.6, 3.4), len(plot.panels))
    handles = {}
    for axes, (y_label, lines) in zip(panels, plot.panels.items(), strict=True):
        axes.set(xlabel=label(plot.x_label), ylabel=y_label.replace(", ", ",\n"))
        if not any(lines.values()):
            mark_as_empty(axes)
            continue
        for name, line in lines.items():
            if not line:
                continue
            (colour, marker), (x, y, low, high) = (
                colour_and_marker(names.index(name)),
                zip(*line, strict=True),
            )
            [handles[name]] = axes.plot(x, y, f"{marker}-", c=colour, ms=4)
            axes.fill_between(x, low, high, color=colour, alpha=0.12, linewidth=0)
        # Models at one PSNR differ only by a hundredth of a dB.
        left, right = axes.get_xlim()
        if plot.name == "quality_psnr" and right - left < 1:
            axes.set_xlim(left - 1, right + 1)
    legend = handles.values(), map(label, handles)
    drawing.legend(*map(list, legend), loc="outside lower center", frameon=False, ncols=len(panels))
    return drawing
