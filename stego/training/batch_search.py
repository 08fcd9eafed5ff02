"""Finding the largest batch that fits, without ever trying one that is far too large.

On a host, running out of memory is no error to catch: the system kills the process.
"""

import math
from collections.abc import Callable

_MAX_GROWTH = 4
_CLOSE_ENOUGH = 1.03


def largest_batch(need: Callable[[int], float], budget: float, wanted: int) -> int:
    """The most images, up to `wanted`, whose `need` in bytes is within `budget`; or 0."""
    fits, too_many = 0, wanted + 1
    size = first_size = min(2, wanted)  # Some kinds of batch norm refuse a single image.
    first_need = needed = need(size)
    while True:
        if needed > budget:
            too_many = size
            size = (fits + too_many) // 2
        else:
            fits = size
            # This counts the fixed costs for every image, so it is on the safe side.
            safe = size * budget / needed
            if safe >= wanted:
                return wanted
            if size > first_size:
                per_image = max(1, needed - first_need) / (size - first_size)
                room = size + (budget - needed) / per_image
            else:
                room = max(safe, size + 1)
            size = math.floor(min(room, _MAX_GROWTH * size, too_many - 1))
        # Stopping short is fine for a search, but would refuse a wanted batch that fits.
        if size <= fits or (size < wanted and size <= _CLOSE_ENOUGH * fits):
            return fits
        needed = need(size)
