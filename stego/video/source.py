"""Opening a video file, and decoding its frames in order."""

import math
import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition, Stream

from stego.errors import InputError
from stego.images.geometry import Size
from stego.images.turns import UPRIGHT, Turn
from stego.system.sharing import thread_count
from stego.video.paths import PLAYLIST_SUFFIXES

MAX_PIXELS = 8192 * 4352
"""Of one frame. That is 8K."""

# FFmpeg gets the open file and no protocol, and only formats that hold their own pictures. So
# neither a name nor a playlist, whatever it is called, can make it open anything else.
_ONLY_THIS_FILE = {
    "protocol_whitelist": "none",
    "format_whitelist": "mov,matroska,avi,asf,flv,ogg,mxf,mpegts,mpeg,mpegvideo,h264,hevc",
    "max_pixels": str(MAX_PIXELS),
}
_CUT_SHORT = "it is cut short; copy or download it again"
_DURATION_TOLERANCE = 0.3
"""A whole file's packets end within so many seconds of the duration that it declares."""
_USUAL_RATE = Fraction(25)
_MAX_PIXEL_ELONGATION = 4


class Video:
    """A video file, with what its first frame tells. Each pass over it opens it anew."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.fault: str | None = None
        """What is wrong with the file, as far as it has been read. The rest of it can be used."""
        with self.opened() as container:
            stream = self.picture_in(container)
            self._start = Fraction(container.start_time or 0, av.time_base)
            self.rate = _fraction(stream.guessed_rate) or _USUAL_RATE
            self.duration = (container.duration or 0) / av.time_base
            """In seconds. It is exact once all frames have been read, and may be 0 before."""
            self.pixel_aspect = _pixel_aspect(stream)
            self.field_order = stream.codec_context.field_order
            if _lacks_indexed_packets(container, path.stat().st_size):
                self.fault = _CUT_SHORT
            first = next(
                (x for x in self._decoded(container) if isinstance(x, av.VideoFrame)), None
            )
        if first is None:
            raise InputError(f"{path}: {self.fault or 'it has no picture that can be decoded'}")
        self.first_frame = first
        side_data = first.side_data.get("DISPLAYMATRIX")
        self.display_matrix = np.asarray(side_data).view(np.int32).tolist() if side_data else None
        self.turn = _turn_of(self.display_matrix) if self.display_matrix else UPRIGHT
        """What takes a stored frame to the one that is shown."""

    @property
    def stored_size(self) -> Size:
        return self.first_frame.width, self.first_frame.height

    @property
    def size(self) -> Size:
        """The size at which it is shown: upright, and with square pixels."""
        width, height = self.stored_size
        width = max(1, round(width * self.pixel_aspect))
        return (height, width) if self.turn.swaps_axes else (width, height)

    def check_whole(self) -> None:
        if self.fault:
            raise InputError(f"{self.path}: {self.fault}")

    def time_of(self, frame: av.VideoFrame) -> float:
        """Returns a frame's time in seconds, as a player shows it."""
        return max(0, (frame.time or 0) - float(self._start))

    @contextmanager
    def opened(self) -> Iterator[InputContainer]:
        path = self.path
        if not os.path.isfile(path):
            problem = "is not an ordinary file" if os.path.exists(path) else "does not exist"
            raise InputError(f"{path} {problem}; give a video that is a file on this computer")
        if path.suffix.lower() in PLAYLIST_SUFFIXES:
            raise InputError(f"{path} is a playlist, which is not followed; give the video itself")
        try:
            file = path.open("rb")
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        with file:
            try:
                container = av.open(file, "r", options=_ONLY_THIS_FILE)
            except (av.FFmpegError, OSError):
                raise InputError(
                    f"{path} is cut short, or is no video file. A playlist is not followed"
                ) from None
            with container:
                yield container

    def picture_in(self, container: InputContainer) -> av.VideoStream:
        """Returns the main video stream. Cover art is none."""
        streams = [x for x in container.streams.video if not is_cover_art(x)]
        if not streams:
            raise InputError(f"{self.path} has no picture; only a video's picture holds a mark")
        best = container.streams.best("video")
        stream = next((x for x in streams if best and x.index == best.index), streams[0])
        codec = stream.codec_context
        if codec is None:
            raise InputError(f"{self.path}: its picture has a codec that PyAV cannot decode")
        if codec.width * codec.height > MAX_PIXELS:
            raise InputError(f"{self.path}: its {codec.width}x{codec.height} is more than 8K")
        return stream

    def frames(self, are_all_needed: bool = True) -> Generator[av.VideoFrame, None, None]:
        """Yields the frames. Unless all are needed, those that no other rests on are skipped.

        An encoder spends the fewest bits on those, so they have the least of a mark.
        """
        with self.opened() as container:
            if not are_all_needed:
                self.picture_in(container).codec_context.skip_frame = "NONREF"
            yield from (x for x in self.contents(container) if isinstance(x, av.VideoFrame))

    def contents(self, container: InputContainer) -> Iterator["av.VideoFrame | av.Packet[Stream]"]:
        """Yields the picture's frames and all other streams' packets, as the file has them."""
        codec = self.picture_in(container).codec_context
        codec.thread_type, codec.thread_count = "AUTO", thread_count() + 1
        return self._decoded(container)

    def _decoded(self, container: InputContainer) -> Iterator["av.VideoFrame | av.Packet[Stream]"]:
        picture = self.picture_in(container)
        picture.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        time_base = _fraction(picture.time_base)
        clock = _Clock(time_base, self.rate)
        ends: dict[int, float] = {}
        for packet in self._packets(container):
            assert packet.stream
            if (end := _end_of(packet)) is not None:
                ends[packet.stream.index] = max(end, ends.get(packet.stream.index, end))
            if packet.stream.index != picture.index:
                if packet.size:
                    yield packet
                continue
            try:
                frames = picture.decode(packet)
            except av.FFmpegError:
                # A recording may begin with packets whose earlier frames it lacks.
                if clock.last is not None:
                    self._note_damage(clock.last * time_base)
                continue
            for frame in frames:
                frame.pts, frame.time_base = clock.tick(frame.best_effort_timestamp), time_base
                if frame.is_corrupt:
                    self._note_damage(frame.pts * time_base)
                yield frame
        missing = _declared_end(container, picture) - max(ends.values(), default=0)
        if missing > max(_DURATION_TOLERANCE, float(2 / self.rate)):
            self.fault = _CUT_SHORT
        if picture.index in ends and not clock.has_restarted:
            self.duration = ends[picture.index] - float(self._start)
        else:
            self.duration = float((clock.last or 0) * time_base + 1 / self.rate - self._start)

    def _packets(self, container: InputContainer) -> Iterator["av.Packet[Stream]"]:
        try:
            for packet in container.demux():
                if packet.is_corrupt:
                    self.fault = self.fault or "it is cut short or damaged; copy it again"
                yield packet
        except av.FFmpegError:
            self.fault = self.fault or _CUT_SHORT

    def _note_damage(self, time: Fraction) -> None:
        seconds = max(0, float(time - self._start))
        self.fault = self.fault or f"it is damaged at about {seconds:.1f} s; copy it again"


