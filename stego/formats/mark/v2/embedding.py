"""Embedding: from a codeword to the residual that is added to a cover.

Hnet analyses each view of the cover once. It then shapes any chips and pilots so that they show
least there. The layers' residuals are scaled to the strength's visibility, and added up.

A *view* is the cover at a size at which the signal is embedded, and a *layer* is the signal on one
view. A *chip* is one wave of an 8x8 block, and carries one sign. *Pilots* are faint sinusoids
that show a reader where the blocks lie. A *form* is the kind and the size of what is hidden.
"""

import math
from functools import cached_property

import numpy as np
from PIL import Image

from stego.formats.base import DEFAULT_STRENGTH, Strength
from stego.formats.mark.pilots import TILE_SIDE
from stego.formats.mark.strength import gain_for
from stego.formats.mark.v2.flatness import block_flatness
from stego.formats.mark.v2.format import (
    BLOCK,
    CHIPS,
    BindingChips,
    Form,
    Frame,
    Pattern,
    cell_means,
    layer_sizes,
)
from stego.formats.mark.v2.stages import masks_of, residual_of
from stego.formats.mark.v2.tuning import TUNING
from stego.formats.mark.views import view_of, view_size
from stego.images.arrays import Array, net_input
from stego.images.difference import error_at
from stego.images.geometry import Size
from stego.images.pixels import on_white
from stego.runtime.contract import Runtime
from stego.signal.code import Bits
from stego.signal.residual import Residual, rms
from stego.system.threads import in_threads


def load_of(form: Form, cover: Size) -> float:
    """Returns the frame's bits for each chip of the cover's fine view."""
    return form.frame_bits * BLOCK**2 / (CHIPS * math.prod(view_size(cover)))


def fine_scale(form: Form, cover: Size) -> float:
    """Returns the scale that a cover's fine view is made to be shrunk to."""
    by_load = TUNING.fine_scale_by_load.at(load_of(form, cover))
    return float(np.clip(TUNING.min_shrunk_side / min(view_size(cover)), by_load, 1))


def pilot_share_of(form: Form, cover: Size) -> float:
    return TUNING.pilot_share_by_load.at(load_of(form, cover))


class Embedder:
    """Makes residuals for any frames of one form in one cover, which it analyses only once."""

    def __init__(
        self,
        runtime: Runtime,
        cover: Image.Image,
        pattern: Pattern,
        form: Form,
        strength: Strength,
        middle: Size | None = None,
    ) -> None:
        """With the size of a `middle` view, that is the only layer."""
        self._runtime = runtime
        self._cover = cover
        self._pattern = pattern
        self.form = form
        limits = TUNING.limits[strength if isinstance(strength, str) else DEFAULT_STRENGTH]
        self.min_psnr = limits.min_psnr if isinstance(strength, str) else strength

        flattened = view_of(on_white(cover)) if cover.mode == "RGBA" else None
        self._fine = CoverView(view_of(cover), flattened)
        """Visibility is measured on this view, whichever view a layer lies on."""
        if middle:
            views = [(self._fine.shrunk(middle), TUNING.middle_scale)]
        else:
            views = [(self._fine, fine_scale(form, cover.size))]
            for size in layer_sizes(cover.size, form)[1:]:
                views.append((self._fine.shrunk(size), TUNING.coarse_scale))
        pilot_share = pilot_share_of(form, cover.size)
        self._layers = [Layer(runtime, view, scale, pilot_share) for view, scale in views]
        visibility = limits.visibility * _visibility_share(form, cover.size)
        coarse = TUNING.mark_coarse_share if form.is_mark else TUNING.payload_coarse_share
        shares = [1 - coarse, coarse] if len(views) > 1 else [1]
        self._visibilities = [share * visibility for share in shares]
        self._layer_gains: list[float] = []

    def residual(
        self, codeword: Bits, frame: Frame | None = None, spared_layers: int = 0
    ) -> Residual:
        """Returns the residual at the strength's visibility. A keyed mark needs its `frame`.

        The first `spared_layers`, from the finest on, are left off the cover's flat parts.
        """
        signs = [layer.signs(self._pattern, self.form, codeword, frame) for layer in self._layers]
        layers = self._layer_residuals(signs)
        # The first frame sets the gains. Any other of the form has the same power.
        if not self._layer_gains:
            self._layer_gains = self._gains_for(layers)
            if self._adjust_mse_weight(layers):
                likely_rms = 255 * self._layer_gains[0] * rms(layers[0])
                [layers[0]] = self._layer_residuals(signs[:1])
                self._layer_gains[0] = gain_for(
                    self._visibilities[0], self._runtime, self._fine.pixels, layers[0], likely_rms
                )
        width, height = self._fine.image.size
        levels = [
            255 * gain * x[0, 0, :height, :width]
            for gain, x in zip(self._layer_gains, layers, strict=True)
        ]
        for each in levels[:spared_layers]:
            each *= 1 - self._fine.flatness
        return Residual(self._cover, np.sum(levels, axis=0))

    def sparings(self) -> range:
        """Returns the values of `spared_layers` that are worth a try, the cleanest first."""
        low, high = TUNING.spared_flat_shares
        is_worth_it = low < self._fine.flatness.mean() < high
        return range(len(self._layers) if is_worth_it else 0, 0, -1)

    def _adjust_mse_weight(self, layers: list[Array]) -> bool:
        """Runs Hnet again if the minimum PSNR is much nearer or further than it assumed.

        Returns whether it has done so.
        """
        excess = 255 * rms(self._sum(layers)) / math.sqrt(error_at(self.min_psnr))
        weight = TUNING.mse_weight + TUNING.mse_weight_slope * math.log(excess)
        weight = float(np.clip(weight, *TUNING.mse_weight_range))
        is_far_off = abs(weight - TUNING.mse_weight) > TUNING.rerun_threshold
        if is_far_off and self._layers[0].view is self._fine:
            self._layers[0].analyse(weight)
            return True
        return False

    def _layer_residuals(self, signs: list[Array]) -> list[Array]:
        """Returns the first layers' residuals (1, 1, H, W) on the fine view, at no set strength."""
        return [
            layer.residual_on(self._fine, own_signs, layer.pilots(self._pattern))
            for layer, own_signs in zip(self._layers, signs, strict=False)
        ]

    def _gains_for(self, layers: list[Array]) -> list[float]:
        """Returns the gains that give each layer its share of the visibility."""

        def gain_of(number: int) -> float:
            visibility = self._visibilities[number]
            return gain_for(visibility, self._runtime, self._fine.pixels, layers[number])

        return in_threads(gain_of, range(len(layers)))

    def _sum(self, layers: list[Array]) -> Array:
        scaled = [gain * layer for gain, layer in zip(self._layer_gains, layers, strict=True)]
        total: Array = np.sum(scaled, axis=0)
        return total


