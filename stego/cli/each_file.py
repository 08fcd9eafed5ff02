"""Running `hide` or `reveal` on one file or on many. A video is taken only if it is named."""

import functools
import math
import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypeVar

from tqdm import tqdm

from stego.errors import InputError, StegoError, out_of_memory_as_error
from stego.images.finding import Photo, find_photos, output_filter
from stego.images.formats import WRITTEN_BY_SUFFIX
from stego.images.reading import ImageFile
from stego.system.files import (
    check_apart,
    check_writable_file,
    check_writable_folder,
    identity,
    numbered,
    place_of,
)
from stego.system.sharing import thread_count
from stego.system.terminal import counted, reader_left, remark
from stego.system.threads import Background
from stego.video.paths import VIDEO_SUFFIXES, is_video, require_pyav, videos_in

if TYPE_CHECKING:
    from stego.video.source import Video

Source: TypeAlias = "ImageFile | Video"

TEXT_SUFFIX = ".txt"
FILE_SUFFIXES = *WRITTEN_BY_SUFFIX, *VIDEO_SUFFIXES, TEXT_SUFFIX
"""An output with one of these is meant as a file, unless such a folder exists."""

ModelT = TypeVar("ModelT")
Finishing = Callable[[], None]
"""Prints or writes the result for one photo."""

# A further photo is only begun while those under way have fewer pixels, which bounds the memory.
_MAX_PIXELS_UNDER_WAY = 2**22


class Job(NamedTuple):
    source: Path
    target: Path | None = None
    error: InputError | None = None
    """Why the source names no photo."""
    is_video: bool = False


class _Begun(NamedTuple):
    job: Job
    result: Background[Finishing] | StegoError
    pixels: float


class Jobs:
    """Each input file, with the file to write for it. For several, `output` is a folder."""

    def __init__(
        self,
        inputs: Sequence[Path],
        output: str | None,
        suffix_for: Callable[[Path], str],
        check_name: Callable[[Path], object],
        force: bool,
        *,
        other_inputs: Sequence[Path | str | None] = (),
        keeps_errors: bool = False,
    ) -> None:
        """With `keeps_errors`, even a lone input that is missing becomes a job that fails."""
        self.in_folder, self._keeps_errors = False, keeps_errors
        self._failures: list[int] = []
        target = None if output is None else Path(output)
        self.videos = set(filter(is_video, inputs))
        found = list(_photos_of(inputs, self.videos, target, keeps_errors or len(inputs) > 1))
        if target is not None:
            found = _without_earlier_outputs(found, target, suffix_for)
        photos = [each for each in found if isinstance(each, Photo)]
        self.inputs = [*(x.path for x in photos), *inputs, *map(Path, filter(None, other_inputs))]
        self._identities = set(map(identity, self.inputs)) - {None}
        is_one = len(found) == 1 and [photo.path for photo in photos] in ([], list(inputs))
        if target is None:
            self.targets = []
        elif is_one and not target.is_dir() and not str(output).endswith(("/", os.sep)):
            if not self.videos:
                check_name(target)
            check_writable_file(target, replace=force)
            self.targets = [target]
        elif target.suffix.lower() in FILE_SUFFIXES and not target.is_dir():
            raise InputError(f"{target} names one file; for several, -o takes a folder")
        else:
            check_writable_folder(target)
            self.in_folder = True
            self.targets = list(_in_folder(target, photos, suffix_for, inputs))
        targets = iter(self.targets)
        self._jobs = [
            x
            if isinstance(x, Job)
            else Job(x.path, next(targets, None), None, x.path in self.videos)
            for x in found
        ]

    def __len__(self) -> int:
        return len(self._jobs)

    def __iter__(self) -> Iterator[Job]:
        return iter(self._jobs)

    def is_input(self, path: Path) -> bool:
        return identity(path) in self._identities

    def check_no_input(self, target: Path) -> None:
        if self.is_input(target):
            check_apart(target, [target])

    def run(
        self,
        read: Callable[[Job], ImageFile],
        load_model: Callable[[], ModelT],
        work: Callable[[ModelT, Source, Job], Finishing],
        on_failure: Callable[[Job, StegoError], None] = lambda job, error: None,
        gives_total: bool = True,
        is_parallel: bool = False,
    ) -> int:
        """Does every job, past any bad file. Returns the worst exit status.

        With `is_parallel`, `work` runs for several photos at once. So it prints and writes nothing,
        but returns what does. That is called for one photo at a time, in their order.
        `read` opens a photo. A video takes all cores, so nothing runs beside it.
        """
        count, self._on_failure = len(self), on_failure
        # Not until a photo has been read, so that a bad one is refused at once.
        model = functools.cache(load_model)

        def begin(job: Job) -> _Begun:
            try:
                if job.error:
                    raise job.error
                with out_of_memory_as_error(job.source):
                    file = _opened_video(job.source) if job.is_video else read(job)
            except StegoError as error:
                return _Begun(job, error, 0)
            is_early = is_parallel and count > 1 and not job.is_video
            result = Background(functools.partial(work, model(), file, job), is_early)
            pixels = math.prod(file.image.size) if isinstance(file, ImageFile) else math.inf
            return _Begun(job, result, pixels)

        with closing(
            _side_by_side(map(begin, self._jobs), thread_count() if is_parallel else 1)
        ) as begun:
            bar = tqdm(begun, total=count, unit="photo", leave=False, disable=count == 1 or None)
            for job, result, _ in bar:
                with self._outliving_failure(job):
                    if isinstance(result, StegoError):
                        raise result
                    result.result()()
                if reader_left.is_set() and not self.targets and not self._keeps_errors:
                    break
        if count > 1 and self.in_folder and gives_total:
            remark(f"Wrote {count - len(self._failures):,} of {counted(count, 'file')}")
        return max(self._failures, default=0)

    @contextmanager
    def _outliving_failure(self, job: Job) -> Iterator[None]:
        try:
            with out_of_memory_as_error(job.source):
                yield
        except StegoError as error:
            self.fail(job, error)

    def fail(self, job: Job, error: StegoError) -> None:
        """Reports an error that does not end the run."""
        remark(f"error: {error}")
        self._failures.append(error.exit_status)
        self._on_failure(job, error)


