"""The video encoders, and a picture's trip through one."""

from dataclasses import dataclass, field
from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, Interpolation
from PIL import Image

from stego.errors import InputError


@dataclass(frozen=True, eq=False)
class Codec:
    """An encoder at its default preset. A higher *CRF* (constant rate factor) compresses more."""

    title: str
    encoder: str
    decoder: str
    default_crf: int
    """At this, a copy is hard to tell from its source."""
    max_crf: int = 51
    options: dict[str, str] = field(default_factory=dict)

    def checked_crf(self, crf: object) -> int:
        if crf is None:
            return self.default_crf
        if type(crf) is not int or not 0 <= crf <= self.max_crf:
            raise InputError(
                f"the CRF of {self.title} should be a whole number from 0 to {self.max_crf}, "
                f"not {crf!r}"
            )
        return crf

    def set_up(self, context: av.VideoCodecContext, crf: int, model: av.VideoFrame) -> None:
        """Prepares an encoder for frames with the size, format and colour tags of `model`."""
        context.options = {**self.options, "crf": str(crf)}
        context.thread_type = "AUTO"
        context.bit_rate = 0
        context.width, context.height = model.width, model.height
        context.pix_fmt = model.format.name
        context.colorspace, context.color_range = model.colorspace, model.color_range
        context.color_primaries, context.color_trc = model.color_primaries, model.color_trc
        context.chroma_sample_location = model.chroma_location


H264 = Codec("H.264", "libx264", "h264", default_crf=18)
H265 = Codec("H.265", "libx265", "hevc", default_crf=20, options={"x265-params": "log-level=none"})
# At its own default speed, libvpx takes ten times as long as x264.
VP9 = Codec("VP9", "libvpx-vp9", "vp9", 26, max_crf=63, options={"cpu-used": "4", "row-mt": "1"})
CODECS = {"h264": H264, "h265": H265, "vp9": VP9}

EXACT_RGB = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
"""By default, FFmpeg rounds coarsely on the way to RGB, and repeats chroma."""
_MIN_SIDE = 64
"""x265 takes no picture that is smaller than its largest block."""
_RATE = 25


def through_codec(image: Image.Image, crf: int, codec: Codec) -> Image.Image:
    """Returns an RGB picture after it has been a video of one frame, with 4:2:0 chroma."""
    padding = [(0, max(_MIN_SIDE - side, side % 2)) for side in image.size[::-1]]
    pixels = np.pad(np.asarray(image), [*padding, (0, 0)], "edge")
    frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(
        format="yuv420p", dst_colorspace=Colorspace.ITU601, dst_color_range=ColorRange.MPEG
    )
    encoder = av.CodecContext.create(codec.encoder, "w")
    decoder = av.CodecContext.create(codec.decoder, "r")
    assert isinstance(encoder, av.VideoCodecContext)
    assert isinstance(decoder, av.VideoCodecContext)
    codec.set_up(encoder, crf, frame)
    encoder.time_base, encoder.framerate, encoder.thread_count = Fraction(1, _RATE), _RATE, 1
    packets = [*encoder.encode(frame), *encoder.encode(None), None]
    [decoded] = (each for packet in packets for each in decoder.decode(packet))
    rgb = decoded.to_image(interpolation=EXACT_RGB)
    return rgb.crop((0, 0, *image.size))
