"""Writing a copy of a video: new pictures, with all else of the source as it was."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import av
from av.container import InputContainer, OutputContainer
from av.stream import Stream
from av.video.frame import PictureType
from av.video.reformatter import ColorRange, Colorspace, ColorTrc, VideoReformatter

from stego.errors import InputError, StegoError
from stego.video.codecs import H264, H265, VP9, Codec
from stego.video.luma import has_full_range
from stego.video.metadata import TagFilter
from stego.video.paths import WRITTEN_SUFFIXES
from stego.video.source import Video, is_cover_art

_MAX_BITS = 10
_HDR_CURVES = ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67
_PROGRESSIVE = 0, 1
"""FFmpeg's field orders `unknown` and `progressive`."""


@dataclass(frozen=True)
class Encoding:
    """How the copies of one video are written."""

    file_format: str
    codec: Codec
    crf: int
    pixel_format: str

    @classmethod
    def for_copies(cls, video: Video, name: Path, crf: int | None) -> "Encoding":
        """Chooses by the suffix of a copy's name, and refuses a picture that cannot be kept."""
        file_format = WRITTEN_SUFFIXES.get(name.suffix.lower())
        if file_format is None:
            raise InputError(
                f"{name}: a video is written as {', '.join(WRITTEN_SUFFIXES)}; end its name so"
            )
        frame = video.first_frame
        bits = max(component.bits for component in frame.format.components)
        if frame.color_trc in _HDR_CURVES or frame.side_data.get("DOVI_METADATA"):
            raise InputError(f"{video.path} is HDR, which cannot be marked; export it as SDR first")
        if bits > _MAX_BITS:
            raise InputError(
                f"{video.path} has {bits} bits a sample, and at most {_MAX_BITS} can be kept; "
                "export it with 8 or 10 first"
            )
        if any(component.is_alpha for component in frame.format.components):
            raise InputError(
                f"{video.path} has transparency, which cannot be kept; export it without first"
            )
        # Few players take H.264 with 10 bits.
        codec = VP9 if file_format == "webm" else H265 if bits > 8 else H264
        pixel_format = f"yuv{_subsampling_of(frame)}p{'10le' if bits > 8 else ''}"
        return cls(file_format, codec, codec.checked_crf(crf), pixel_format)

    def __str__(self) -> str:
        return f"{self.codec.title} at CRF {self.crf}"


def _subsampling_of(frame: av.VideoFrame) -> str:
    """Halves chroma only where the source does, and where the encoder can: along even sides."""
    form = frame.format
    is_grey = form.name.startswith("gray")
    halves_width = (is_grey or form.chroma_width(4) < 4) and frame.width % 2 == 0
    halves_height = (is_grey or form.chroma_height(4) < 4) and frame.height % 2 == 0
    return "444" if not halves_width else "420" if halves_height else "422"


class FrameConverter:
    """Brings frames to the copy's size and pixel format. Most have those already."""

    def __init__(self, video: Video, encoding: Encoding) -> None:
        self._size, self._format = video.stored_size, encoding.pixel_format
        self._reformatter = VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        is_rgb = frame.format.is_rgb or frame.format.has_palette
        is_full = has_full_range(frame) and not is_rgb
        converted = self._reformatter.reformat(
            frame,
            *self._size,
            format=self._format,
            interpolation="BICUBIC",
            dst_colorspace=Colorspace.ITU709 if is_rgb else None,
            dst_color_range=ColorRange.JPEG if is_full else ColorRange.MPEG if is_rgb else None,
        )
        # An encoder would otherwise copy the source's choice of key frames.
        converted.pict_type = PictureType.NONE
        return converted


