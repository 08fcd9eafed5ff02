"""The folder of each row of `--marks`. A client gets it whole, so it holds nothing of another's."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from stego.cli.mark_table import Row, Table
from stego.cli.record import FOLDER_RECORD, Entry, read_record
from stego.cli.table_header import FOLDER, MARK
from stego.errors import InputError, naming
from stego.system.files import check_writable_folder, is_inside, place_of, safe_name


class ClientFolders:
    """Names the rows' folders in `output`, and refuses any two that are one or that nest."""

    def __init__(self, table: Table, output: Path) -> None:
        self._table = table
        self._output = output
        self._rows_by_place: dict[Path, Row] = {}
        self.by_row: dict[Row, Path] = {}
        for row in table.rows:
            with naming(self._cell(row)):
                folder = self.by_row[row] = _folder_of(row, output)
                first = self._rows_by_place.setdefault(_place(folder), row)
                if first is not row:
                    raise InputError(
                        f"row {first.number} has the same folder; "
                        "give each its own, in a column named folder"
                    )
        for place, row in self._rows_by_place.items():
            if outer := self._row_around(place):
                raise InputError(
                    f"{self._cell(row)}: {self.by_row[row]} is inside the folder of row "
                    f"{outer.number}, whose client would get these copies too; give it another"
                )

    def check_outside(self, private: Path) -> None:
        """Refuses a table, a record or a cover that a client would get with their folder."""
        if row := self._row_around(_place(private)):
            raise InputError(
                f"{private} is inside {self.by_row[row]}, so the client of row {row.number} "
                "would get it; keep it in another folder"
            )

    def check_against(self, earlier: Iterable[Entry]) -> None:
        """Refuses a folder that nests with one which an earlier table filled."""
        places = {_place(folder): folder for folder in _folders_in(self._output, earlier)}
        for place, folder in places.items():
            if row := self._row_around(place):
                raise InputError(
                    f"{self._cell(row)}: {self.by_row[row]} holds {folder}, which has the copies "
                    "of an earlier table; give the row another folder"
                )
        for place, row in self._rows_by_place.items():
            if outer := next((places[x] for x in place.parents if x in places), None):
                raise InputError(
                    f"{self._cell(row)}: {self.by_row[row]} is inside {outer}, which has the "
                    "copies of an earlier table; give the row another folder"
                )

    def _row_around(self, place: Path) -> Row | None:
        rows = self._rows_by_place
        return next((rows[parent] for parent in place.parents if parent in rows), None)

    def _cell(self, row: Row) -> str:
        return self._table.cell(row.number, FOLDER if row.folder else MARK)


class EarlierBatches:
    """Finds the clients' folders of any batch, by the records in the folders above them."""

    def __init__(self) -> None:
        self._folders: dict[Path, set[Path]] = {}

    def folder_around(self, path: Path) -> Path | None:
        """Returns the client's folder that `path` is, or is inside of."""
        real = Path(os.path.realpath(path))
        for output in real.parents:
            if output not in self._folders:
                record = read_record(output / FOLDER_RECORD) or {}
                self._folders[output] = _folders_in(output, record.get("files", []))
            for folder in (real, *real.parents):
                if folder in self._folders[output]:
                    return folder
        return None


def _folders_in(output: Path, entries: Iterable[Entry]) -> set[Path]:
    """Returns the clients' folders that still have a copy."""
    located = (entry for entry in entries if "folder" in entry and "path" in entry)
    return {output / entry["folder"] for entry in located if (output / entry["path"]).exists()}


def _place(path: Path) -> Path:
    return Path(place_of(path))


def _folder_of(row: Row, output: Path) -> Path:
    parts = re.split(r"[/\\]", row.folder.rstrip("/\\"))
    if not row.folder:
        parts = [safe_name(re.sub(r"[/\\:]", "_", row.mark)) or "_"]
    # Windows drops a last full stop, as in "Acme Ltd.", so that is done everywhere.
    elif any(safe_name(part) != (part.rstrip(". ") or None) for part in parts):
        raise InputError(f"{row.folder!r} is no plain name for a folder inside {output}")
    if parts[0].casefold().startswith(FOLDER_RECORD):
        raise InputError(f"{FOLDER_RECORD} is the name of the record; give the row another folder")
    folder = output.joinpath(*map(safe_name, parts))
    try:
        os.fsencode(folder)
    except UnicodeEncodeError:
        raise InputError(f"this locale cannot name the folder {folder}; set PYTHONUTF8=1") from None
    if not is_inside(folder, output) or is_inside(output, folder):
        raise InputError(f"{folder} is a link that leads out of {output}; remove it")
    check_writable_folder(folder)
    if record := next(folder.rglob(FOLDER_RECORD), None):
        raise InputError(
            f"{record.parent} has the copies of other clients; give the row another folder"
        )
    return folder
