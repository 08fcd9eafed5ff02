"""Small videos for the tests: a pan over a sample photo, in any of the ways that files differ."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

from helpers import photo

SIZE = 384, 216
RATE = 10
SUBTITLES = b"1\n00:00:00,200 --> 00:00:00,700\nHello\n\n2\n00:00:00,800 --> 00:00:01,000\nBye\n"


def pan(count, size=SIZE, index=3, step=2):
    """Yields frames of a camera that swings to and fro."""
    scene, (width, height) = photo(index, (size[0] + 80, size[1] + 40)), size
    for number in range(count):
        left = abs((number * step + 80) % 160 - 80)
        yield scene.crop((left, left // 2, left + width, left // 2 + height))


def write_clip(
    path,
    seconds=1,
    *,
    images=None,
    times=None,
    codec="libx264",
    pixels="yuv420p",
    sound=None,
    subtitles=False,
    tags=None,
    set_up=None,
    crf=14,
    **file_options,
):
    """`times` are the frames' in milliseconds. `set_up` gets the file and its picture's stream."""
    images = list(pan(round(seconds * RATE)) if images is None else images)
    times = times or [number * 1000 // RATE for number in range(len(images))]
    with av.open(str(path), "w", **file_options) as file:
        options = {"crf": str(crf), "preset": "veryfast"} if codec == "libx264" else {}
        stream = file.add_stream(codec, RATE, options)
        context = stream.codec_context
        context.width, context.height = images[0].size
        context.pix_fmt, context.time_base = pixels, Fraction(1, 1000)
        file.metadata.update(tags or {})
        if set_up:
            set_up(file, stream)
        audio = sound and file.add_stream(sound, 48_000, layout="mono")
        if audio:
            audio.metadata["language"] = "ita"
        texts = _subtitles_for(file, Path(path)) if subtitles else []
        for time, image in zip(times, images, strict=True):
            frame = av.VideoFrame.from_image(image).reformat(
                format=pixels, dst_color_range=context.color_range or None
            )
            frame.pts, frame.time_base, frame.duration = time, Fraction(1, 1000), 1000 // RATE
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
        if audio:
            wave = np.sin(np.arange(48 * times[-1]) / 20, dtype=np.float32)[None] / 4
            frame = av.AudioFrame.from_ndarray(wave, "fltp", "mono")
            frame.sample_rate, frame.pts, frame.time_base = 48_000, 0, Fraction(1, 48_000)
            file.mux([*audio.encode(frame), *audio.encode(None)])
        file.mux(texts)
    return Path(path)


def _subtitles_for(file, path):
    (source := path.with_suffix(".srt")).write_bytes(SUBTITLES)
    with av.open(str(source)) as texts:
        stream = file.add_stream_from_template(texts.streams[0], opaque=True)
        packets = [packet for packet in texts.demux() if packet.size]
        for packet in packets:
            packet.stream = stream
    source.unlink()
    return packets


def frames_of(path):
    with av.open(str(path)) as file:
        return list(file.decode(video=0))


def images_of(path):
    return [frame.to_image() for frame in frames_of(path)]


def packets_of(path, kind):
    """Returns each packet's bytes, and its time against the first frame's."""
    start = frames_of(path)[0].time
    with av.open(str(path)) as file:
        packets = (x for x in file.demux() if x.size and x.stream.type == kind)
        return [(bytes(x), float(x.pts * x.time_base) - start) for x in packets]


def flat(level, count, size=SIZE):
    return [Image.new("RGB", size, (level,) * 3)] * count
