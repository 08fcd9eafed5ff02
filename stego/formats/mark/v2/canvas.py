"""Drawing a frame on a cover."""

import math
from functools import cached_property

import numpy as np
from PIL import Image

from stego.formats.coder import DEFAULT_STRENGTH, Strength
from stego.formats.mark.change import Change, gain_for, rms
from stego.formats.mark.pilots import PERIOD
from stego.formats.mark.v2.binding import binding_values, cell_means
from stego.formats.mark.v2.chips import BLOCK, CHIPS
from stego.formats.mark.v2.forms import Form
from stego.formats.mark.v2.frame import Frame
from stego.formats.mark.v2.layers import LEAST_SIDE, layer_sizes
from stego.formats.mark.v2.pattern import Pattern
from stego.formats.mark.views import view_of, view_size
from stego.images.arrays import Array, net_input
from stego.images.difference import error_at
from stego.images.geometry import Size
from stego.images.pixels import on_white
from stego.runtime.contract import Runtime
from stego.signal.code import Bits

# Each strength's visibility, and the PSNR that no photo may go below.
LIMITS = {"subtle": (0.78, 44), "normal": (1.55, 40), "strong": (3.1, 35)}

# What follows from a secret's load, its bits for each chip: how far its photo can shrink, the
# pilots' share of the power, and how much of the strength's visibility a text or file takes.
_SCALES = (0.005, 0.014, 0.045, 0.1), (0.5, 0.55, 0.7, 0.9)
_PILOT_SHARES = (0.002, 0.014, 0.045), (0.14, 0.055, 0.04)
_FAINTNESS = (0.0005, 0.003, 0.02, 0.04), (0.6, 0.83, 0.83, 1)
# The same share for a mark, with one layer and with two.
_MARK_FAINTNESS = (0.78, 0.8)
# The coarse layer's share of a mark's visibility and of any other's, and the scale it is made for.
_COARSE_SHARES, _COARSE_SCALE = {True: 0.85, False: 0.45}, 0.8
_MIDDLE_SCALE = 0.7
# The price of squared error, against visibility. It is raised where the least PSNR is the limit.
_PRICE, _PRICES, _PRICE_SLOPE, _WORTH_ASKING_AGAIN = 0.3, (0.1, 0.9), 2.6, 0.15


def load_of(form: Form, cover: Size) -> float:
    return form.frame_bits * BLOCK**2 / (CHIPS * math.prod(view_size(cover)))


def least_scale(form: Form, cover: Size) -> float:
    """Returns how far a cover's fine view is made to be shrunk. Hnet picks its chips by that."""
    by_load = np.interp(load_of(form, cover), *_SCALES)
    return float(np.clip(LEAST_SIDE / min(view_size(cover)), by_load, 1))


class Canvas:
    """A cover, analysed once for all frames of a form. At a gain of 1 each has its strength."""

    def __init__(
        self,
        runtime: Runtime,
        cover: Image.Image,
        pattern: Pattern,
        form: Form,
        strength: Strength,
        middle: Size | None = None,
    ) -> None:
        """With a `middle` view all is written there, and the fine one only tells what shows."""
        self._runtime, self._cover, self._pattern, self._form = runtime, cover, pattern, form
        self._visibility, floor = LIMITS[
            strength if isinstance(strength, str) else DEFAULT_STRENGTH
        ]
        self.min_psnr = floor if isinstance(strength, str) else strength
        load, sizes = load_of(form, cover.size), layer_sizes(cover.size, form)
        self._visibility *= (
            _MARK_FAINTNESS[len(sizes) - 1] if form.is_mark else float(np.interp(load, *_FAINTNESS))
        )
        self._fine = View(
            view_of(cover), view_of(on_white(cover)) if cover.mode == "RGBA" else None
        )
        scale = least_scale(form, cover.size)
        if middle:
            views = [(self._fine.shrunk(middle), _MIDDLE_SCALE)]
        else:
            views = [
                (self._fine, scale),
                *((self._fine.shrunk(x), _COARSE_SCALE) for x in sizes[1:]),
            ]
        self._layers = [Layer(runtime, view, own, load) for view, own in views]
        self._gains: list[float] = []

    def change(self, word: Bits, frame: Frame | None = None) -> Change:
        """A keyed mark needs its frame, to bind it."""
        signs = [layer.signs(self._pattern, self._form, word, frame) for layer in self._layers]
        residuals = self._residuals(signs)
        if not self._gains:
            self._gains = self._gains_of(residuals)
            excess = 255 * rms(self._sum(residuals)) / math.sqrt(error_at(self.min_psnr))
            price = float(np.clip(_PRICE + _PRICE_SLOPE * math.log(excess), *_PRICES))
            if self._layers[0].view is self._fine and abs(price - _PRICE) > _WORTH_ASKING_AGAIN:
                self._layers[0].set_price(price)
                self._gains = self._gains_of(residuals := self._residuals(signs))
        width, height = self._fine.image.size
        return Change(self._cover, 255 * self._sum(residuals)[0, 0, :height, :width])

    def _residuals(self, signs: list[Array]) -> list[Array]:
        """Returns each layer's, on the fine view."""
        return [
            layer.residuals(self._pattern, own, self._fine)
            for layer, own in zip(self._layers, signs, strict=True)
        ]

    def _gains_of(self, residuals: list[Array]) -> list[float]:
        coarse = _COARSE_SHARES[self._form.is_mark]
        shares = [1 - coarse, coarse] if len(residuals) > 1 else [1]
        return [
            gain_for(share * self._visibility, self._runtime, self._fine.pixels, each)
            for share, each in zip(shares, residuals, strict=True)
        ]

    def _sum(self, residuals: list[Array]) -> Array:
        total: Array = np.sum([g * x for g, x in zip(self._gains, residuals, strict=True)], axis=0)
        return total


