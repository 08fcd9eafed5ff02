"""Making marked copies of a video: one pass writes several, and each is then read back."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import av

from stego.containers import PROTECTION_WORDING, Metadata, protection_of
from stego.errors import InputError, Remark, StegoError, naming
from stego.formats.video import Effort, MarksVideo
from stego.hiding import Hiding
from stego.images.metadata.remarks import left_out_advice
from stego.images.properties import Keep
from stego.remedies import Advice
from stego.secrets import Mark
from stego.system.files import digest_of, identity, publish, staged
from stego.system.threads import WITHOUT_BLAS_THREADS, in_threads
from stego.video.encoding import CopyFile, Encoding, FrameConverter
from stego.video.luma import LumaScaler, Painter, luma_plane
from stego.video.metadata import TagFilter
from stego.video.source import Video
from stego.videos.reading import Viewing, progress_bar, read, reader_for, video_scheme

# An encoder holds some fifty frames. One pass runs as many encoders as have this many pixels a
# frame between them, which takes about 1.5 GB: four at 1080p.
_PIXELS_AT_ONCE = 2**23
_COPIES_AT_ONCE = 2, 16
_REPORTED_GAP_SECONDS = 5


class Draft(NamedTuple):
    """A copy that is written, but has neither been read back nor been given its name."""

    mark: Mark
    target: Path
    path: Path
    """Where it lies for now."""


@dataclass(frozen=True)
class MarkedVideo:
    """A copy whose mark has been read back. Its `str` is the summary that the user sees."""

    draft: Draft
    model: str
    summary: str
    caveats: list[str]
    """Where its mark could not be read."""
    remarks: list[Remark]

    @property
    def sha256(self) -> str:
        return digest_of(self.draft.path) or ""

    def save(self, target: Path, *, replace: bool) -> None:
        publish(self.draft.path, target, replace=replace)

    def __str__(self) -> str:
        return self.summary


class VideoMaker:
    """Makes the copies of one video. `name` is any copy's path, whose suffix picks the format."""

    def __init__(
        self,
        hiding: Hiding,
        video: Video,
        name: Path,
        crf: int | None,
        metadata: Metadata,
        shows_progress: bool = False,
    ) -> None:
        self._scheme = video_scheme(hiding.schemes)
        self._hiding, self._video, self._shows_progress = hiding, video, shows_progress
        video.check_whole()
        if identity(name) == identity(video.path):
            raise InputError(
                f"{name} is not replaced, since its copy is compressed anew, and any further copy "
                "needs the original; give the copy another name"
            )
        self.encoding = Encoding.for_copies(video, name, crf)
        self._keep = metadata.kept(is_mark=True, is_in_place=False)
        self._remarks: list[Remark] = []
        fewest, most = _COPIES_AT_ONCE
        self.copies_at_once = min(most, max(fewest, _PIXELS_AT_ONCE // math.prod(video.size)))

    @contextmanager
    def drafts(self, orders: Sequence[tuple[Mark, Path]]) -> Iterator[list[Draft]]:
        """Decodes and analyses the video once, for each mark and its copy's path.

        The drafts that the block has not saved are then removed.
        """
        with ExitStack() as staging:
            drafts = [Draft(*order, staging.enter_context(staged(order[1]))) for order in orders]
            with ExitStack() as writing:
                files = []
                for draft in drafts:
                    files.append(CopyFile(draft.path, draft.target, self.encoding))
                    writing.callback(files[-1].abandon)
                self._write(files, [draft.mark for draft in drafts])
            yield drafts

    def verified(self, draft: Draft) -> MarkedVideo:
        """Reads a draft as a receiver would, and raises an error unless its mark comes back."""
        key, copy = self._hiding.key, Video(draft.path)
        reader = reader_for(self._scheme, copy, key, (), Effort.IN_PLACE)
        found = read(copy, reader, "Reading back" if self._shows_progress else None)
        if copy.fault or set(found) != {draft.mark}:
            raise StegoError(
                f"{self._video.path}: the mark cannot be read back from {self.encoding}; "
                "choose a lower CRF, or a higher strength"
            )
        caveats = [
            f"the mark cannot be read from {start:.0f} s to {end:.0f} s"
            for start, end in _gaps_between(found, copy.duration)
        ]
        protection = PROTECTION_WORDING[protection_of(self._scheme, key)]
        return MarkedVideo(
            draft,
            self._scheme.name,
            f"{copy.duration:.1f} s of {self.encoding}, mark exact; {protection}",
            caveats,
            [*self._remarks, *(Remark(str(draft.target), each) for each in caveats)],
        )

    @WITHOUT_BLAS_THREADS
    def _write(self, files: list[CopyFile], marks: list[Mark]) -> None:
        video, key = self._video, self._hiding.key
        assert isinstance(self._scheme, MarksVideo)
        with naming(video.path):
            writer = self._scheme.video_writer(video.size, marks, self._hiding.strength, key)
        convert, scale = FrameConverter(video, self.encoding), LumaScaler(video.turn, writer.view)
        model = convert(video.first_frame)
        painters = [Painter(video.turn, model) for _ in files]
        source_reader = reader_for(self._scheme, video, key, (), Effort.GLANCE)
        source_viewing, tags = Viewing(video, source_reader), TagFilter(self._keep)

        def add(frame: av.VideoFrame) -> None:
            source_viewing.show(frame)
            if residuals := writer.residuals(scale(frame), video.time_of(frame)):
                in_threads(
                    lambda number: painters[number].load(residuals[number]), range(len(files))
                )
            luma = luma_plane(frame).copy()
            for file, painter in zip(files, painters, strict=True):
                frame.make_writable()  # The decoder, or the last encoder, may still need it.
                luma_plane(frame)[:] = painter.painted(luma)
                file.add_frame(frame)

        with (
            video.opened() as source,
            progress_bar(video, "Marking", self._shows_progress) as reach,
        ):
            for file in files:
                file.begin(video, source, model, tags)
            for item in video.contents(source):
                video.check_whole()
                if isinstance(item, av.VideoFrame):
                    reach(item)
                    add(convert(item))
                else:
                    for file in files:
                        file.add_packet(item)
        video.check_whole()
        source_viewing.end()
        if earlier := source_reader.marks(video.duration):
            # Both marks would be read from the copy, and a leak would be laid at both doors.
            raise InputError(
                f"{video.path} already holds the mark {earlier[0].value!r}, which cannot be taken "
                "off a video; mark the original instead"
            )
        for file in files:
            file.finish()
        self._remarks = [Remark(str(video.path), x) for x in self._notes(tags, files[0])]

    def _notes(self, tags: TagFilter, file: CopyFile) -> Iterator[str | Advice]:
        if tags.left_out and self._keep != Keep.NOTHING:
            yield left_out_advice(tags.left_out)
        if file.left_out:
            yield f"its copy is without {', and '.join(dict.fromkeys(file.left_out))}"


def _gaps_between(parts: list[Mark], duration: float) -> Iterator[tuple[float, float]]:
    ends = [0, *(part.sighting.end or 0 for part in parts)]
    starts = [*(part.sighting.start or 0 for part in parts), duration]
    return ((a, b) for a, b in zip(ends, starts, strict=True) if b - a >= _REPORTED_GAP_SECONDS)
