"""What the readers of both marks learn of one photo, kept so that neither works it out again.

mark-1 is retired, so it should cost next to nothing in a photo that does not hold it. Its pilots
show in the *evidence* of mark-2's Rnet too, which is what that net leaves of a photo. So mark-2's
search watches for them in the spectra that it takes anyway, and mark-1's reader runs its own Rnet
only where they were sighted, or where nobody has looked.
"""

import math
from functools import cached_property

import numpy as np
from PIL import Image

from stego.formats.mark.pilots import VIEW_TO_TILES, Pilots
from stego.formats.mark.search.tiles import Watch
from stego.formats.mark.views import Octave, octaves, view_of, view_size
from stego.images.arrays import Array, as_rgb
from stego.images.geometry import Size
from stego.images.homographies import shift

_QUICK_TEST_Z_SCORE = 1.5
"""The quick test passes above this z-score: by chance in one photo of 15, and after JPEG 20."""
_MIN_QUICK_TEST_PIXELS = 300_000
"""In a view with fewer pixels, the quick test can miss a mark, and Rnet is quick anyway."""
_HIGH_PASS_SIDE = 3
"""The quick test removes the mean brightness of squares of this side, in pixels."""
_VARIANCE_SIDE = 4
"""The quick test measures the variance of what is left in squares of this side, in pixels."""
_VARIANCE_EXPONENT = 0.75
"""The quick test divides by this power of the variance, so that busy parts count for less."""


class Survey:
    """Readers get a photo's survey from `ReceivedPhoto.shared(Survey)`."""

    def __init__(self, photo: Image.Image) -> None:
        self._photo = as_rgb(photo)
        self._views: dict[Size, Image.Image] = {photo.size: self._photo}
        self._details: dict[Size, Array] = {}
        self.evidence: dict[Size, Array] = {}
        """mark-2's evidence (H, W), for each size at which its Rnet has seen the photo."""
        self.watched_pilots: Pilots | None = None
        """The pilots that mark-2's search is asked to watch for."""
        self.watches: dict[Size, Watch] = {}
        """What it has seen of them, in each octave that it has begun to search."""

    def view(self, size: Size | None = None) -> Image.Image:
        """Returns the photo's view of this size. The default is the fine view."""
        fine = view_size(self._photo.size)
        size = size or fine
        if size not in self._views:
            # A far smaller view is as good from the fine one, which is quicker to shrink.
            source = self.view() if 2 * size[0] <= fine[0] else self._photo
            self._views[size] = view_of(source, size)
        return self._views[size]

    def may_be_unmoved(self, pilots: Pilots) -> bool:
        """Whether Rnet should be run to look for an unmoved mark in the fine view."""
        size = view_size(self._photo.size)
        return math.prod(size) < _MIN_QUICK_TEST_PIXELS or self.passes_quick_test(pilots, size)

    def passes_quick_test(self, pilots: Pilots, size: Size) -> bool:
        """Whether unmoved pilots show in the view of this size, without Rnet."""
        if size not in self._details:
            self._details[size] = _detail_of(self.view(size))
        return shows_pilots(self._details[size], pilots)

    @cached_property
    def octaves(self) -> list[Octave]:
        return octaves(self._photo)

    def watch_in(self, size: Size) -> Watch | None:
        """Returns the watch for a search of the octave of this size, if one was asked for."""
        if self.watched_pilots is None:
            return None
        return self.watches.setdefault(size, Watch(self.watched_pilots))


def shows_pilots(evidence: Array, pilots: Pilots, corner: tuple[int, int] = (0, 0)) -> bool:
    """Whether unmoved pilots show, however faintly, in a view's evidence.

    For a part of a view, `corner` is the x and y of its first pixel.
    """
    return pilots.z_score(evidence, VIEW_TO_TILES @ shift(*corner)) > _QUICK_TEST_Z_SCORE


def _detail_of(view: Image.Image) -> Array:
    """Returns (H, W): rough evidence from plain filters, which take a tenth of Rnet's time."""

    def local_mean(plane: Array, side: int) -> Array:
        """Averages squares of this side, and interpolates those means back to the view's size."""
        means = Image.fromarray(plane).reduce(side)
        box = (0, 0, view.width / side, view.height / side)
        return np.asarray(means.resize(view.size, Image.Resampling.BILINEAR, box))

    luma = np.asarray(view.convert("F"))
    detail: Array = luma - local_mean(luma, _HIGH_PASS_SIDE)
    variance = local_mean(detail**2, _VARIANCE_SIDE)
    detail /= (variance + 1) ** _VARIANCE_EXPONENT  # The 1 bounds the weight of a flat part.
    return detail
