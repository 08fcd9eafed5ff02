"""The attacks that leave each pixel in its place, on tensors. Each image draws its own strength."""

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
from stego.attacks.base import Attack, Attacked, Range
from stego.attacks.geometric import draw_box
from stego.attacks.overlays import CaptionAttack
from stego.lab.tensors import constant_like, from_bytes, sent_to, to_levels, with_gradient_of

_MIN_SIGMA = 0.01  # kornia refuses 0.


def changed(attack: Attack, batch: Attacked[Tensor], random: Generator) -> Tensor:
    """Returns the images, not yet rounded."""
    images = batch.image

    def each(ends: Range) -> Tensor:
        return constant_like(random.uniform(*ends, (len(images), 1, 1, 1)), images)

    match attack:
        case photometric.NoiseAttack():
            return images + each(attack.sigma) * torch.randn_like(images)
        case photometric.BrightnessAttack():
            return enhance.adjust_brightness_accumulative(images, each(attack.factor))
        case photometric.ContrastAttack():
            return enhance.adjust_contrast_with_mean_subtraction(images, each(attack.factor))
        case photometric.SaturationAttack():
            return enhance.adjust_saturation_with_gray_subtraction(images, each(attack.factor))
        case photometric.HueAttack():
            return enhance.adjust_hue(images, each(attack.degrees).flatten().deg2rad())
        case photometric.GreyAttack():
            return rgb_to_grayscale(images).repeat(1, 3, 1, 1)
        case photometric.GammaAttack():
            # Not kornia's, which checks the powers on the device.
            gammas = each(attack.gamma)
            # The slope at black can be infinite, so black takes that of the next level.
            lifted = with_gradient_of(images.clamp(min=1 / 255), images)
            return with_gradient_of(images**gammas, lifted**gammas)
        case filters.SharpenAttack():
            factors = each(attack.factor).flatten()
            # The outermost pixels stay, and kornia refuses a picture that has no others.
            return enhance.sharpness(images, factors) if min(batch.size) > 2 else images
        case filters.BlurAttack():
            # Made on the host: kornia's own blur would read the sigmas back from a GPU.
            sigmas = torch.tensor(random.uniform(*attack.sigma, (len(images), 1))).float()
            side = 2 * math.ceil(3 * attack.sigma[1]) + 1
            taps = sent_to(get_gaussian_kernel1d(side, sigmas.clamp(min=_MIN_SIGMA)), images.device)
            return filter2d_separable(images, taps, taps, "replicate")
        case filters.MedianAttack():
            return _medians(images, attack.draw_reach(random))
        case CaptionAttack():
            drawn = np.array([attack.draw(batch.size, random) for _ in range(len(images))])
            grey, opacity = from_bytes(sent_to(torch.from_numpy(drawn), images.device)).chunk(2, 1)
            return images + opacity * (grey - images)
        case patching.CropoutAttack() if batch.cover is not None:
            kept = torch.zeros_like(images[:, :1], dtype=torch.bool)
            for mask in kept:
                left, top, right, bottom = draw_box(batch.size, attack.keep, random)
                mask[:, top:bottom, left:right].fill_(True)
            return torch.where(kept, images, batch.cover)
        case patching.DropoutAttack() if batch.cover is not None:
            kept = torch.rand_like(images[:, :1]) < each(attack.keep)
            return torch.where(kept, images, batch.cover)
    raise NotImplementedError(f"the attack {attack.kind} has no differentiable form")


def _medians(images: Tensor, reach: int) -> Tensor:
    side, padded = 2 * reach + 1, functional.pad(images, (reach,) * 4, "replicate")
    levels = to_levels(padded)
    medians = median_blur(levels, side)[..., reach:-reach, reach:-reach, None, None]
    windows, of_levels = (x.unfold(2, side, 1).unfold(3, side, 1) for x in (padded, levels))
    # Pixels that tie share the gradient. kornia's goes to one, which depends on the device.
    tied = of_levels == medians.round()
    return (windows * tied).sum((-2, -1)) / tied.sum((-2, -1))
