"""Rows of cells as a terminal's lines, Markdown and LaTeX. A user's text stays text in each."""

import re
from collections.abc import Sequence

from stego.system.terminal import printable

Rows = Sequence[Sequence[str]]

WITH_INTERVAL = "{} ({} to {})"
_LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "#$%&_{}"},
        # In braces, since they would be taken for part of the last row's end, or for a dash.
        **{sign: f"{{{sign}}}" for sign in "[]*-"},
        **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"},
        **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r'\texttt{"}'},
    }
)


def aligned(rows: Rows) -> list[str]:
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def markdown_table(rows: Rows) -> str:
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


def titled_markdown_table(title: str, rows: Rows) -> str:
    return f"{markdown_text(title)}\n\n{markdown_table(rows)}"


def latex_text(text: str) -> str:
    return printable(text).translate(_LATEX)


def latex_spanning(columns: int, alignment: str, text: str) -> str:
    """Returns one cell of text that spans so many columns."""
    return rf"\multicolumn{{{columns}}}{{{alignment}}}{{{latex_text(text)}}}"


def latex_table(head: Rows, body: Rows, labels: int) -> str:
    """Returns a `tabular` to `\\input`. It needs no package, and has booktabs' rules if loaded."""
    ruled = {"toprule": head, "midrule": body, "bottomrule": []}
    lines = ["{%", *(rf"\providecommand{{\{rule}}}{{\hline}}%" for rule in ruled)]
    lines.append(rf"\begin{{tabular}}{{{'l' * labels}{'c' * (len(body[0]) - labels)}}}")
    for rule, section in ruled.items():
        lines += [f"\\{rule}", *(" & ".join(cells) + r" \\" for cells in section)]
    return "\n".join([*lines, r"\end{tabular}}", ""])


def latex_column(tables: Sequence[str]) -> str:
    """Sets tables one under another. With graphicx loaded, a wide one shrinks to the line."""
    lines = [
        # The intervals of neighbouring rows would touch.
        r"{\renewcommand{\arraystretch}{1.25}%",
        r"\long\def\fitted#1{\par\noindent\sbox0{#1}\ifdefined\resizebox\ifdim\wd0>\linewidth",
        r"  \sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0\par\medskip}%",
        *(rf"\fitted{{{table.rstrip()}}}" for table in tables),
    ]
    return "\n".join([*lines, "}", ""])
