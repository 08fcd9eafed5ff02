"""How far attacks may enlarge a picture."""

import math
from typing import NamedTuple

from stego.errors import InputError
from stego.images.geometry import Size
from stego.images.reading import MAX_PIXELS

MAX_SCALE = 4
MAX_ADDED_PIXELS = 4096


class Extent(NamedTuple):
    """The most that a side can measure: `scale` times the container's, and `pixels` more."""

    scale: float = 1
    pixels: float = 0

    def times(self, factor: float) -> "Extent":
        return Extent(self.scale * factor, self.pixels * factor)

    def check(self) -> None:
        """Refuses settings that enlarge too much, whatever the picture."""
        if self.scale > MAX_SCALE:
            raise ValueError(f"a chain may enlarge {MAX_SCALE} times in all, not {self.scale:g}")
        if self.pixels > MAX_ADDED_PIXELS:
            raise ValueError(
                f"borders and pages may come to {MAX_ADDED_PIXELS} pixels a side in all, "
                f"not {self.pixels:g}"
            )


def check_pixel_limit(size: Size) -> None:
    """Refuses, before it is made, a picture that the reader would refuse."""
    if math.prod(size) > MAX_PIXELS:
        raise InputError(
            f"the attack would make a picture of {size[0]}x{size[1]}, over the limit of "
            f"{MAX_PIXELS // 10**6} megapixels; enlarge it less, or start with fit:N"
        )
