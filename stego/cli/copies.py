"""`hide --marks`: a copy of every cover for each row of a table."""

import hashlib
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from stego.cli.client_folders import ClientFolders, EarlierBatches
from stego.cli.copy_settings import Settings, differences, for_video, key_check_of, settings_of
from stego.cli.each_file import FILE_SUFFIXES, Job, Jobs, Source
from stego.cli.mark_table import Row, check_marks_name_clients, read_table
from stego.cli.metadata_options import metadata_of
from stego.cli.outputs import Outputs
from stego.cli.record import FOLDER_RECORD, Entry, Record
from stego.cli.row_failures import RowFailures
from stego.cli.video_options import video_maker
from stego.containers import Container, ContainerMaker
from stego.errors import InputError, StegoError, naming
from stego.hiding import Hiding
from stego.images.reading import ImageFile, read_image_file
from stego.model import Model
from stego.secrets import Mark
from stego.system.files import digest_of, is_inside, place_of
from stego.system.terminal import counted, remark
from stego.version import __version__
from stego.video.paths import WRITTEN_SUFFIXES

if TYPE_CHECKING:
    from stego.video.source import Video
    from stego.videos.marking import MarkedVideo


class _Copy(NamedTuple):
    row: Row
    target: Path


class Copies:
    """One run of `--marks`. `plan` looks at the whole folder before `make` writes anything."""

    def __init__(self, args: Namespace, jobs: Jobs, outputs: Outputs) -> None:
        self._args = args
        self._jobs = jobs
        self._outputs = outputs
        self._output = Path(args.output)
        self._metadata = metadata_of(args)
        if self._output.suffix.lower() in FILE_SUFFIXES and not self._output.is_dir():
            raise InputError(f"{self._output} names one file; with --marks, -o takes a folder")
        table = read_table(args.marks, args.encoding)
        check_marks_name_clients(table)
        self.first_mark = Mark(table.rows[0].mark)
        self._folders = ClientFolders(table, self._output)
        self._check_privacy()
        self._record = Record(self._output / FOLDER_RECORD)
        self._settings: Settings = {}
        self._cover_digests: dict[Path, str] = {}
        self._existing: dict[Path, Entry] = {}
        """The entry of each copy that is in the folder with the very bytes that were recorded."""
        self._written = 0
        self._kept = 0

    def read_cover(self, job: Job) -> ImageFile:
        """Reads the file once, so that the recorded digest is of the bytes that were marked."""
        try:
            content = job.source.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read {job.source}: {error.strerror}") from None
        self._cover_digests[job.source] = hashlib.sha256(content).hexdigest()
        return read_image_file(content, name=str(job.source))

    def plan(self, hiding: Hiding, model: Model) -> None:
        """Opens the folder's record, and refuses the run if a copy that is there does not fit.

        The missing copies are not made either: after a mistyped key, no one could trace them.
        """
        for row in self._folders.by_row:
            with naming(f"{self._args.marks}, row {row.number}"):
                model.scheme.check_secret(Mark(row.mark), hiding.key)
        self._outputs.open(self._record)
        entries = [*self._record.replaced, *self._record.files]
        self._settings = settings_of(self._args, hiding, model, entries)
        self._folders.check_against(self._record.files)
        recorded = {(entry.get("path"), entry["sha256"]): entry for entry in entries}
        covers = {job: digest for job in self._jobs if (digest := _digest_of_cover(job))}
        # A video is too large to be read at once, so its digest is the one that was taken here.
        self._cover_digests |= {job.source: covers[job] for job in covers if job.is_video}
        conflicts = []
        for job, cover_digest in covers.items():
            for copy in self._copies_of(job):
                self._check_target(copy)
                if not copy.target.exists():
                    continue
                entry = recorded.get(
                    (self._record.path_of(copy.target), digest_of(copy.target) or "")
                )
                if entry:
                    self._existing[copy.target] = entry
                if conflict := self._conflict(copy, cover_digest):
                    conflicts.append(f"{copy.target} already exists, and {conflict}")
        if conflicts and not self._args.force:
            more = f" ({len(conflicts):,} copies cannot be kept)" if conflicts[1:] else ""
            raise InputError(
                f"{conflicts[0]}{more}. Nothing is written: check the command, choose another "
                "folder, or pass --force to make such copies again"
            )
        self._remark_on_others(covers)

    def make(self, hiding: Hiding, file: Source, job: Job) -> None:
        """Makes one cover's copies. An error that leaves this method ends the cover."""
        cover_digest = self._cover_digests[job.source]
        failures = RowFailures()
        missing = []
        for copy in self._copies_of(job):
            if self._can_keep(copy, cover_digest):
                failures.note_success(copy.row)
            else:
                missing.append(copy)
        maker = None
        if missing and isinstance(file, ImageFile):
            name = missing[0].target
            maker = ContainerMaker(hiding, file, name, self._args.quality, self._metadata)
        try:
            for copy in self._copies_of(job):
                if self._can_keep(copy, cover_digest):
                    self._outputs.keep(self._existing[copy.target], job.source, copy.target)
                    self._kept += 1
                elif maker and not failures.rules_out(copy.row):
                    self._make_one(partial(maker.make, Mark(copy.row.mark)), copy, job, failures)
            if missing and not isinstance(file, ImageFile):
                self._make_videos(hiding, file, missing, job, failures)
        finally:
            for error in failures.errors():
                self._jobs.fail(job, error)

    def sum_up(self) -> None:
        total = counted(len(self._jobs) * len(self._folders.by_row), "file")
        kept = f"; {self._kept:,} were there already" if self._kept else ""
        remark(f"Wrote {self._written:,} of {total}{kept}")
        if self._written:
            remark(f"{self._record.path} tells who got what. Keep it, and give it to no client")

    def _make_videos(
        self, hiding: Hiding, video: "Video", copies: list[_Copy], job: Job, failures: RowFailures
    ) -> None:
        maker = video_maker(self._args, hiding, video, copies[0].target)
        waiting = (copy for copy in copies if not failures.rules_out(copy.row))
        while group := list(islice(waiting, maker.copies_at_once)):
            with maker.drafts([(Mark(copy.row.mark), copy.target) for copy in group]) as drafts:
                for copy, draft in zip(group, drafts, strict=True):
                    self._make_one(partial(maker.verified, draft), copy, job, failures)

    def _make_one(
        self,
        make: Callable[[], "Container | MarkedVideo"],
        copy: _Copy,
        job: Job,
        failures: RowFailures,
    ) -> None:
        try:
            container = make()
        except StegoError as error:
            failures.note_failure(copy.row, error)
            return
        failures.note_success(copy.row)
        self._outputs.write(
            container,
            Mark(copy.row.mark),
            job.source,
            copy.target,
            folder=self._folders.by_row[copy.row].relative_to(self._output).as_posix(),
            cover_sha256=self._cover_digests[job.source],
            settings=self._settings_for(copy),
            stego_version=__version__,
        )
        self._written += 1

    def _settings_for(self, copy: _Copy) -> Settings:
        is_video = copy.target.suffix.lower() in WRITTEN_SUFFIXES
        return for_video(self._settings, self._args.crf) if is_video else self._settings

    def _copies_of(self, job: Job) -> Iterator[_Copy]:
        for row, folder in self._folders.by_row.items():
            yield _Copy(row, folder / self._name_of(job))

    def _name_of(self, job: Job) -> Path:
        """Returns where a cover's copy lies inside each client's folder."""
        assert job.target
        return job.target.relative_to(self._output)

    def _conflict(self, copy: _Copy, cover_digest: str) -> str | None:
        """Says why the file at a copy's place is not that copy."""
        entry = self._existing.get(copy.target)
        if entry is None:
            return (
                f"{FOLDER_RECORD} does not tell what it was made from: it has been changed, or "
                "another program or an older stego wrote it"
            )
        found = differences(entry, cover_digest, copy.row.mark, self._settings_for(copy))
        return f"was made {', and '.join(found)}" if found else None

    def _can_keep(self, copy: _Copy, cover_digest: str) -> bool:
        """`--force` spares a copy that this release has made in just the same way."""
        if self._conflict(copy, cover_digest):
            return False
        is_of_this_release = self._existing[copy.target].get("stego_version") == __version__
        return is_of_this_release or not self._args.force

    def _check_target(self, copy: _Copy) -> None:
        folder = self._folders.by_row[copy.row]
        if not is_inside(copy.target, folder):
            raise InputError(f"a link takes {copy.target} out of {folder}; remove it")
        self._jobs.check_no_input(copy.target)
        self._outputs.check(copy.target, replace=True)

    def _check_privacy(self) -> None:
        """Refuses a layout in which one client would get a cover, or learn of another client."""
        batches = EarlierBatches()
        for private in filter(None, (self._args.marks, self._outputs.json_path)):
            self._folders.check_outside(private)
        for written in filter(None, (self._output, self._outputs.json_path)):
            if folder := batches.folder_around(written):
                raise InputError(
                    f"{folder} is a client's folder, and {written} would tell them of other "
                    "clients; choose a place outside it"
                )
        if place_of(self._output) in map(place_of, self._args.covers):
            raise InputError(
                f"{self._output} is searched for covers, so the next run would take the copies "
                f"for covers; choose another folder, such as {self._output / 'copies'}"
            )
        for job in self._jobs:
            if job.target is None:
                continue
            self._folders.check_outside(job.source)
            # A copy is named as its cover is below the folder that was searched.
            subfolders = job.source.parents[: len(self._name_of(job).parents) - 1]
            folder = batches.folder_around(job.source) if subfolders else None
            if folder and place_of(folder) in map(place_of, subfolders):
                raise InputError(
                    f"{job.source} is in the folder of an earlier batch's client, whose name "
                    "every client would get with it; name the covers without that folder"
                )

    def _remark_on_others(self, covers: dict[Job, str]) -> None:
        """Points out the copies in the folder that this run leaves alone, if they are at odds."""
        digests = {place_of(job.source): digest for job, digest in covers.items()}
        own = {entry["path"] for entry in self._existing.values()}
        others = [
            entry
            for entry in self._record.files
            if "path" in entry and entry["path"] not in own
            if (self._output / entry["path"]).exists()
        ]
        stale = [
            self._output / entry["path"]
            for entry in others
            if digests.get(place_of(entry["cover"])) not in (None, entry.get("cover_sha256"))
        ]
        if stale:
            more = f" and {len(stale) - 1:,} more" if stale[1:] else ""
            remark(
                f"Not part of this run, and made before the cover changed: {stale[0]}{more}. "
                "Remove what must not be sent"
            )
        if others and self._settings["key_check"] not in map(key_check_of, others):
            remark(f"The other copies in {self._output} have another key; check this run's")


def _digest_of_cover(job: Job) -> str | None:
    """Returns None for a cover that cannot be read, whose job will say so."""
    return digest_of(job.source) if job.target else None
