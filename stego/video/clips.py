"""Cutting, editing and re-encoding a video's picture, as whoever passes it on might."""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import av
from av.video.frame import PictureType
from av.video.reformatter import ColorRange, Colorspace
from PIL import Image

from stego.images.turns import UPRIGHT
from stego.video.codecs import EXACT_RGB, Codec
from stego.video.source import Video

_TIME_BASE = Fraction(1, 90_000)


class Clip(NamedTuple):
    """Frames that can be gone through once, each with its time in seconds from the first."""

    frames: Iterable[tuple[float, av.VideoFrame]]
    rate: Fraction

    @classmethod
    def of(cls, video: Video, start: float = 0, end: float = float("inf")) -> "Clip":
        """Returns a part of a video as it is stored."""

        def frames() -> Iterator[tuple[float, av.VideoFrame]]:
            first = None
            for frame in video.frames():
                if (time := video.time_of(frame)) >= end:
                    return
                if time >= start:
                    first = time if first is None else first
                    yield time - first, frame

        return cls(frames(), video.rate)

    def as_shown(self, video: Video) -> "Clip":
        """Turns the frames of that video upright, and makes their pixels square."""
        if video.turn == UPRIGHT and video.pixel_aspect == 1:
            return self
        return self.edited(lambda image: video.turn.of_image(image).resize(video.size))

    def edited(self, edit: Callable[[Image.Image], Image.Image]) -> "Clip":
        """Applies an edit to each frame in RGB, and then drops an odd last row or column."""

        def of_frame(frame: av.VideoFrame) -> av.VideoFrame:
            image = edit(frame.to_image(interpolation=EXACT_RGB))
            width, height = (max(2, side - side % 2) for side in image.size)
            even = image.crop((0, 0, width, height))
            return av.VideoFrame.from_image(even).reformat(
                format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG
            )

        return self._replace(frames=((time, of_frame(frame)) for time, frame in self.frames))

    def at_rate(self, rate: Fraction) -> "Clip":
        """Drops or repeats frames, so that they come at a constant rate."""

        def frames() -> Iterator[tuple[float, av.VideoFrame]]:
            count = 0
            for time, frame in self.frames:
                while count / rate < time + 1 / self.rate / 2:
                    yield float(count / rate), frame
                    count += 1

        return Clip(frames(), rate)

    def save(self, path: Path, codec: Codec, crf: int, pixel_format: str | None = None) -> None:
        """Writes an MP4 without sound. By default it has 8 bits, and 4:2:0 if its sides allow."""
        frames = iter(self.frames)
        first = _, model = next(frames)
        size = model.width, model.height
        pixel_format = pixel_format or ("yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p")
        with av.open(f"file:{path}", "w", "mp4") as file:
            stream = file.add_stream(codec.encoder, self.rate)
            assert isinstance(stream, av.VideoStream)
            codec.set_up(stream.codec_context, crf, model.reformat(format=pixel_format))
            stream.codec_context.time_base = _TIME_BASE
            pts = -1
            for time, frame in chain([first], frames):
                frame = frame.reformat(*size, pixel_format)
                pts = max(pts + 1, round(time / _TIME_BASE))
                frame.pts, frame.time_base = pts, _TIME_BASE
                frame.duration = round(1 / self.rate / _TIME_BASE)
                frame.pict_type = PictureType.NONE
                file.mux(stream.encode(frame))
            file.mux(stream.encode(None))
