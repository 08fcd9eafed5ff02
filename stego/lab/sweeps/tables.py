"""A sweep's summary as CSV, Markdown and LaTeX: a row for each combination."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby

from stego.lab.evaluation.spreads import CONTAINER, Figure
from stego.lab.evaluation.spreadsheet import csv_file
from stego.lab.sweeps.running import Row
from stego.system.terminal import printable

FORMAT_VERSION = 1

_LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "#$%&_{}"},
        # In braces, since they would be taken for part of the last row's end, or for a dash.
        **{sign: f"{{{sign}}}" for sign in "[]*-"},
        **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"},
        **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r'\texttt{"}'},
    }
)


def summary_csv(rows: Sequence[Row]) -> bytes:
    figures, lines = _figures(rows), []
    for row in rows:
        line: dict[str, str | float] = {**row.values}
        line |= {"seeds": len(row.results), "failed": len(row.failures)}
        for figure in figures:
            spread = row.spreads.get(figure) or (None, None)
            for statistic, value in zip(("mean", "std"), spread, strict=True):
                line[f"{figure.part}_{figure.metric}_{statistic}"] = "" if value is None else value
        lines.append({**line, "version": FORMAT_VERSION})
    return csv_file(list(lines[0]), lines)


def summary_markdown(rows: Sequence[Row]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))

    titles = (f"{_part(figure)}: {figure.title}" for figure in _figures(rows))
    table = [list(map(escaped, [*rows[0].values, "Seeds", *titles])), *_body(rows, escaped, " ± ")]
    widths = [max(3, *map(len, column)) for column in zip(*table, strict=True)]
    table.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in table)


def summary_latex(rows: Sequence[Row]) -> str:
    """Returns a `tabular` to `\\input`. It needs no package, and has booktabs' rules if loaded."""

    def escaped(text: str) -> str:
        return printable(text).translate(_LATEX)

    figures, keys = _figures(rows), list(rows[0].values)
    parts = [
        rf"\multicolumn{{{len(list(group))}}}{{c}}{{{escaped(part)}}}"
        for part, group in groupby(figures, _part)
    ]
    titles = [*keys, "Seeds", *(figure.title for figure in figures)]
    head = [[""] * (len(keys) + 1) + parts, list(map(escaped, titles))]
    ruled = {"toprule": head, "midrule": _body(rows, escaped, r" $\pm$ "), "bottomrule": []}
    lines = ["{%", *(rf"\providecommand{{\{rule}}}{{\hline}}%" for rule in ruled)]
    lines.append(rf"\begin{{tabular}}{{{'l' * len(keys)}{'c' * (1 + len(figures))}}}")
    for rule, section in ruled.items():
        lines += [f"\\{rule}", *(" & ".join(cells) + r" \\" for cells in section)]
    return "\n".join([*lines, r"\end{tabular}}", ""])


def _figures(rows: Sequence[Row]) -> list[Figure]:
    """Models of bits and of pictures have different ones, which are kept together by attack."""
    figures = list({figure: None for row in rows for figure in row.spreads})
    parts = [figure.part for figure in figures]
    return sorted(figures, key=lambda figure: parts.index(figure.part))


def _part(figure: Figure) -> str:
    return "Container" if figure.part == CONTAINER else f"Secret, {figure.part}"


def _body(rows: Sequence[Row], escaped: Callable[[str], str], plus_minus: str) -> list[list[str]]:
    figures, lines = _figures(rows), []
    for row in rows:
        done, failed = len(row.results), len(row.failures)
        cells = (row.spreads[x].texts(x.metric) if x in row.spreads else [] for x in figures)
        seeds = f"{done} of {done + failed}" if failed else str(done)
        lines.append([*map(escaped, row.values.values()), seeds, *map(plus_minus.join, cells)])
    return lines
