"""Plans for the attacks that leave each pixel in its place. Each image draws its own strength.

Some of kornia's functions check their arguments' values, which reads them back from the device and
breaks a compiled graph. Those are written out here.
"""

import math

import numpy as np
import torch
from kornia import enhance
from kornia.color import rgb_to_grayscale
from kornia.filters import filter2d_separable, get_gaussian_kernel1d, median_blur
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from stego.attacks import filters, patching, photometric
from stego.attacks.base import Attack, Range
from stego.attacks.overlays import CaptionAttack
from stego.lab.attacks.plans import PlannedBatch, box_mask
from stego.lab.tensors import (
    as_saved,
    from_bytes,
    to_levels,
    with_edges_repeated,
    with_gradient_of,
)

_MIN_SIGMA = 0.01  # kornia refuses 0.


def plan_photometric(
    attack: Attack, batch: PlannedBatch, random: Generator, blur_reach: int = 0
) -> PlannedBatch:
    """Adds an attack to a batch's operations. A blur's kernels get at least `blur_reach`."""
    count, (width, height) = batch.count, batch.size

    def strengths(ends: Range) -> Tensor:
        return batch.tensor(random.uniform(*ends, (count, 1, 1, 1)))

    match attack:
        case photometric.NoiseAttack():
            noise = batch.on_canvas(torch.randn(batch.shape, device=batch.device))
            return batch.then(_add_noise, strengths(attack.sigma), noise)
        case photometric.BrightnessAttack():
            return batch.then(multiply, strengths(attack.factor))
        case photometric.ContrastAttack():
            whole = batch.tensor([(0, 0, width, height)], torch.int64)
            return batch.then(_contrast, strengths(attack.factor), whole)
        case photometric.SaturationAttack():
            return batch.then(_saturation, strengths(attack.factor))
        case photometric.HueAttack():
            return batch.then(_hue, strengths(attack.degrees))
        case photometric.GreyAttack():
            return batch.then(_grey)
        case photometric.GammaAttack():
            return batch.then(_gamma, strengths(attack.gamma))
        case filters.SharpenAttack():
            inner = batch.tensor([(1, 1, width - 1, height - 1)], torch.int64)
            return batch.then(_sharpen, strengths(attack.factor), inner)
        case filters.BlurAttack():
            sigmas = torch.tensor(random.uniform(*attack.sigma, (count, 1))).float()
            taps = get_gaussian_kernel1d(2 * reach_of(attack) + 1, sigmas.clamp(min=_MIN_SIGMA))
            taps = functional.pad(taps, (max(0, blur_reach - reach_of(attack)),) * 2)
            return batch.then(_blur, batch.tensor(taps.numpy()), batch.size_on_canvas())
        case filters.MedianAttack():
            return batch.then(_median, attack.draw_reach(random), batch.size_on_canvas())
        case CaptionAttack():
            drawn = np.array([attack.draw(batch.size, random) for _ in range(count)])
            layers = batch.on_canvas(from_bytes(batch.tensor(drawn, torch.uint8)))
            return batch.then(_overlay, layers)
        case patching.CropoutAttack():
            boxes = [attack.draw_box(batch.size, random) for _ in range(count)]
            return batch.then(_cropout, batch.tensor(boxes, torch.int64), takes_covers=True)
        case patching.DropoutAttack():
            lots = batch.on_canvas(torch.rand(count, 1, height, width, device=batch.device))
            return batch.then(_dropout, lots, strengths(attack.keep), takes_covers=True)
    raise NotImplementedError(f"the attack {attack.kind} has no differentiable form")


def reach_of(blur: filters.BlurAttack) -> int:
    """Returns how many pixels the blur's widest kernel reaches to each side."""
    return math.ceil(3 * blur.sigma[1])


def multiply(images: Tensor, factors: Tensor) -> Tensor:
    return _clipped(images * factors)


def _clipped(images: Tensor) -> Tensor:
    """As `as_saved`, with no gradient beyond black and white. `clamp` has none at them either."""
    return as_saved(torch.where((images >= 0) & (images <= 1), images, images.detach()))


def _add_noise(images: Tensor, sigmas: Tensor, noise: Tensor) -> Tensor:
    return as_saved(images + sigmas * noise)


def _away_from(middles: Tensor, images: Tensor, factors: Tensor) -> Tensor:
    """Multiplies each value's distance from another picture, as Pillow's enhancers do."""
    return _clipped(middles + factors * (images - middles))


def _contrast(images: Tensor, factors: Tensor, whole: Tensor) -> Tensor:
    is_picture = box_mask(whole, images)
    means = (rgb_to_grayscale(images) * is_picture).sum((2, 3), keepdim=True) / is_picture.sum()
    return _away_from(means, images, factors)


def _saturation(images: Tensor, factors: Tensor) -> Tensor:
    return _away_from(rgb_to_grayscale(images), images, factors)


def _hue(images: Tensor, degrees: Tensor) -> Tensor:
    return as_saved(enhance.adjust_hue(images, degrees.flatten().deg2rad()))


def _grey(images: Tensor) -> Tensor:
    return as_saved(rgb_to_grayscale(images).repeat(1, 3, 1, 1))


def _gamma(images: Tensor, gammas: Tensor) -> Tensor:
    # The slope at black can be infinite, so black takes that of the next level.
    lifted = with_gradient_of(images.clamp(min=1 / 255), images)
    return as_saved(with_gradient_of(images**gammas, lifted**gammas))


def _sharpen(images: Tensor, factors: Tensor, inner: Tensor) -> Tensor:
    """Pillow's smoothing weighs a pixel as five of its neighbours, and leaves the outermost."""
    sums = functional.avg_pool2d(functional.pad(images, (1,) * 4), 3, stride=1) * 9
    smoothed = torch.where(box_mask(inner, images), (sums + 4 * images) / 13, images)
    return _away_from(smoothed, images, factors)


def _blur(images: Tensor, taps: Tensor, size: Tensor | None) -> Tensor:
    if size is not None:
        images = with_edges_repeated(images, size)
    return as_saved(filter2d_separable(images, taps, taps, "replicate"))


def _median(images: Tensor, reach: int, size: Tensor | None) -> Tensor:
    if size is not None:
        images = with_edges_repeated(images, size)
    side, padded = 2 * reach + 1, functional.pad(images, (reach,) * 4, "replicate")
    levels = to_levels(padded)
    medians = median_blur(levels, side)[..., reach:-reach, reach:-reach, None, None]
    windows, of_levels = (x.unfold(2, side, 1).unfold(3, side, 1) for x in (padded, levels))
    # Pixels that tie share the gradient. kornia's goes to one, which depends on the device.
    tied = of_levels == medians.round()
    return as_saved((windows * tied).sum((-2, -1)) / tied.sum((-2, -1)))


def _overlay(images: Tensor, layers: Tensor) -> Tensor:
    grey, opacity = layers.chunk(2, 1)
    return as_saved(images + opacity * (grey - images))


def _cropout(images: Tensor, covers: Tensor, boxes: Tensor) -> Tensor:
    return as_saved(torch.where(box_mask(boxes, images), images, covers))


def _dropout(images: Tensor, covers: Tensor, lots: Tensor, shares: Tensor) -> Tensor:
    return as_saved(torch.where(lots < shares, images, covers))
