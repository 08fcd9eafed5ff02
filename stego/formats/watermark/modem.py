"""Raw bits on a photo of any size, through nets or a method with no notion of size or strength.

A *view* is the photo at a size at which the nets get it. The *residual* is the change that Hnet
makes to a view. It is scaled back onto the whole photo, so that the photo keeps its detail.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import TypeVar

from PIL import Image

from stego.attacks.app_chains import CHAT_SIDE
from stego.errors import InputError
from stego.formats.base import ReceivedPhoto, Strength
from stego.formats.bits import Modem
from stego.formats.watermark.format import VIEW_SIDE
from stego.images.arrays import Array, as_rgb
from stego.images.geometry import Size, check_cover_side
from stego.signal.code import Bits, Logits
from stego.signal.residual import Residual

# A mark is never written at the photo's own size beyond this, whatever runs the nets.
_MAX_OWN_SIZE_PIXELS = 2**22

ResultT = TypeVar("ResultT")


class PlainModem(Modem):
    """A subclass runs the nets or the method, on pictures of the size that they are given."""

    prefers_own_size = False
    """Whether it copes with any size by itself, as a method does."""

    @abstractmethod
    def residual(self, view: Image.Image, bits: Bits) -> Array:
        """Returns the change (H, W, 3) that hides the bits in an RGB picture, in grey levels."""

    @abstractmethod
    def scores(self, view: Image.Image) -> Logits:
        """Returns a score for each raw bit of an RGB picture. Above 0 is a 1."""

    def modulate(self, cover: Image.Image, bits: Bits, strength: Strength) -> list[Image.Image]:
        view_size = self._fixed_size(self.runtime.hnet_contract.fixed_side, cover.size)
        return [self.container(cover, view_size, bits, strength)]

    def demodulate(self, photo: ReceivedPhoto) -> Iterator[Logits]:
        view_size = self._fixed_size(self.runtime.rnet_contract.fixed_side, photo.image.size)
        yield self.scores(view_of(photo.rgb, view_size))

    def can_demodulate(self, photo: Size) -> bool:
        """Whether the raw bits of a photo of this size can be read, as opposed to only a mark."""
        is_scaled = self.runtime.rnet_contract.fixed_side is not None
        return is_scaled or math.prod(photo) <= self.runtime.max_untiled_pixels

    def container(
        self, cover: Image.Image, view_size: Size, bits: Bits, strength: Strength
    ) -> Image.Image:
        """Hides bits on a view of the cover. A strength that is a name leaves Hnet's own gain."""
        check_cover_side(cover.size, self.runtime.hnet_contract.min_side)
        residual = Residual(cover, self.residual(view_of(cover, view_size), bits))
        if isinstance(strength, str):
            return residual.added()
        container, _ = residual.container(math.inf, min_psnr=strength)
        return container

    def mark_views(self, photo: Size, fixed_side: int | None) -> list[Size]:
        """Returns the sizes at which a mark may lie, the first choice first.

        At the photo's own size, a mark survives what the nets were trained for. On the small square
        it also survives any resize, which apps do to every large photo.
        """
        if fixed_side:
            return [(fixed_side, fixed_side)]
        side = max(VIEW_SIDE, self.runtime.hnet_contract.min_side)
        views = [photo, (side, side)]
        if not self.prefers_own_size and math.prod(photo) > _MAX_OWN_SIZE_PIXELS:
            views.remove(photo)
        elif not self.prefers_own_size and max(photo) > CHAT_SIDE:
            views.reverse()
        return list(dict.fromkeys(views))

    def at_mark_views(
        self, run: Callable[[Size], ResultT], photo: Size, fixed_side: int | None
    ) -> Iterator[ResultT]:
        """Yields what `run` gives for each of `mark_views`.

        Some nets and methods work at one size only, and do not say so. They may fail in any way on
        the small square, which then holds no mark. At the photo's own size their error is raised.
        """
        views = self.mark_views(photo, fixed_side)
        for view_size in views:
            try:
                result = run(view_size)
            except Exception:
                if view_size == photo or photo not in views:
                    raise
            else:
                yield result

    def _fixed_size(self, fixed_side: int | None, photo: Size) -> Size:
        """Returns the size at which raw bits or a text lie, which is never searched for."""
        if fixed_side:
            return fixed_side, fixed_side
        if math.prod(photo) > (limit := self.runtime.max_untiled_pixels):
            raise InputError(
                f"a photo of {photo[0]}x{photo[1]} is too large for this model, which takes "
                f"{limit:,} pixels; shrink it, hide a mark, or give the nets a fixed_side"
            )
        return photo


def view_of(photo: Image.Image, size: Size) -> Image.Image:
    return as_rgb(photo).resize(size, Image.Resampling.BICUBIC)