class View:
    """A cover at the size at which a layer is written."""

    def __init__(self, image: Image.Image, on_white: Image.Image | None = None) -> None:
        """`on_white` is how a cover with transparency shows, which is what a mark is bound to."""
        self.image, self.pixels = image, net_input(image, BLOCK)
        self._on_white = on_white

    def shrunk(self, size: Size) -> "View":
        return View(view_of(self.image, size), self._on_white and view_of(self._on_white, size))

    @cached_property
    def cells(self) -> Array:
        return cell_means(np.asarray((self._on_white or self.image).convert("F")))


class Layer:
    """Hnet's analysis of a view, from which it draws any chips."""

    def __init__(self, runtime: Runtime, view: View, scale: float, load: float) -> None:
        """`scale` is how far the photo may be shrunk, and `load` the secret's bits a chip."""
        self._runtime, self.view, self._scale = runtime, view, scale
        self._pilot_share = float(np.interp(load, *_PILOT_SHARES))
        self.set_price(_PRICE)

    def set_price(self, price: float) -> None:
        aim = np.array([[self._scale, price]], "f")
        self._masks = self._runtime.run("masks", self.view.pixels, aim)

    def signs(
        self,
        pattern: Pattern,
        form: Form,
        word: Bits,
        frame: Frame | None,
        corner: tuple[int, int] = (0, 0),
    ) -> Array:
        """Returns each chip's sign, for blocks from the pattern's row and column `corner`."""
        layout = pattern.layout(form, corner, self._masks[2].shape[1:3])
        values = pattern.header_values(form, layout)
        values += layout.is_data * (2 * word.astype(np.float32) - 1)[layout.bit_numbers]
        if frame and pattern.binds(form):
            values += binding_values(pattern, frame, layout, self.view.cells)
        signs: Array = values * layout.signs
        return signs

    def pilots(self, pattern: Pattern, corner: tuple[int, int] = (0, 0)) -> Array:
        rows, columns = (
            (BLOCK * start + np.arange(side)) % PERIOD
            for start, side in zip(corner, self.view.pixels.shape[2:], strict=True)
        )
        amplitude = math.sqrt(self._pilot_share / (1 - self._pilot_share))
        pilots: Array = (amplitude * pattern.pilots.tile)[np.ix_(rows, columns)]
        return pilots

    def drawn(self, signs: Array, pilots: Array) -> Array:
        """Returns Hnet's residuals (1, 1, H, W), at no set strength."""
        return self._runtime.run("residual", *self._masks, signs[None], pilots[None, None])[0]

    def residuals(self, pattern: Pattern, signs: Array, fine: View) -> Array:
        residuals = self.drawn(signs, self.pilots(pattern))
        if self.view is fine:
            return residuals
        box, (width, height) = (0, 0, *self.view.image.size), fine.image.size
        enlarged = Image.fromarray(residuals[0, 0]).resize(
            (width, height), Image.Resampling.LANCZOS, box
        )
        padded = np.zeros_like(fine.pixels[:, :1])
        padded[0, 0, :height, :width] = np.asarray(enlarged)
        return padded
