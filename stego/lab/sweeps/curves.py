"""A sweep's figures: the container against the secret, with the seeds' deviations as error bars."""

import io
from collections.abc import Iterator, Sequence

import matplotlib
from matplotlib.figure import Figure as Drawing

from stego.lab.evaluation.pictures import file_name
from stego.lab.evaluation.spreads import CONTAINER, Figure
from stego.lab.reporting.charts import colour_and_marker, new_axes, plain_style
from stego.lab.sweeps.running import Row
from stego.lab.tasks.base import task_named
from stego.system.terminal import printable

_ACROSS = Figure(CONTAINER, "psnr")
_LONGEST_LABEL = 40
# No dates, so that the same figures give the same files.
_FORMATS = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def curves(rows: Sequence[Row]) -> Iterator[tuple[str, bytes]]:
    """Yields each file's name and content: a figure for each attack and kind of secret."""
    labels = {
        Figure(spec, metric): f"{label}, after {spec}"
        for row in rows
        for result in row.results
        for metric, (_, label) in list(task_named(result["task"]).axes.items())[:1]
        for spec in result["attacks"]
    }
    for figure, label in labels.items():
        # A user's `$` is no formula.
        with plain_style(), matplotlib.rc_context({"text.parse_math": False}):
            drawing = _drawn([row for row in rows if figure in row.spreads], figure, label)
            files = {}
            for suffix, metadata in _FORMATS.items():
                drawing.savefig(file := io.BytesIO(), format=suffix, metadata=metadata)
                files[f"{figure.metric}_{file_name(figure.part)}.{suffix}"] = file.getvalue()
        yield from files.items()


def _drawn(rows: Sequence[Row], figure: Figure, label: str) -> Drawing:
    """A line joins the values of the first varied key. Each combination of the others has one."""
    drawing, axes = new_axes((4.8, 3.4))
    axes.set(xlabel="Container PSNR (dB)", ylabel=_shortened(label, 2 * _LONGEST_LABEL))
    axes.margins(0.15)
    first, *others = rows[0].values or [""]
    lines: dict[str, list[Row]] = {}
    for row in rows:
        name = ", ".join(f"{key} = {_shortened(row.values[key])}" for key in others)
        lines.setdefault(name, []).append(row)
    for number, (name, line) in enumerate(lines.items()):
        colour, marker = colour_and_marker(number)
        (x, x_errors), (y, y_errors) = (
            ([s.mean for s in each], [s.deviation or 0 for s in each])
            for each in ([row.spreads[axis] for row in line] for axis in (_ACROSS, figure))
        )
        axes.errorbar(x, y, y_errors, x_errors, f"{marker}-", c=colour, capsize=2, ms=4, label=name)
        for row, point in zip(line, zip(x, y, strict=True), strict=True):
            text = _shortened(row.values.get(first, ""))
            axes.annotate(text, point, (4, 4), textcoords="offset points", color=colour, size=8)
    if first:
        axes.set_title(f"Labels: {first}", loc="right", size=8)
    if others:
        drawing.legend(loc="outside lower center", frameon=False, fontsize=8)
    return drawing


def _shortened(text: str, length: int = _LONGEST_LABEL) -> str:
    """Keeps the end, which is where paths differ."""
    return printable(text if len(text) <= length else f"…{text[1 - length :]}")
