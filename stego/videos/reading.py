"""Showing a video to a format's reader, as often as that asks."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

import av
from tqdm import tqdm

from stego.errors import InputError, NothingFound, Remark
from stego.formats.base import Scheme
from stego.formats.video import Effort, MarksVideo, VideoReader
from stego.revealing import Revealed, Schemes, check_schemes
from stego.secrets import Mark
from stego.signal.keys import key_advice
from stego.system.threads import WITHOUT_BLAS_THREADS
from stego.video.exposure import Shutter
from stego.video.luma import LumaScaler
from stego.video.source import Video


class Viewing:
    """One pass of a reader over a video's frames."""

    def __init__(self, video: Video, reader: VideoReader) -> None:
        self._video, self._reader = video, reader
        self._scaler = LumaScaler(video.turn, reader.exposure_size)
        self.shutter = Shutter(reader.wants, reader.add)

    def show(self, frame: av.VideoFrame) -> None:
        self.shutter.add(self._video.time_of(frame), partial(self._scaler, frame))

    def end(self) -> int | None:
        """Returns the number of the last exposure that the reader wants in another pass, if any."""
        self.shutter.close()
        return self._reader.end_pass()


@contextmanager
def progress_bar(
    video: Video, title: str, is_shown: bool
) -> Iterator[Callable[[av.VideoFrame], object]]:
    """Gives a function that takes the frame which has been reached. It shows on a terminal only."""
    form = "{l_bar}{bar}| {n:.0f} of {total:.0f} s [{elapsed}<{remaining}]"
    with tqdm(
        desc=title,
        total=video.duration or None,
        bar_format=form if video.duration else "{desc}: {n:.0f} s",
        leave=False,
        disable=None if is_shown else True,
    ) as bar:
        yield lambda frame: bar.update(
            min(video.time_of(frame), video.duration or math.inf) - bar.n
        )


def video_scheme(schemes: Schemes) -> Scheme:
    """Returns the newest of the schemes that can mark a video."""
    for scheme in reversed(schemes):
        if isinstance(scheme, MarksVideo):
            return scheme
    raise InputError(
        f"{schemes[-1].name} is for photos only; a video needs mark-2, so name no model"
    )


def reader_for(
    scheme: Scheme, video: Video, key: str | None, among: tuple[str, ...], effort: Effort
) -> VideoReader:
    assert isinstance(scheme, MarksVideo)
    return scheme.video_reader(video.size, key, among, effort)


@WITHOUT_BLAS_THREADS
def read(video: Video, reader: VideoReader, title: str | None = None) -> list[Mark]:
    """Returns the reader's marks. With a `title`, each pass has a progress bar."""
    last_wanted: float | None = math.inf
    while last_wanted is not None:
        viewing = Viewing(video, reader)
        with (
            progress_bar(video, title or "", is_shown=bool(title)) as reach,
            closing(video.frames(are_all_needed=False)) as frames,
        ):
            for frame in frames:
                viewing.show(frame)
                reach(frame)
                if viewing.shutter.number > last_wanted:
                    break
        last_wanted = viewing.end()
    return reader.marks(video.duration)


def marks_of(
    schemes: Schemes,
    video: Video,
    key: str | None,
    among: tuple[str, ...] = (),
    is_thorough: bool = False,
    shows_progress: bool = False,
) -> list[Revealed]:
    """Returns an entry for each marked part. A damaged video that gives none is refused."""
    scheme = video_scheme(schemes)
    check_schemes([scheme], key, among)
    effort = Effort.EVERYWHERE if is_thorough else Effort.WHERE_UNREAD
    reader = reader_for(scheme, video, key, among, effort)
    marks = read(video, reader, "Reading" if shows_progress else None)
    if not marks:
        video.check_whole()
    return [Revealed(mark, scheme.name, video.size) for mark in marks]


def reveal_video_file(
    schemes: Schemes, video: Video, key: str | None, among: tuple[str, ...], is_thorough: bool
) -> tuple[list[Revealed], list[Remark]]:
    """Does for the command what `reveal_file` does with a photo."""
    found = marks_of(schemes, video, key, among, is_thorough, shows_progress=True)
    if not found:
        raise NothingFound(
            f"{video.path}: {key_advice(key)} Otherwise the video holds no mark, or too little is "
            f"left of it{'' if among else ': --among needs far less'}"
        )
    return found, [fault_remark(video)] if video.fault else []


def fault_remark(video: Video) -> Remark:
    return Remark(str(video.path), f"{video.fault}. The rest of it was read")
