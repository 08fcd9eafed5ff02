"""A sweep's figures: the container against the secret, with the seeds' deviations as error bars."""

from collections.abc import Iterator, Sequence

from matplotlib.figure import Figure as Drawing

from stego.lab.evaluation.drawing import (
    colour_and_marker,
    files_of,
    label,
    mark_as_empty,
    new_axes,
    plain_style,
)
from stego.lab.evaluation.figures import CONTAINER, Figure
from stego.lab.evaluation.plots import plot_files
from stego.lab.scorers.base import scorer_named
from stego.lab.sweeps.running import Row
from stego.system.files import slug

_ACROSS = Figure(CONTAINER, "psnr")
_LONGEST_AXIS_LABEL = 80


def curves(rows: Sequence[Row]) -> Iterator[tuple[str, bytes]]:
    """Yields each file's name and content: a figure for each attack and kind of secret."""
    labels = {
        Figure(spec, metric): f"{axis}, after {spec}"
        for row in rows
        for result in row.results
        for metric, (_, axis) in list(scorer_named(result["task"]).axes.items())[:1]
        for spec in result["attacks"]
    }
    for figure, y_label in labels.items():
        measured = [row for row in rows if figure in row.spreads and _ACROSS in row.spreads]
        with plain_style():
            drawing = _drawn(measured, figure, y_label)
            files = files_of(drawing, f"{figure.metric}_{slug(figure.part)}")
        yield from files
    if any(result.keys() & {"curves", "by_psnr"} for row in rows for result in row.results):
        yield from plot_files({row.name: row.results for row in rows if row.results})


def _drawn(rows: Sequence[Row], figure: Figure, y_label: str) -> Drawing:
    """A line joins the values of the first varied key. Each combination of the others has one."""
    drawing, [axes] = new_axes((4.8, 3.4))
    axes.set(xlabel="Container PSNR (dB)", ylabel=label(y_label, _LONGEST_AXIS_LABEL))
    if not rows:
        mark_as_empty(axes)
        return drawing
    axes.margins(0.15)
    first, *others = rows[0].values or [""]
    lines: dict[str, list[Row]] = {}
    for row in rows:
        name = ", ".join(f"{key} = {label(row.values[key])}" for key in others)
        lines.setdefault(name, []).append(row)
    for number, (name, line) in enumerate(lines.items()):
        colour, marker = colour_and_marker(number)
        (x, x_errors), (y, y_errors) = (
            ([s.mean for s in each], [s.deviation or 0 for s in each])
            for each in ([row.spreads[axis] for row in line] for axis in (_ACROSS, figure))
        )
        axes.errorbar(x, y, y_errors, x_errors, f"{marker}-", c=colour, capsize=2, ms=4, label=name)
        for row, point in zip(line, zip(x, y, strict=True), strict=True):
            text = label(row.values.get(first, ""))
            axes.annotate(text, point, (4, 4), textcoords="offset points", color=colour, size=8)
    if first:
        axes.set_title(f"Labels: {first}", loc="right", size=8)
    if others:
        drawing.legend(loc="outside lower center", frameon=False, fontsize=8)
    return drawing
