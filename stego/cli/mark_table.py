"""A table of marks, as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from stego.errors import InputError, naming
from stego.formats.mark_text import checked_mark
from stego.system.files import check_writable_folder, is_inside, place_of, safe_name
from stego.system.text_files import decoded, read_bytes

MAX_BYTES, MAX_ROWS = 2**26, 200_000

_SEPARATORS = ",;\t"
# In a table of one column, a spreadsheet leaves the other separators unquoted.
_NO_SEPARATOR = "\x1f"
_MOST_TITLE_ROWS = 10


class Row(NamedTuple):
    number: int
    """As the spreadsheet counts them."""
    mark: str
    folder: str


def read_table(path: Path) -> list[Row]:
    text, encoding = decoded(read_bytes(path, MAX_BYTES))
    if "\0" in text or (text and encoding is None):
        raise InputError(f"{path} is not a table of text; save it as CSV, in UTF-8")
    try:
        rows = list(_rows(path, re.sub(r"\A\"?sep=.\"?\r?\n", "", text)))
    except csv.Error as error:
        raise InputError(f"{path} is no sound CSV: {error}; check its quotes") from None
    if not rows:
        raise InputError(f"{path} has no marks; give each a row, below the one that says mark")
    return rows


def _rows(path: Path, text: str) -> Iterator[Row]:
    heads = (
        (number, separator, [cell.lower() for cell in cells])
        for separator in _SEPARATORS
        for number, cells in islice(_cells(text, separator, False), _MOST_TITLE_ROWS + 1)
    )
    if not (head := min((x for x in heads if "mark" in x[2]), key=itemgetter(0), default=None)):
        raise InputError(f"{path} has no column named mark; put that name in its first row")
    first, separator, columns = head
    if max(map(columns.count, ("mark", "folder"))) > 1:
        raise InputError(f"{path} has two columns of one name; keep one mark, and one folder")
    records = _cells(text, separator if len(columns) > 1 else _NO_SEPARATOR, True)
    for count, (number, cells) in enumerate(x for x in records if x[0] > first):
        if count >= MAX_ROWS:
            raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} rows")
        named = dict(zip(columns, cells, strict=False))
        with naming(f"{path}, row {number}"):
            if any(cells[len(columns) :]):
                raise InputError(
                    f"it has more cells than there are columns; quote its {separator!r}"
                )
            checked_mark(named.get("mark", ""))
        yield Row(number, named["mark"], named.get("folder", ""))


def _cells(text: str, separator: str, is_strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Leaves out empty rows, and the spaces that no one sees around a cell."""
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=is_strict)
    rows = ((number, [cell.strip() for cell in row]) for number, row in enumerate(reader, 1))
    return (row for row in rows if any(row[1]))


def folders_of(path: Path, rows: Sequence[Row], output: Path) -> list[Path]:
    """Returns each row's own folder in `output`. No two may share one, or a mark."""
    folders, firsts = [], dict[tuple[str, str], Row]()
    for row in rows:
        with naming(f"{path}, row {row.number}"):
            folders.append(folder := _folder_of(row, output))
            for what, value in (("mark", row.mark), ("folder", place_of(folder))):
                if (first := firsts.setdefault((what, value), row)) is not row:
                    way = "in a column named folder" if what == "folder" else "to tell them apart"
                    raise InputError(
                        f"row {first.number} has the same {what}; give each its own, {way}"
                    )
    return folders


def _folder_of(row: Row, output: Path) -> Path:
    parts = re.split(r"[/\\]", row.folder.rstrip("/\\"))
    if not row.folder:
        parts = [safe_name(re.sub(r"[/\\:]", "_", row.mark)) or "_"]
    # Windows drops a last full stop, as in "Acme Ltd.", so that is done everywhere.
    elif any(safe_name(part) != (part.rstrip(". ") or None) for part in parts):
        raise InputError(f"{row.folder!r} is no plain name for a folder inside {output}")
    folder = output.joinpath(*map(safe_name, parts))
    if not is_inside(folder, output):
        raise InputError(f"{folder} is a link that leads out of {output}; remove it")
    check_writable_folder(folder)
    return folder
