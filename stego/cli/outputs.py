"""Writing the containers of one `hide`, each with its entry in the records."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from stego.cli.each_file import Jobs
from stego.cli.record import FOLDER_RECORD, FORMAT_VERSION, Entry, Record
from stego.containers import Container
from stego.errors import InputError
from stego.secrets import Mark, Secret
from stego.system.files import (
    as_json,
    check_apart,
    check_writable_file,
    place_of,
)
from stego.system.terminal import remark, say_exactly

if TYPE_CHECKING:
    from stego.videos.marking import MarkedVideo


class Outputs:
    """Writes containers and says so. It serves `--json`, and any record that is opened later."""

    def __init__(self, args: Namespace, jobs: Jobs) -> None:
        self.json_path = None if args.json in (None, "-") else Path(args.json)
        self._is_printed = args.json == "-"
        self._force = args.force
        self._other_inputs = [*args.secret, args.text_file, args.file, args.marks]
        self._records: list[Record] = []
        self._open_records = ExitStack()
        self._entries: list[Entry] = []
        self._said: set[str] = set()
        self._json = None
        if self.json_path:
            own_files = [*jobs.inputs, *jobs.targets, *self._other_inputs, args.output]
            check_apart(self.json_path, own_files)
            if Path(place_of(self.json_path)).name == FOLDER_RECORD:
                raise InputError(
                    f"{FOLDER_RECORD} is the record that --marks keeps in its folder; "
                    "give --json another name"
                )
            self._json = Record(self.json_path, force=args.force)

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Keeps the records open. All other methods are for use inside it."""
        with self._open_records:
            # Every run locks this one before a folder's, so no two can wait for each other.
            if self._json:
                self.open(self._json)
            yield
            if self._json:
                self._json.save_if_absent()
        if self._is_printed:
            say_exactly(as_json({"version": FORMAT_VERSION, "files": self._entries}).decode())

    def open(self, record: Record) -> None:
        self._open_records.enter_context(record.opened())
        self._records.append(record)

    def check(self, target: Path, *, replace: bool) -> None:
        check_apart(target, [*self._other_inputs, self.json_path])
        check_writable_file(target, replace=replace)

    def write(
        self,
        container: "Container | MarkedVideo",
        secret: Secret,
        cover: Path,
        target: Path,
        **fields: object,
    ) -> None:
        """Writes one container. `fields` are added to its entry."""
        entry: Entry = {"cover": str(cover), "file": str(target)}
        entry |= {"kind": secret.kind, "model": container.model}
        if isinstance(secret, Mark):
            entry["mark"] = secret.value
        entry |= {"sha256": container.sha256, **fields}
        with ExitStack() as stack:
            for record in self._records:
                stack.enter_context(record.adding(entry))
            container.save(target, replace=self._force)
        self._entries.append(entry)
        for line in map(str, container.remarks):
            if line not in self._said:
                self._said.add(line)
                remark(line)
        remark(f"{target}: {container}")

    def keep(self, recorded: Entry, cover: Path, target: Path) -> None:
        """Lists a container that an earlier run wrote, under the names of this run."""
        entry = {**recorded, "cover": str(cover), "file": str(target)}
        del entry["path"]
        for record in self._records:
            record.add(entry)
        self._entries.append(entry)
