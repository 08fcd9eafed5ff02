"""A sweep's summary as CSV, Markdown and LaTeX: a row for each combination."""

from collections.abc import Callable, Sequence
from itertools import groupby

from stego.lab.evaluation.figures import (
    CONTAINER,
    MODEL,
    NO_FIGURE,
    Figure,
    figures_in,
    interval_of,
    refusals_in,
)
from stego.lab.evaluation.spreadsheet import CsvRow, csv_file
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
        line: CsvRow = {**row.values}
        line |= {"seeds": len(row.results), "failed": len(row.failures)}
        if _has_refusals(rows):
            line["refused"] = refusals_in(row.results)
        for figure in figures:
            spread = row.spreads.get(figure) or (None, None)
            for statistic, value in zip(("mean", "std"), spread, strict=True):
                line[f"{figure.part}_{figure.metric}_{statistic}"] = value
        line |= {key: x[key] for x in row.results for key in x.keys() & {"fpr"}}
        lines.append({**line, "version": FORMAT_VERSION})
    return csv_file(list({column: None for line in lines for column in line}), lines)


def summary_markdown(rows: Sequence[Row]) -> str:
    titles = (f"{_part(figure)}: {figure.title}" for figure in _figures(rows))
    head = list(map(markdown_text, [*rows[0].values, *_count_titles(rows), *titles]))
    return markdown_table([head, *_body(rows, markdown_text, " ± ")])


def summary_latex(rows: Sequence[Row]) -> str:
    figures, keys = _figures(rows), list(rows[0].values)
    parts = [
        rf"\multicolumn{{{len(list(group))}}}{{c}}{{{latex_text(part)}}}"
        for part, group in groupby(figures, _part)
    ]
    leading = [*keys, *_count_titles(rows)]
    titles = [*leading, *(figure.title for figure in figures)]
    head = [[""] * len(leading) + parts, list(map(latex_text, titles))]
    return latex_table(head, _body(rows, latex_text, r" $\pm$ "), labels=len(keys))


def _has_refusals(rows: Sequence[Row]) -> bool:
    return any(refusals_in(row.results) for row in rows)


def _count_titles(rows: Sequence[Row]) -> list[str]:
    return ["Seeds", "Refused"] if _has_refusals(rows) else ["Seeds"]


def _figures(rows: Sequence[Row]) -> list[Figure]:
    """Models of bits and of pictures have different ones, which are kept together by attack."""
    figures = figures_in(result for row in rows for result in row.results)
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
        counts = [f"{done} of {done + failed}" if failed else str(done)]
        if _has_refusals(rows):
            images = sum(result["images"] for result in row.results)
            counts.append(f"{refusals_in(row.results)} of {images}")
        lines.append(
            [
                *map(escaped, row.values.values()),
                *counts,
                *(_cell(row, x, plus_minus) for x in figures),
            ]
        )
    return lines


def _cell(row: Row, figure: Figure, plus_minus: str) -> str:
    """With one seed there is no deviation, and a share has its interval instead."""
    if figure not in row.spreads:
        return NO_FIGURE if figure in figures_in(row.results) else ""
    if len(row.results) == 1 and (ends := interval_of(row.results[0], figure)):
        return WITH_INTERVAL.format(*figure.texts(row.spreads[figure].mean, *ends))
    return plus_minus.join(figure.texts(*row.spreads[figure]))
