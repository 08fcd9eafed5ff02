"""The look that all charts share, and their files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Drawing

from stego.system.terminal import printable

# Okabe and Ito's, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS = {"o": "●", "s": "■", "^": "▲", "D": "◆"}
_LONGEST_LABEL = 40
# No dates, so that the same figures give the same files.
_FORMATS = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def colour_and_marker(number: int) -> tuple[str, str]:
    return _COLOURS[number % len(_COLOURS)], list(MARKERS)[number % len(MARKERS)]


@contextmanager
def plain_style() -> Iterator[None]:
    """matplotlib's defaults, whatever the user's own matplotlibrc says."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        # Journals refuse Type 3 fonts. The salt makes files repeat.
        matplotlib.rcParams.update({"pdf.fonttype": 42, "svg.hashsalt": "stego"})
        yield


def new_axes(inches: tuple[float, float], count: int = 1) -> tuple[Drawing, list[Axes]]:
    drawing = Drawing(figsize=(count * inches[0], inches[1]), layout="constrained")
    panels = list(drawing.subplots(1, count, squeeze=False)[0])
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.ticklabel_format(useOffset=False)
    return drawing, panels


def mark_as_empty(axes: Axes) -> None:
    """Says why a chart of containers has no point, and takes away its meaningless scales."""
    axes.set(xticks=[], yticks=[])
    axes.text(0.5, 0.5, "Every cover was refused", ha="center", transform=axes.transAxes)


def file_of(drawing: Drawing, suffix: str) -> bytes:
    drawing.savefig(file := io.BytesIO(), format=suffix, metadata=_FORMATS[suffix])
    return file.getvalue()


def files_of(drawing: Drawing, stem: str) -> list[tuple[str, bytes]]:
    return [(f"{stem}.{suffix}", file_of(drawing, suffix)) for suffix in _FORMATS]


def label(text: str, length: int = _LONGEST_LABEL) -> str:
    """Keeps the end, which is where paths differ. A user's `$` is no formula."""
    return printable(text if len(text) <= length else f"…{text[1 - length :]}").replace("$", r"\$")
