"""Finding the row that names a table's columns.

A title may stand above that row, and Mark is also a person's name. So a cell with that word does
not prove that its row is the header, and a table that leaves doubt is refused.
"""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from stego.errors import InputError

MARK = "mark"
FOLDER = "folder"

_SEPARATORS = ",;\t"
# In a table of one column, a spreadsheet leaves the other separators unquoted.
_NO_SEPARATOR = "\x1f"
_MOST_TITLE_ROWS = 10


class Line(NamedTuple):
    number: int
    cells: list[str]

    @property
    def names(self) -> list[str]:
        return [cell.lower() for cell in self.cells]

    @property
    def width(self) -> int:
        """How many of its cells are filled."""
        return sum(map(bool, self.cells))


class Header(NamedTuple):
    number: int
    separator: str
    names: list[str]
    """In lower case."""
    spelling: str
    """How the table writes `mark`."""

    def is_repeated_by(self, cells: list[str]) -> bool:
        """Tells a further header, as joining two tables leaves one, from a client called Mark."""
        if self.separator == _NO_SEPARATOR:
            return MARK in (x.strip(' "').lower() for x in re.split(f"[{_SEPARATORS}]", cells[0]))
        names = {cell.lower() for cell in cells if cell}
        if MARK not in names:
            return False
        column = self.names.index(MARK)
        has_other_name = any(name in names for name in (*self.names, FOLDER) if name != MARK)
        return has_other_name or cells[column : column + 1] == [self.spelling]


def lines_of(text: str, separator: str, *, is_strict: bool = False) -> Iterator[Line]:
    """Yields the rows that are not empty, without the spaces that no one sees around a cell."""
    file = io.StringIO(text, newline="")
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=is_strict)
    for number, row in enumerate(reader, 1):
        # Where two files were joined, the second one's byte order mark starts a cell.
        cells = [cell.removeprefix("\ufeff").strip() for cell in row]
        if any(cells):
            yield Line(number, cells)


def find_header(path: Path, text: str) -> Header:
    """Returns the first row with a cell that says `mark`, unless that may be no header."""
    tops = {x: list(islice(lines_of(text, x), _MOST_TITLE_ROWS + 3)) for x in _SEPARATORS}
    candidates = [
        (line, separator)
        for separator, top in tops.items()
        for line in top[: _MOST_TITLE_ROWS + 1]
        if MARK in line.names
    ]
    if not candidates:
        raise InputError(f"{path} has no column named mark; put that name in its first row")
    line, separator = min(candidates, key=lambda each: (each[0].number, -len(each[0].cells)))
    if line.names.count(MARK) > 1 or line.names.count(FOLDER) > 1:
        raise InputError(
            f"{path}, row {line.number}: it has two columns of one name; "
            "keep one mark, and one folder"
        )
    spelling = line.cells[line.names.index(MARK)]
    # No title and no client has both words.
    if FOLDER not in line.names:
        separators = [separator] if len(line.cells) > 1 else _SEPARATORS
        doubts = (x for each in separators for x in _doubts(line, spelling, tops[each]))
        if doubt := next(doubts, None):
            raise InputError(
                f"{path} has no clear column named mark: row {line.number} has {spelling!r}, but "
                f"{doubt}. Name the columns in the first row, and one of them mark, in lower case"
            )
    return Header(
        line.number, separator if len(line.cells) > 1 else _NO_SEPARATOR, line.names, spelling
    )


def _doubts(line: Line, spelling: str, top: list[Line]) -> Iterator[str]:
    """Yields the reasons to think that `line`, one of the table's `top` rows, is no header."""
    above = [each for each in top if each.number < line.number]
    below = [each for each in top if each.number > line.number]
    has_gap_above = bool(above) and above[-1].number < line.number - 1
    has_gap_below = bool(below) and below[0].number > line.number + 1
    is_set_apart = spelling == MARK and has_gap_above and not has_gap_below
    for each in above:
        if each.width >= line.width and not is_set_apart:
            yield f"row {each.number} above it is as wide, so this may be a client"
    # A name in a title or in a client's row has a capital.
    if spelling == MARK or not below:
        return
    for each in below:
        if MARK in each.cells or FOLDER in each.names:
            yield f"row {each.number} names columns too, so this may be a title"
    first = below[0]
    is_double_spaced = len(below) < 2 or below[1].number > first.number + 1
    if first.width > line.width:
        yield f"row {first.number} below it is wider, so this may be a title"
    if has_gap_below and not is_double_spaced:
        yield "an empty row follows, so this may be a title"
    for cell, beneath in zip(line.cells, first.cells, strict=False):
        if cell.endswith(":"):
            yield f"also {cell!r}, so this may be a title"
        if re.search(r"[\d@]", cell) and _shape(cell) == _shape(beneath):
            yield f"also {cell!r}, so this may be a client"


def _shape(cell: str) -> str:
    """Is the same for values of one kind, such as `NG-0042` and `HP-7`."""
    return "@" if "@" in cell else re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", cell))
