"""The table of image-hiding papers: methods by test sets, for both pairs of pictures.

One pair is the cover and its container. The other is the secret and what is revealed of it, and
it has a table for each attack.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from stego.lab.evaluation.cost import Cost, cost_of
from stego.lab.evaluation.evaluator import DEFAULT_SIZE
from stego.lab.evaluation.figures import CONTAINER, NO_FIGURE, Figure, Sets, parts_of
from stego.lab.evaluation.spreadsheet import CsvRow, csv_file
from stego.lab.evaluation.typesetting import (
    latex_column,
    latex_spanning,
    latex_table,
    latex_text,
    markdown_text,
    titled_markdown_table,
)
from stego.lab.scorers.base import Result, scorer_named
from stego.lab.scorers.pictures import PictureScorer
from stego.model import Model

FORMAT_VERSION = 1
FILES = ("image_hiding.csv", "image_hiding.md", "image_hiding.tex")

_TITLES = {
    "psnr": "PSNR",
    "ssim": "SSIM",
    "psnr-y": "PSNR-Y",
    "ssim-y": "SSIM-Y",
    "mae": "MAE",
    "rmse": "RMSE",
    "lpips": "LPIPS",
}


class _Table(NamedTuple):
    title: str
    groups: Mapping[str, Sequence[str]]
    """The titles of the columns, under the name of their test set, which may be empty."""
    rows: Mapping[str, Sequence[str]]
    """Each method's cells."""


def image_hiding_files(sets: Sets, models: Mapping[str, Model]) -> list[tuple[str, bytes]]:
    """Returns `FILES` for those of the models that hide pictures, or nothing if none does."""
    of_first_set = next(iter(sets.values()))
    names = [name for name, result in of_first_set.items() if _hides_pictures(result)]
    if not names:
        return []
    first = of_first_set[names[0]]
    metrics = ["psnr", "ssim", *first.get("metrics", ())]
    side = first["size"] or DEFAULT_SIZE
    costs = {name: cost_of(models[name], side) for name in names}

    titles = {CONTAINER: "Cover and container"}
    for spec in first["attacks"]:
        titles[spec] = "Secret and revealed secret" + ("" if spec == "none" else f", after {spec}")
    tables = [_pair_table(title, part, sets, names, metrics) for part, title in titles.items()]
    tables.append(_cost_table(costs, side))

    rows = list(_csv_rows(sets, costs, metrics, side))
    markdown = "\n".join(map(_markdown, tables))
    latex = latex_column([_latex(table) for table in tables])
    contents = csv_file(list(rows[0]), rows), markdown.encode(), latex.encode()
    return list(zip(FILES, contents, strict=True))


def _hides_pictures(result: Result) -> bool:
    return issubclass(scorer_named(result["task"]), PictureScorer) and bool(result["attacks"])


def _pair_table(
    title: str, part: str, sets: Sets, names: Sequence[str], metrics: Sequence[str]
) -> _Table:
    def cell(result: Result, metric: str) -> str:
        value = parts_of(result)[part][metric]
        return NO_FIGURE if value is None else Figure(part, metric).texts(value)[0]

    columns = [_TITLES.get(metric, metric) for metric in metrics]
    rows = {
        name: [cell(results[name], metric) for results in sets.values() for metric in metrics]
        for name in names
    }
    return _Table(title, dict.fromkeys(sets, columns), rows)


def _cost_table(costs: Mapping[str, Cost], side: int) -> _Table:
    def cell(count: int | None, unit: float) -> str:
        return NO_FIGURE if count is None else f"{count / unit:.3f}"

    rows = {
        name: [cell(parameters, 1e6), cell(of_hnet, 1e9), cell(of_rnet, 1e9)]
        for name, (parameters, of_hnet, of_rnet) in costs.items()
    }
    columns = ["Parameters, M", "Hnet multiply-adds, G", "Rnet multiply-adds, G"]
    return _Table(f"Cost, for a cover of {side} by {side} pixels", {"": columns}, rows)


def _csv_rows(
    sets: Sets, costs: Mapping[str, Cost], metrics: Sequence[str], side: int
) -> Iterator[CsvRow]:
    for name, cost in costs.items():
        for set_name, results in sets.items():
            result = results[name]
            for spec, secret in result["attacks"].items():
                yield {
                    "model": name,
                    "set": set_name,
                    "attack": spec,
                    "images": result["images"],
                    "refused": result.get("refused", 0),
                    **{f"container_{metric}": result[CONTAINER][metric] for metric in metrics},
                    **{f"secret_{metric}": secret[metric] for metric in metrics},
                    **cost._asdict(),
                    "cost_side": side,
                    "version": FORMAT_VERSION,
                }


def _markdown(table: _Table) -> str:
    """Markdown has no cells that span columns, so each column repeats its test set's name."""
    head = [f"{group} {title}".strip() for group, own in table.groups.items() for title in own]
    grid = [["Method", *head], *([name, *cells] for name, cells in table.rows.items())]
    escaped = [list(map(markdown_text, row)) for row in grid]
    return titled_markdown_table(table.title, escaped)


def _latex(table: _Table) -> str:
    titles = ["Method", *(title for own in table.groups.values() for title in own)]
    head = [[latex_spanning(len(titles), "l", table.title)]]
    if any(table.groups):
        sets = (latex_spanning(len(own), "c", name) for name, own in table.groups.items())
        head.append(["", *sets])
    head.append(list(map(latex_text, titles)))
    body = [[latex_text(name), *cells] for name, cells in table.rows.items()]
    return latex_table(head, body, labels=1)