class CopyFile:
    """One copy, while it is written. Its file is only whole after `finish`."""

    def __init__(self, path: Path, name: Path, encoding: Encoding) -> None:
        """`path` is written, and messages call it `name`."""
        self._name, self._encoding = name, encoding
        self._streams: dict[int, Stream] = {}
        self.left_out: list[str] = []
        """The source's streams that the copy lacks."""
        options = {}
        if encoding.file_format in ("mp4", "mov"):
            # A player on the web can then begin before the whole file has come.
            options["movflags"] = "+faststart"
        with self._reporting():
            self._file: OutputContainer = av.open(
                f"file:{path}", "w", encoding.file_format, container_options=options
            )

    def begin(
        self, video: Video, source: InputContainer, model: av.VideoFrame, tags: TagFilter
    ) -> None:
        """Sets up each stream as `source` has it. `model` is a frame as they will all be."""
        picture = video.picture_in(source)
        for stream in source.streams:
            own: Stream | None
            if stream.index == picture.index:
                own = self._picture = self._add_picture(video, picture, model)
            elif not (own := self._add_copied(video, stream)):
                continue
            own.disposition = stream.disposition
            own.metadata.update(tags.of_stream(stream.metadata))
        self._file.metadata.update(tags.of_file(source.metadata))
        if tags.needs_free_keys(source.metadata) and "movflags" in self._file.container_options:
            self._file.container_options["movflags"] += "+use_metadata_tags"
        chapters = source.chapters()
        for chapter in chapters:
            chapter["metadata"] = tags.of_stream(chapter.get("metadata", {}))
        self._file.set_chapters(chapters)
        with self._reporting():
            self._file.start_encoding()

    def add_frame(self, frame: av.VideoFrame) -> None:
        with self._reporting():
            self._file.mux(self._picture.encode(frame))

    def add_packet(self, packet: "av.Packet[Stream]") -> None:
        """Copies a packet of sound or subtitles, and leaves it as it was for the next copy."""
        stream, time_base = packet.stream, packet.time_base
        if stream and stream.index in self._streams:
            times = packet.pts, packet.dts, packet.duration
            packet.stream = self._streams[stream.index]
            with self._reporting():
                self._file.mux(packet)
            packet.stream, packet.time_base = stream, time_base
            packet.pts, packet.dts, packet.duration = times

    def finish(self) -> None:
        with self._reporting():
            self._file.mux(self._picture.encode(None))
            self._file.close()
        del self._picture, self._streams  # The encoder's memory is not needed for reading back.

    def abandon(self) -> None:
        with suppress(av.FFmpegError, OSError):
            self._file.close()

    def _add_picture(
        self, video: Video, source: av.VideoStream, model: av.VideoFrame
    ) -> av.VideoStream:
        encoding = self._encoding
        stream = self._file.add_stream(encoding.codec.encoder, video.rate)
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        encoding.codec.set_up(codec, encoding.crf, model)
        stream.time_base = codec.time_base = source.time_base
        if source.sample_aspect_ratio:
            codec.sample_aspect_ratio = video.pixel_aspect
        if video.display_matrix:
            stream.set_display_matrix(video.display_matrix)
        if video.field_order not in _PROGRESSIVE and encoding.codec is H264:
            codec.field_order = video.field_order
            codec.options["flags"] = "+ildct+ilme"
        if encoding.codec is H265 and encoding.file_format != "matroska":
            codec.codec_tag = "hvc1"  # Apple's players take no other.
        return stream

    def _add_copied(self, video: Video, stream: Stream) -> Stream | None:
        """A further picture would be one without a mark, and data streams often hold a location."""
        is_font = stream.type == "attachment" and "font" in stream.metadata.get("mimetype", "")
        if stream.type not in ("audio", "subtitle") and not (
            is_font and self._encoding.file_format == "matroska"
        ):
            kind = "cover art" if is_cover_art(stream) else f"a further {stream.type} stream"
            self.left_out.append(kind)
            return None
        try:
            own = self._file.add_stream_from_template(stream, opaque=True)
        except ValueError:
            kind = "sound" if stream.type == "audio" else "subtitles"
            raise InputError(
                f"a {self._name.suffix} file cannot hold the {kind} of {video.path} "
                f"({stream.name}) untouched; end the copy's name as the source's, or in .mkv"
            ) from None
        own.metadata.clear()
        self._streams[stream.index] = own
        return own

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (av.FFmpegError, OSError) as error:
            raise StegoError(f"cannot write {self._name}: {error.strerror}") from None