class CoverView:
    """A cover at the size at which a layer is written."""

    def __init__(self, image: Image.Image, flattened: Image.Image | None = None) -> None:
        """`flattened` is a transparent cover laid on white, which is what a mark is bound to."""
        self.image = image
        self.pixels = net_input(image, BLOCK)
        self._flattened = flattened

    def shrunk(self, size: Size) -> "CoverView":
        flattened = self._flattened and view_of(self._flattened, size)
        return CoverView(view_of(self.image, size), flattened)

    @cached_property
    def flatness(self) -> Array:
        """(H, W): `block_flatness`, for each pixel."""
        by_block = Image.fromarray(block_flatness(self.image))
        box = 0, 0, self.image.width / BLOCK, self.image.height / BLOCK
        return np.asarray(by_block.resize(self.image.size, Image.Resampling.BILINEAR, box))

    @cached_property
    def cells(self) -> Array:
        """Each cell's mean brightness."""
        return cell_means(np.asarray((self._flattened or self.image).convert("F")))


class Layer:
    """Hnet's analysis of one view, from which it draws any chips and pilots."""

    def __init__(self, runtime: Runtime, view: CoverView, scale: float, pilot_share: float) -> None:
        """`scale` is how far the view may be shrunk. `pilot_share` is of the residual's power."""
        self._runtime = runtime
        self.view = view
        self._scale = scale
        self._pilot_share = pilot_share
        self.analyse(TUNING.mse_weight)

    def analyse(self, mse_weight: float) -> None:
        """Runs Hnet on the view. `mse_weight` trades squared error against visibility."""
        aims = np.array([[self._scale, mse_weight]], np.float32)
        self._masks = masks_of(self._runtime, self.view.pixels, aims)

    def signs(
        self,
        pattern: Pattern,
        form: Form,
        codeword: Bits,
        frame: Frame | None,
        corner: tuple[int, int] = (0, 0),
        is_bound: bool = True,
    ) -> Array:
        """Returns what each chip (rows, columns, chips) carries: header, data or binding.

        `corner` is the row and the column of the pattern at which the view's first block lies.
        Unless `is_bound`, the binding chips say that the mark is tied to no picture.
        """
        blocks = tuple(side // BLOCK for side in self.view.pixels.shape[2:])
        layout = pattern.layout(form, corner, blocks)
        values = pattern.header_values(form, layout)
        values += layout.is_data * (2 * codeword.astype(np.float32) - 1)[layout.bit_numbers]
        if frame and pattern.binds(form):
            binding = BindingChips(pattern, frame, layout)
            said = binding.values(self.view.cells) if is_bound else binding.unbound_values
            values += binding.laid_out(said)
        signs: Array = values * layout.signs
        return signs

    def pilots(self, pattern: Pattern, corner: tuple[int, int] = (0, 0)) -> Array:
        """Returns the pilots (H, W) over the view, at their share of the chips' power."""
        rows, columns = (
            (BLOCK * start + np.arange(side)) % TILE_SIDE
            for start, side in zip(corner, self.view.pixels.shape[2:], strict=True)
        )
        amplitude = math.sqrt(self._pilot_share / (1 - self._pilot_share))
        pilots: Array = (amplitude * pattern.pilots.tile)[np.ix_(rows, columns)]
        return pilots

    def residual(self, signs: Array, pilots: Array) -> Array:
        """Returns Hnet's residual (1, 1, H, W) on the layer's own view, at no set strength."""
        return residual_of(self._runtime, self._masks, signs, pilots)

    def residual_on(self, fine: CoverView, signs: Array, pilots: Array) -> Array:
        """Returns the same residual, enlarged to the fine view."""
        residual = self.residual(signs, pilots)
        if self.view is fine:
            return residual
        width, height = fine.image.size
        enlarged = Image.fromarray(residual[0, 0]).resize(
            (width, height), Image.Resampling.LANCZOS, (0, 0, *self.view.image.size)
        )
        padded = np.zeros_like(fine.pixels[:, :1])
        padded[0, 0, :height, :width] = np.asarray(enlarged)
        return padded


def _visibility_share(form: Form, cover: Size) -> float:
    """Returns the share of its strength's visibility that a frame of this form needs."""
    if not form.is_mark:
        return TUNING.payload_visibility_by_load.at(load_of(form, cover))
    if len(layer_sizes(cover, form)) > 1:
        return TUNING.two_layer_mark_visibility
    return TUNING.one_layer_mark_visibility