class _Clock:
    """Gives the frames times that always rise, in units of the stream's time base."""

    def __init__(self, time_base: Fraction, rate: Fraction) -> None:
        self._usual_step = max(1, round(1 / (rate * time_base)))
        self._one_second = 1 / time_base
        self._offset = 0
        self.last: int | None = None
        self.has_restarted = False
        """Whether the file's own times began anew, as in streams that were joined end to end."""

    def tick(self, stored: int | None) -> int:
        """Returns the next frame's time, for the one that the file gives it, if any."""
        if self.last is None:
            self.last = stored or 0
        elif stored is None:
            self.last += self._usual_step
        else:
            if stored + self._offset < self.last - self._one_second:
                self._offset, self.has_restarted = self.last + self._usual_step - stored, True
            # A frame that is out of order moves on by a millisecond, which any format can tell.
            least_step = math.ceil(self._one_second / 1000)
            time = stored + self._offset
            self.last = time if time > self.last else self.last + least_step
        return self.last


def _end_of(packet: "av.Packet[Stream]") -> float | None:
    """Returns the second at which a packet ends, if it tells."""
    start = packet.dts if packet.pts is None else packet.pts
    if start is None or not packet.size:
        return None
    return float((start + (packet.duration or 0)) * packet.time_base)


def is_cover_art(stream: Stream) -> bool:
    return Disposition.attached_pic in stream.disposition


def _lacks_indexed_packets(container: InputContainer, file_bytes: int) -> bool:
    last_entries = (x.index_entries[-1] for x in container.streams if len(x.index_entries))
    return any(entry.pos + entry.size > file_bytes for entry in last_entries)


def _declared_end(container: InputContainer, picture: av.VideoStream) -> float:
    """Returns the last second by the header, for the formats whose index is lost with their end."""
    if container.format.name == "avi":
        return float(picture.frames * picture.time_base)
    if container.format.name in ("matroska,webm", "flv"):
        return (container.duration or 0) / av.time_base
    return 0


def _pixel_aspect(stream: av.VideoStream) -> Fraction:
    """Returns a pixel's width over its height. A file that does not say has square ones."""
    aspect = _fraction(stream.sample_aspect_ratio)
    return aspect if 1 / _MAX_PIXEL_ELONGATION <= aspect <= _MAX_PIXEL_ELONGATION else Fraction(1)


def _fraction(ratio: av.AVRational) -> Fraction:
    """A ratio that a file leaves open becomes 0."""
    return Fraction(ratio.num, ratio.den) if ratio else Fraction(0)


def _turn_of(matrix: list[int]) -> Turn:
    """FFmpeg's display matrix takes the point (x, y) to (a x + c y, b x + d y)."""
    a, b, _, c, d, *_ = matrix
    return Turn(c < 0, b < 0, True) if abs(b) > abs(a) else Turn(d < 0, a < 0, False)
