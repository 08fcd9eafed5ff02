"""A sweep's summary as CSV, Markdown and LaTeX: a row for each combination."""

from collections.abc import Callable, Sequence
from itertools import groupby

from stego.lab.evaluation.figures import CONTAINER, MODEL, Figure, interval_of
from stego.lab.evaluation.spreadsheet import csv_file
from stego.lab.evaluation.typesetting import (
    WITH_INTERVAL,
    latex_table,
    latex_text,
    markdown_table,
    markdown_text,
)
from stego.lab.sweeps.running import Row

FORMAT_VERSION = 1


def summary_csv(rows: Sequence[Row]) -> bytes:
    figures, lines = _figures(rows), []
    for row in rows:
        line: dict[str, str | float] = {**row.values}
        line |= {"seeds": len(row.results), "failed": len(row.failures)}
        for figure in figures:
            spread = row.spreads.get(figure) or (None, None)
            for statistic, value in zip(("mean", "std"), spread, strict=True):
                line[f"{figure.part}_{figure.metric}_{statistic}"] = "" if value is None else value
        line |= {key: x[key] for x in row.results for key in x.keys() & {"fpr"}}
        lines.append({**line, "version": FORMAT_VERSION})
    return csv_file(list({column: None for line in lines for column in line}), lines)


def summary_markdown(rows: Sequence[Row]) -> str:
    titles = (f"{_part(figure)}: {figure.title}" for figure in _figures(rows))
    head = list(map(markdown_text, [*rows[0].values, "Seeds", *titles]))
    return markdown_table([head, *_body(rows, markdown_text, " ± ")])


def summary_latex(rows: Sequence[Row]) -> str:
    figures, keys = _figures(rows), list(rows[0].values)
    parts = [
        rf"\multicolumn{{{len(list(group))}}}{{c}}{{{latex_text(part)}}}"
        for part, group in groupby(figures, _part)
    ]
    titles = [*keys, "Seeds", *(figure.title for figure in figures)]
    head = [[""] * (len(keys) + 1) + parts, list(map(latex_text, titles))]
    return latex_table(head, _body(rows, latex_text, r" $\pm$ "), labels=len(keys))


def _figures(rows: Sequence[Row]) -> list[Figure]:
    """Models of bits and of pictures have different ones, which are kept together by attack."""
    figures = list({figure: None for row in rows for figure in row.spreads})
    parts = [figure.part for figure in figures]
    return sorted(figures, key=lambda figure: parts.index(figure.part))


def _part(figure: Figure) -> str:
    return (
        figure.part.capitalize() if figure.part in (CONTAINER, MODEL) else f"Secret, {figure.part}"
    )


def _body(rows: Sequence[Row], escaped: Callable[[str], str], plus_minus: str) -> list[list[str]]:
    figures, lines = _figures(rows), []
    for row in rows:
        done, failed = len(row.results), len(row.failures)
        seeds = f"{done} of {done + failed}" if failed else str(done)
        lines.append(
            [
                *map(escaped, row.values.values()),
                seeds,
                *(_cell(row, x, plus_minus) for x in figures),
            ]
        )
    return lines


def _cell(row: Row, figure: Figure, plus_minus: str) -> str:
    """With one seed there is no deviation, and a share has its interval instead."""
    if figure not in row.spreads:
        return ""
    if len(row.results) == 1 and (ends := interval_of(row.results[0], figure)):
        return WITH_INTERVAL.format(*figure.texts(row.spreads[figure].mean, *ends))
    return plus_minus.join(figure.texts(*row.spreads[figure]))
