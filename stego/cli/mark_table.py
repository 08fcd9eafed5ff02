"""A table of marks, as a spreadsheet saves it."""

import csv
import re
import string
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from stego.cli.table_header import FOLDER, MARK, Header, find_header, lines_of
from stego.errors import InputError, naming
from stego.formats.mark_text import checked_mark
from stego.system.text_files import exact_text, read_bytes

MAX_BYTES = 2**26
MAX_ROWS = 200_000

# .xlsx, .ods and .numbers files are ZIP archives, and .xls files are OLE containers.
_WORKBOOK_STARTS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
_FORMULA_ERROR = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!)")
_ROUNDED_NUMBER = re.compile(r"\d[.,]\d+E\+\d\d")


class Row(NamedTuple):
    number: int
    """As the spreadsheet counts them."""
    mark: str
    folder: str


class Table(NamedTuple):
    path: Path
    header: Header
    rows: list[Row]

    def cell(self, row: int, column: str) -> str:
        """Names a cell for a message, as in `clients.csv, row 3, column B (mark)`."""
        return (
            f"{self.path}, row {row}, column {_letters(self.header.names.index(column))} ({column})"
        )


def read_table(path: Path, encoding: str | None = None) -> Table:
    """Reads the table of `--marks` or `--among`. `encoding` is the user's `--encoding`."""
    content = read_bytes(path, MAX_BYTES)
    if content.startswith(_WORKBOOK_STARTS):
        raise InputError(f"{path} is not a table of text; save it as CSV, in UTF-8")
    text = re.sub(r"\A\"?sep=.\"?\r?\n", "", exact_text(content, path, encoding))
    try:
        table = Table(path, find_header(path, text), [])
        table.rows.extend(_rows(table, text))
    except csv.Error as error:
        raise InputError(f"{path} is no sound CSV: {error}; check its quotes") from None
    if not table.rows:
        raise InputError(f"{path} has no marks; give each a row, below the one that says mark")
    return table


def check_marks_name_clients(table: Table) -> None:
    """Refuses marks that a reader of the table would confuse, and what a spreadsheet has spoilt.

    `--among` takes such a table, since its marks may have been sent already.
    """
    firsts: dict[str, Row] = {}
    for row in table.rows:
        with naming(table.cell(row.number, MARK)):
            if _FORMULA_ERROR.fullmatch(row.mark):
                raise InputError(f"{row.mark} is the error of a formula; mend the cell")
            if _ROUNDED_NUMBER.fullmatch(row.mark):
                raise InputError(
                    f"{row.mark} is a number that the spreadsheet has rounded; "
                    "format the column as text, and enter it again"
                )
            first = firsts.setdefault(_as_seen(row.mark), row)
            if first is not row:
                spelling = "" if first.mark == row.mark else ", in other Unicode characters"
                raise InputError(
                    f"row {first.number} has the same mark{spelling}; "
                    "give each its own, to tell them apart"
                )


def _rows(table: Table, text: str) -> Iterator[Row]:
    header = table.header
    lines = lines_of(text, header.separator, is_strict=True)
    for count, (number, cells) in enumerate(x for x in lines if x.number > header.number):
        if count >= MAX_ROWS:
            raise InputError(f"{table.path} has more than the limit of {MAX_ROWS:,} rows")
        if any(cells[len(header.names) :]):
            raise InputError(
                f"{table.path}, row {number}: it has more cells than there are columns; "
                f"quote its {header.separator!r}"
            )
        named = dict(zip(header.names, cells, strict=False))
        with naming(table.cell(number, MARK)):
            if header.is_repeated_by(cells):
                raise InputError(
                    f"this row names the columns again, as row {header.number} does; "
                    "delete the one that is not the header"
                )
            if not _as_seen(named.get(MARK, "")):
                raise InputError("the cell is empty; give it a mark, or delete the row")
            checked_mark(named[MARK])
        yield Row(number, named[MARK], named.get(FOLDER, ""))


def _as_seen(mark: str) -> str:
    """Is the same for marks that differ only in unseen characters, or in how accents are coded."""
    visible = "".join(char for char in mark if unicodedata.category(char) != "Cf")
    return unicodedata.normalize("NFC", re.sub(r"\s", " ", visible).strip())


def _letters(column: int) -> str:
    """Names a column as a spreadsheet does: A for 0, and AA for 26."""
    before, last = divmod(column, len(string.ascii_uppercase))
    return (_letters(before - 1) if before else "") + string.ascii_uppercase[last]
