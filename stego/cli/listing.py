"""`--json` of `hide` and `reveal`: an entry for each file."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from stego.cli.options import json_file
from stego.system.files import as_json, check_apart
from stego.system.terminal import say_exactly

FORMAT_VERSION = 1


class Listing:
    def __init__(
        self, args: Namespace, first_field: str, own_files: Iterable[Path | str | None]
    ) -> None:
        """It replaces an earlier listing whose entries start with `first_field`."""
        self.entries: list[dict[str, Any]] = []
        self._is_printed, self._file = args.json == "-", None
        self.path = None if args.json in (None, "-") else Path(args.json)
        if self.path:
            check_apart(self.path, own_files)
            start = rf'"files": ?\[\s*(\]|\{{\s*"{first_field}")'
            self._file = json_file(self.path, start, args.force)

    def save(self) -> None:
        content = as_json({"version": FORMAT_VERSION, "files": self.entries})
        if self._file:
            self._file.write(content)
        elif self._is_printed:
            say_exactly(content.decode())
