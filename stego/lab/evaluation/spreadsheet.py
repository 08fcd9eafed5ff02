"""CSV that a spreadsheet opens safely, and each image's metrics in it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from stego.lab.evaluation.scores import Score
from stego.lab.scorers.payloads import BitAccuracy
from stego.system.terminal import printable

FORMAT_VERSION = 1

CsvRow = dict[str, str | float | None]
"""The cells by their columns. None leaves a cell empty."""

_COLUMNS = (
    *("model", "cover", "secret", "label", "attack", "container_psnr", "container_ssim"),
    *("psnr", "ssim", "bit_accuracy", "exact_texts", "found", "version"),
    *("exact", "raw_bit_accuracy", "p_value", "refused"),
)
CSV_START = f".{{0,3}}{','.join(_COLUMNS[:5])},".encode()
# Where the list separator is a semicolon, a new cell can start after one.
_FORMULA_START = re.compile(r"(^|;)(?=[\s\"]*[-=+@\uff0d\uff1d\uff0b\uff20])")


def scores_csv(
    sets: Mapping[str, Mapping[str, Sequence[Score]]], metrics: Sequence[str] = ()
) -> bytes:
    """Returns a row for each test set, model, image and attack."""
    rows = [
        {"model": model, **row, **({"set": set_name} if set_name else {})}
        for set_name, of_models in sets.items()
        for model, scores in of_models.items()
        for score in scores
        for row in _rows_of(score)
    ]
    more = (column for name in metrics for column in (f"container_{name}", name))
    # A model of several secrets also has figures for each.
    columns = dict.fromkeys([*_COLUMNS, *more, *(column for row in rows for column in row)])
    return csv_file(list(columns), rows)


def _rows_of(score: Score) -> Iterator[CsvRow]:
    for spec, revealed in score.revealed.items():
        row: CsvRow = {"cover": score.cover, "attack": spec}
        if score.secret_is_photo:
            row |= {"secret": score.secret, "label": score.label}
        if score.container is not None:
            row |= {f"container_{key}": x for key, x in score.container.as_dict().items()}
        row |= {
            **revealed.as_dict(),
            "found": score.found.get(spec, ""),
            "version": FORMAT_VERSION,
            "refused": score.is_refused,
        }
        if isinstance(revealed, BitAccuracy):
            row["p_value"] = revealed.p_value
        yield row


def csv_file(columns: Sequence[str], rows: Iterable[Mapping[str, str | float | None]]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, columns)
    for row in [dict(zip(columns, columns, strict=True)), *rows]:
        writer.writerow({column: _cell(value) for column, value in row.items()})
    # Excel reads UTF-8 only after a byte order mark.
    return text.getvalue().encode("utf-8-sig")


def _cell(value: str | float | None) -> str:
    if isinstance(value, str):
        return _FORMULA_START.sub(r"\1'", printable(value))
    if isinstance(value, int):
        return f"{value:d}"
    return "" if value is None else f"{value:.6g}"
