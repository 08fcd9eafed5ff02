"""The rows of `--marks` whose mark one cover has refused."""

from collections import Counter
from collections.abc import Iterator

from stego.cli.mark_table import Row
from stego.errors import StegoError
from stego.formats.mark_text import checked_mark

# One mark may fail by chance in a cover that holds others of its length.
_TRIES = 3
_ROWS_NAMED = 5


class RowFailures:
    """Gathers a cover's errors so that each is said once, and tells when to stop trying.

    A longer mark is harder to hide. Once a few marks have failed, the fault is the cover's for all
    that are as long, unless it has held one of those.
    """

    def __init__(self) -> None:
        self._longest_held = 0
        self._failed_lengths = Counter[int]()
        self._last_errors: dict[int, StegoError] = {}
        self._rows: dict[tuple[type[StegoError], str], list[int]] = {}

    def note_success(self, row: Row) -> None:
        self._longest_held = max(self._longest_held, _length(row))

    def note_failure(self, row: Row, error: StegoError) -> None:
        self._failed_lengths[_length(row)] += 1
        self._last_errors[_length(row)] = error
        self._blame(row, error)

    def rules_out(self, row: Row) -> bool:
        """Returns whether trying is futile. Such a row is counted among the failures."""
        length = _length(row)
        telling = [x for x in self._failed_lengths if self._longest_held < x <= length]
        if sum(self._failed_lengths[x] for x in telling) < _TRIES:
            return False
        self._blame(row, self._last_errors[max(telling)])
        return True

    def errors(self) -> Iterator[StegoError]:
        for (kind, message), numbers in self._rows.items():
            rows = ", ".join(map(str, numbers[:_ROWS_NAMED]))
            if len(numbers) > _ROWS_NAMED:
                rows += f" and {len(numbers) - _ROWS_NAMED:,} more"
            yield kind(f"{message} (no copy for {'rows' if numbers[1:] else 'row'} {rows})")

    def _blame(self, row: Row, error: StegoError) -> None:
        self._rows.setdefault((type(error), str(error)), []).append(row.number)


def _length(row: Row) -> int:
    return len(checked_mark(row.mark)[1])
