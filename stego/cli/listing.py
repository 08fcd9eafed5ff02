"""`reveal --json`: an entry for each file."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from stego.cli.options import json_file
from stego.cli.record import check_no_record
from stego.system.files import as_json, check_apart
from stego.system.terminal import say_exactly

FORMAT_VERSION = 1

_EARLIER_LISTING = r'"files": ?\[\s*(\]|\{\s*"file")'


class Listing:
    """The entries of one run, which replace those of an earlier one."""

    def __init__(self, args: Namespace, own_files: Iterable[Path | str | None]) -> None:
        self.entries: list[dict[str, Any]] = []
        self._is_printed, self._file = args.json == "-", None
        self.path = None if args.json in (None, "-") else Path(args.json)
        if self.path:
            check_apart(self.path, own_files)
            check_no_record(self.path)
            self._file = json_file(self.path, _EARLIER_LISTING, args.force)

    def save(self) -> None:
        content = as_json({"version": FORMAT_VERSION, "files": self.entries})
        if self._file:
            check_no_record(self._file.path)  # A `hide` may have made one in the meantime.
            self._file.write(content)
        elif self._is_printed:
            say_exactly(content.decode())
