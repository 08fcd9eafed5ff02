"""Running `hide` or `reveal` on one file or on many."""

import functools
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

from tqdm import tqdm

from stego.api.files import TEXT_SUFFIX
from stego.data.finding import Photo, find_photos
from stego.errors import InputError, StegoError
from stego.files import check_writable_file, check_writable_folder
from stego.images.formats import WRITTEN_BY_SUFFIX
from stego.images.reading import ImageFile
from stego.terminal import counted, remark

ModelT = TypeVar("ModelT")


class Job(NamedTuple):
    source: Path
    target: Path | None


class Jobs:
    """Each input file, with the file to write for it. For several, `output` is a folder."""

    def __init__(
        self,
        inputs: Sequence[Path],
        output: str | None,
        suffix_for: Callable[[Path], str],
        check_name: Callable[[Path], object],
        force: bool,
    ) -> None:
        self.in_folder = False
        self._failures: list[int] = []
        photos = list(self._photos_of(inputs))
        self._count = len(photos) + len(self._failures)
        if output is None:
            self._jobs = [Job(photo.path, None) for photo in photos]
            return
        target = Path(output)
        is_one = len(inputs) == 1 and [photo.path for photo in photos] == list(inputs)
        if is_one and not target.is_dir() and not output.endswith(("/", os.sep)):
            check_name(target)
            check_writable_file(target, replace=force)
            self._jobs = [Job(inputs[0], target)]
            return
        if target.suffix.lower() in (*WRITTEN_BY_SUFFIX, TEXT_SUFFIX) and not target.is_dir():
            raise InputError(f"{target} names one file; for several, -o takes a folder")
        check_writable_folder(target)
        self.in_folder = True
        self._jobs = list(_in_folder(target, photos, suffix_for))

    def __len__(self) -> int:
        return self._count

    def _photos_of(self, inputs: Sequence[Path]) -> Iterator[Photo]:
        for source in inputs:
            try:
                yield from find_photos([source])
            except InputError as error:
                if len(inputs) == 1:
                    raise
                self._fail(error)

    def run(
        self,
        read: Callable[[Job], ImageFile],
        load_model: Callable[[], ModelT],
        work: Callable[[ModelT, ImageFile, Job], None],
    ) -> int:
        """Does every job, past any bad file. Returns the worst exit status."""
        count = len(self)
        # Not until a photo has been read, so that a bad one is refused without waiting for torch.
        model = functools.cache(load_model)
        for job in tqdm(self._jobs, unit="photo", leave=False, disable=count == 1 or None):
            file = None
            with self._outliving_failure(job):
                file = read(job)
            if file is not None:
                loaded = model()
                with self._outliving_failure(job):
                    work(loaded, file, job)
        if count > 1 and self.in_folder:
            remark(f"Wrote {count - len(self._failures):,} of {counted(count, 'file')}")
        return max(self._failures, default=0)

    @contextmanager
    def _outliving_failure(self, job: Job) -> Iterator[None]:
        try:
            yield
        except StegoError as error:
            self._fail(error)
        except (MemoryError, RuntimeError) as error:
            from stego.memory import is_out_of_memory

            if not is_out_of_memory(error):
                raise
            self._fail(StegoError(f"{job.source}: not enough memory; use a smaller photo"))

    def _fail(self, error: StegoError) -> None:
        remark(f"error: {error}")
        self._failures.append(error.exit_status)


def _in_folder(
    folder: Path, photos: Sequence[Photo], suffix_for: Callable[[Path], str]
) -> Iterator[Job]:
    """Names each target, with a number where it would replace another, or another's source."""

    def identity(path: Path) -> str:
        return os.path.realpath(path).casefold()  # Many disks do not tell upper case from lower.

    sources, taken = {identity(photo.path) for photo in photos}, set()
    for photo in photos:
        target = first = (folder / photo.name).with_suffix(suffix_for(photo.path))
        for number in itertools.count(2):
            name = identity(target)
            if name not in taken and (name not in sources or name == identity(photo.path)):
                break
            target = first.with_stem(f"{first.stem}-{number}")
        taken.add(name)
        yield Job(photo.path, target)