def _opened_video(path: Path) -> "Video":
    require_pyav(f"{path} is a video, which")
    from stego.video.source import Video

    return Video(path)


def _side_by_side(jobs: Iterator[_Begun], count: int) -> Generator[_Begun, None, None]:
    """Yields each job once later ones have begun, so that `count` are under way."""
    under_way = deque[_Begun]()
    try:
        for job in jobs:
            under_way.append(job)
            while under_way and (
                len(under_way) >= count
                or sum(each.pixels for each in under_way) > _MAX_PIXELS_UNDER_WAY
            ):
                yield under_way.popleft()
        while under_way:
            yield under_way.popleft()
    finally:
        for _, result, _ in under_way:
            if isinstance(result, Background):
                result.cancel()


def _photos_of(
    inputs: Sequence[Path], videos: set[Path], output: Path | None, keeps_errors: bool
) -> Iterator[Photo | Job]:
    """Yields a failed job for an input that names no photo."""
    is_output = output_filter(output, inputs)
    for source in inputs:
        if is_output(source):
            remark(f"{source} is passed over, since the output goes there")
            continue
        if source in videos:
            yield Photo(source.parent, source.name)
            continue
        if source.is_dir() and (unnamed := next(videos_in(source), None)):
            remark(f"{source} is searched for photos only; name each video, such as {unnamed}")
        try:
            yield from find_photos([source], is_output)
        except InputError as error:
            if not keeps_errors:
                raise
            yield Job(source, error=error)


def _beside(photo: Photo, suffix: str) -> Path:
    """Names an output of another format that lies beside its source: `a.gif.png`."""
    return photo.path.with_name(photo.path.name + suffix)


def _without_earlier_outputs(
    found: list[Photo | Job], folder: Path, suffix_for: Callable[[Path], str]
) -> list[Photo | Job]:
    """So that a command which writes among its inputs gives the same files when it is repeated."""
    outputs = {
        place_of(_beside(each, suffix))
        for each in found
        if isinstance(each, Photo) and place_of(folder / each.name) == place_of(each)
        if (suffix := suffix_for(each.path)).lower() != each.path.suffix.lower()
    }
    earlier = {x.path for x in found if isinstance(x, Photo) and place_of(x) in outputs}
    for path in sorted(earlier):
        remark(f"{path} is passed over, since the output goes there")
    return [each for each in found if isinstance(each, Job) or each.path not in earlier]


def _in_folder(
    folder: Path, photos: Sequence[Photo], suffix_for: Callable[[Path], str], inputs: Sequence[Path]
) -> Iterator[Path]:
    """Names each target, with a number where it would replace another, or another's source."""
    sources, taken = set(map(place_of, photos)), set()
    is_searched = any(place_of(each) == place_of(folder) for each in inputs)
    for photo in photos:
        first = (folder / photo.name).with_suffix(suffix := suffix_for(photo.path))
        is_beside = place_of(folder / photo.name) == place_of(photo) != place_of(first)
        # Under its plain name, it would pass for a photo of its own the next time.
        if is_beside and (is_searched or place_of(first) in sources):
            first = _beside(photo, suffix)
        for target in numbered(first):
            name = place_of(target)
            if name not in taken and (name not in sources or name == place_of(photo)):
                break
        taken.add(name)
        yield target
