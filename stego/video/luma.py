"""Reading a frame's luma at a working size, and adding a residual to it. Chroma is not touched."""

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from stego.images.arrays import Array
from stego.images.geometry import Size
from stego.images.turns import Turn

# In a video of the usual range, these 8-bit values are black and white.
_BLACK, _WHITE = 16, 235
_ZERO = 128
"""A residual is enlarged as a grey picture, in which this value stands for no change."""
_MOST = 100
"""The largest change. It leaves room for the overshoot of the enlargement."""
_BAYER = np.array([[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]], np.uint16)
"""The order of an ordered dither, which keeps a change of less than one level and never moves."""


def has_full_range(frame: av.VideoFrame) -> bool:
    return frame.color_range == ColorRange.JPEG or frame.format.name.startswith("yuvj")


def luma_plane(frame: av.VideoFrame) -> Array:
    """Returns the frame's own memory (H, W), for a planar format."""
    plane = frame.planes[0]
    rows = np.asarray(plane).reshape(plane.height, -1)
    return rows.view(np.uint8 if frame.format.components[0].bits == 8 else np.uint16)[
        :, : plane.width
    ]


class LumaScaler:
    """Gives each frame's luma (H, W) from 0 to 255, as it is shown, at one size."""

    def __init__(self, turn: Turn, size: Size) -> None:
        self._turn = turn
        self._stored_size = size[::-1] if turn.swaps_axes else size
        self._reformatter = VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> Array:
        grey = self._reformatter.reformat(
            frame,
            *self._stored_size,
            format="gray",
            interpolation="BICUBIC",
            dst_color_range=ColorRange.JPEG,
            threads=1,
        )
        return np.ascontiguousarray(self._turn.of_array(luma_plane(grey), (0, 1)))


class Painter:
    """Adds one residual to frame after frame, until it is given another."""

    def __init__(self, turn: Turn, model: av.VideoFrame) -> None:
        """The frames will have the size, the depth and the range of `model`."""
        self._turn_back = turn.inverse
        self._size = model.width, model.height
        self._reformatter = VideoReformatter()
        repeats = [-(-side // len(_BAYER)) for side in (model.height, model.width)]
        self._dither = np.tile(16 * _BAYER + 8, repeats)[: model.height, : model.width]
        unit = 1 << (model.format.components[0].bits - 8)
        is_full = has_full_range(model)
        self._black, self._white = (
            (0, 256 * unit - 1) if is_full else (_BLACK * unit, _WHITE * unit)
        )

    def load(self, residual: Array) -> None:
        """Takes an upright residual (H, W) of any size, in levels from 0 to 255."""
        levels = self._turn_back.of_array(residual, (0, 1)) * ((self._white - self._black) / 255)
        fine = (256 * (_ZERO + levels.clip(-_MOST, _MOST))).astype(np.uint16, order="C")
        grey = self._reformatter.reformat(
            av.VideoFrame.from_numpy_buffer(fine, "gray16le"),
            *self._size,
            interpolation="BICUBIC",
            threads=1,
        )
        enlarged = ((luma_plane(grey) + self._dither) >> 8).astype(np.uint8)
        self._rises = np.maximum(enlarged, _ZERO) - _ZERO
        self._falls = _ZERO - np.minimum(enlarged, _ZERO)

    def painted(self, luma: Array) -> Array:
        """Returns the sum, in which no value has been taken beyond black or white."""
        room_above = self._white - np.minimum(luma, self._white)
        room_below = np.maximum(luma, self._black) - self._black
        total: Array = luma + np.minimum(self._rises, room_above, out=room_above)
        total -= np.minimum(self._falls, room_below, out=room_below)
        return total
