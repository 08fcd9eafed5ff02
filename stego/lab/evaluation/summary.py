"""Several models' results as a paper's tables: one on their containers, and one for each figure."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from stego.lab.evaluation.figures import (
    CONTAINER,
    MODEL,
    NO_FIGURE,
    Figure,
    Results,
    Sets,
    figures_in,
    interval_of,
    refusals_in,
    values_of,
)
from stego.lab.evaluation.intervals import CONFIDENCE
from stego.lab.evaluation.spreadsheet import CsvRow, csv_file
from stego.lab.evaluation.tampering import AVERAGED, COPIED
from stego.lab.evaluation.typesetting import (
    WITH_INTERVAL,
    aligned,
    latex_column,
    latex_spanning,
    latex_table,
    latex_text,
    markdown_text,
    titled_markdown_table,
)
from stego.lab.scorers.base import Result

FORMAT_VERSION = 1

_Values = Mapping[Figure, float | None]

# With more attacks, they become the rows.
_MOST_COLUMNS = 6
_TITLES = {
    "bit_accuracy": "Bit accuracy of the payload, %",
    "tpr": "True positive rate at {fpr} false positives, %",
    "exact": "Exact payloads, %",
    "raw_bit_accuracy": "Accuracy of the raw bits, before a model's own code, %",
    "exact_texts": "Exact texts, under stego's code, %",
    "psnr": "PSNR of the secret, dB",
    "ssim": "SSIM of the secret",
}
_TAMPERED = {COPIED: "Copied", AVERAGED: "Averaged"}


class _Table(NamedTuple):
    title: str
    head: list[str]
    rows: list[tuple[str, list[list[str]]]]
    """Each has a label. A cell is a value and the ends of its interval, a value, or nothing."""

    def transposed(self) -> "_Table":
        labels, cells = zip(*self.rows, strict=True)
        rows = zip(self.head[1:], map(list, zip(*cells, strict=True)), strict=True)
        return _Table(self.title, ["After", *labels], list(rows))

    def grid(self, text: Callable[[str], str], with_interval: str) -> list[list[str]]:
        def cell(parts: Sequence[str]) -> str:
            return with_interval.format(*parts) if len(parts) > 1 else "".join(parts)

        body = ([text(label), *map(cell, cells)] for label, cells in self.rows)
        return [list(map(text, self.head)), *body]


def summary_lines(results: Results) -> list[str]:
    first, *others = _tables(results, most_columns=len(results))
    lines = aligned(first.grid(str, WITH_INTERVAL))
    for table in others:
        lines += ["", table.title, *aligned(table.grid(str, WITH_INTERVAL))]
    return lines


def summary_markdown(set_name: str, results: Results, notes: Sequence[str]) -> str:
    tables = (
        titled_markdown_table(x.title, x.grid(markdown_text, WITH_INTERVAL))
        for x in _printed_tables(set_name, results)
    )
    return "\n".join([*tables, *(f"{markdown_text(note)}\n" for note in notes)])


def summary_latex(sets: Sets) -> str:
    def tabular(table: _Table) -> str:
        head, *body = table.grid(latex_text, "${}_{{{}}}^{{{}}}$")
        title = latex_spanning(len(head), "l", table.title)
        return latex_table([[title], head], body, labels=1)

    tables = (x for name, results in sets.items() for x in _printed_tables(name, results))
    return latex_column(list(map(tabular, tables)))


def _printed_tables(set_name: str, results: Results) -> Iterator[_Table]:
    for table in (*_tables(results), *_detectability_tables(results)):
        yield table._replace(title=f"{set_name}: {table.title}") if set_name else table


def summary_csv(sets: Sets) -> bytes:
    rows = [row for name, results in sets.items() for row in _csv_rows(name, results)]
    columns = [*{column: None for row in rows for column in row}, "version"]
    return csv_file(columns, ({**row, "version": FORMAT_VERSION} for row in rows))


def _csv_rows(set_name: str, results: Results) -> Iterator[CsvRow]:
    for name, result in _with_each_psnr(results).items():
        row: CsvRow = {"model": name, "images": result["images"]}
        if set_name:
            row["set"] = set_name
        row |= {key: result[key] for key in ("refused", "fpr") if key in result}
        for figure, value in values_of(result).items():
            column = figure.metric if figure.part == MODEL else "_".join(figure)
            ends = zip(("_low", "_high"), interval_of(result, figure), strict=False)
            row |= {column: value, **{column + end: x for end, x in ends}}
        if unmarked := result.get("unmarked"):
            row |= {f"unmarked_{key}": unmarked[key] for key in ("photos", "found")}
            if "fpr" in result:
                row["unmarked_detected"] = unmarked["detected"]
        yield row | _detectability_cells(result)


def _detectability_cells(result: Result) -> CsvRow:
    row: CsvRow = {"detector": result["detector"]["name"]} if "detector" in result else {}
    for spec, figures in result.get("detectability", {}).items():
        low, high = figures["interval"] or (None, None)
        row |= {f"detectability_{key}": figures[key] for key in ("training_images", "test_images")}
        row |= {
            f"detectability_{spec}_accuracy": figures["accuracy"],
            f"detectability_{spec}_accuracy_low": low,
            f"detectability_{spec}_accuracy_high": high,
            f"detectability_{spec}_auc": figures["auc"],
        }
    return row


def _detectability_tables(results: Results) -> Iterator[_Table]:
    """Yields a table for each way of saving that a classifier was trained for."""
    head = ["Model", f"Accuracy, % ({CONFIDENCE:.0%} interval)", "AUC", "Trained on", "Tested on"]
    first = next(iter(results.values()))
    for spec in first.get("detectability", ()):
        rows = []
        for name, result in results.items():
            figures = result["detectability"][spec]
            accuracy = auc = [NO_FIGURE]
            if figures["accuracy"] is not None:
                accuracy = [f"{100 * x:.1f}" for x in (figures["accuracy"], *figures["interval"])]
                auc = [f"{figures['auc']:.3f}"]
            counts = [[str(figures[key])] for key in ("training_images", "test_images")]
            rows.append((name, [accuracy, auc, *counts]))
        title = f"Detectability after {spec}, by {first['detector']['name']}"
        yield _Table(f"{title}, where chance is 50% and 0.5", head, rows)


def _with_each_psnr(results: Results) -> Results:
    rows = {}
    for name, result in results.items():
        common = {key: result[key] for key in ("metrics", "payload_bits") if key in result}
        rows[name] = result
        rows |= {f"{name} at {x['psnr']:g} dB": x | common for x in result.get("by_psnr", ())}
    return rows


def _tables(results: Results, most_columns: int = _MOST_COLUMNS) -> Iterator[_Table]:
    results = _with_each_psnr(results)
    values = {name: values_of(result) for name, result in results.items()}

    def table(title: str, columns: Mapping[Figure, str], names: Sequence[str]) -> _Table:
        rows = [(x, [_cell(results[x], values[x], each) for each in columns]) for x in names]
        return _Table(title, ["Model", *columns.values()], rows)

    overview = table("Containers", _overview(figures_in(results.values())), list(results))
    if refusals_in(results.values()):
        overview.head.append("Refused")
        for name, cells in overview.rows:
            cells.append([f"{refusals_in([results[name]])} of {results[name]['images']}"])
    yield overview
    first = next(iter(results.values()))
    fpr = next((f"{100 * x['fpr']:.3g}%" for x in results.values() if "fpr" in x), "")
    for metric in (*_TITLES, *first.get("metrics", ())):
        columns = {Figure(spec, metric): spec for spec in first["attacks"]}
        names = [name for name, own in values.items() if _is_shown(own, list(columns))]
        if names:
            title = _TITLES.get(metric, f"{metric} of the secret").replace("{fpr}", fpr)
            title = title.replace(", %", f", % ({CONFIDENCE:.0%} interval)")
            made = table(title, columns, names)
            yield made.transposed() if len(columns) > max(most_columns, len(names)) else made


def _overview(figures: Sequence[Figure]) -> dict[Figure, str]:
    of_model = [x for x in figures if x.part == MODEL]
    of_container = [x for x in figures if x.part == CONTAINER]
    columns = {x: x.title for x in (*of_model[:1], *of_container, *of_model[1:])}
    columns |= {x: x.title.capitalize() for x in of_model}
    tampered = (x for x in figures if x.part in _TAMPERED and x.metric in ("tpr", "psnr"))
    return columns | {x: f"{_TAMPERED[x.part]}: {x.title}" for x in tampered}


def _is_shown(values: _Values, figures: Sequence[Figure]) -> bool:
    """Under a model's own code, its exact texts are its exact payloads."""
    if not (figures := [each for each in figures if each in values]):
        return False
    exact = (values[x] == values[x._replace(metric="exact")] for x in figures)
    return figures[0].metric != "exact_texts" or not all(exact)


def _cell(result: Result, values: _Values, figure: Figure) -> list[str]:
    if figure not in values:
        return []
    if values[figure] is None:
        return [NO_FIGURE]
    return figure.texts(values[figure], *interval_of(result, figure))
