"""Long exposures: the means of a video's frames over a quarter of a second each.

A mark stands still while the scene moves and the encoder's errors change. So Rnet reads about as
much from an exposure as from its frames one by one, in a fraction of the time.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image

from stego.images.arrays import Array

EXPOSURE_SECONDS = 0.25
_MOST_FRAMES = 8
"""Further frames of one exposure would add next to nothing."""


class Exposure(NamedTuple):
    number: int
    """Counts `EXPOSURE_SECONDS` from the video's start. A number without a frame is left out."""
    image: Image.Image


class Shutter:
    """Gathers the frames of each exposure that `is_wanted`, and hands it on once it is complete."""

    def __init__(
        self, is_wanted: Callable[[int], bool], deliver: Callable[[Exposure], None]
    ) -> None:
        self._is_wanted, self._deliver = is_wanted, deliver
        self._lumas: list[Array] = []
        self._is_open = False
        self.number = -1
        """That of the exposure which the last frame belongs to."""

    def add(self, time: float, luma: Callable[[], Array]) -> None:
        """`luma` returns the frame's pixels (H, W). It is only called if they are needed."""
        if (number := int(time / EXPOSURE_SECONDS)) != self.number:
            self.close()
            self.number, self._is_open = number, self._is_wanted(number)
        if self._is_open and len(self._lumas) < _MOST_FRAMES:
            self._lumas.append(luma())

    def close(self) -> None:
        lumas, self._lumas = self._lumas, []
        if lumas:
            total = np.full(lumas[0].shape, len(lumas) // 2, np.uint16)
            for luma in lumas:
                total += luma
            mean = (total // len(lumas)).astype(np.uint8)
            self._deliver(Exposure(self.number, Image.fromarray(mean)))
