"""Losses: each takes a batch of outputs and their targets, and returns a scalar."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Annotated, ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from stego.config.fields import ByKind, Part, Positive
from stego.lab.colour import chroma_of, luma_of
from stego.lab.metrics import SSIM_WINDOW
from stego.lab.pretrained import lpips_on
from stego.registry import LOSSES

LOGITS_PER_UNIT = 4
"""Near even odds, this many logits make one unit of a bit's expected value."""

_SSIM_SIGMA = 1.5
_SSIM_FLOORS = 0.01**2, 0.03**2
_MS_SSIM_POWERS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)

Weight = Annotated[float, Field(ge=0)]


Measure = Callable[[Tensor, Tensor], Tensor]
"""Takes a batch of outputs and their targets, and returns a scalar."""


class Loss(Part):
    tasks: ClassVar[tuple[str, ...]] = ("pictures",)
    """The tasks whose secrets it can compare. With none, it suits any."""
    is_compilable: ClassVar[bool] = True

    weight: Weight = 1.0
    """This term's factor in the sum. With 0, it is only logged."""

    @abstractmethod
    def __call__(self, output: Tensor, target: Tensor) -> Tensor: ...

    def on(self, device: torch.device) -> Measure:
        """Returns the loss as a graph can take it, with any weights of its own on `device`."""
        return self


Losses = Annotated[tuple[Annotated[Loss, ByKind(LOSSES, "mse")], ...], Field(min_length=1)]


def term_names(losses: Sequence[Loss]) -> list[str]:
    """Returns what the logs call each term. A kind's second term is `KIND_2`."""
    names = []
    for number, loss in enumerate(losses):
        earlier = sum(each.kind == loss.kind for each in losses[:number])
        names.append(f"{loss.kind}_{earlier + 1}" if earlier else loss.kind)
    return names


class Mse(Loss):
    tasks = ()

    kind: Literal["mse"] = "mse"
    """The mean squared error. For bits it is HiDDeN's: that of each bit's unbounded estimate."""

    def __call__(self, output: Tensor, target: Tensor) -> Tensor:
        return functional.mse_loss(_as_values(output), target)


class L1(Loss):
    tasks = ()

    kind: Literal["l1"] = "l1"
    """The mean absolute error."""

    def __call__(self, output: Tensor, target: Tensor) -> Tensor:
        return functional.l1_loss(_as_values(output), target)


class Ssim(Loss):
    kind: Literal["ssim"] = "ssim"
    """1 less the SSIM that `evaluate` reports."""

    def __call__(self, output: Tensor, target: Tensor) -> Tensor:
        brightness, structure = _similarities(output, target)
        return 1 - (brightness * structure).mean()


class MsSsim(Loss):
    kind: Literal["ms-ssim"] = "ms-ssim"
    """1 less MS-SSIM, over as many of its five scales as fit: three at 64 pixels, all from 176."""

    def __call__(self, output: Tensor, target: Tensor) -> Tensor:
        powers = _MS_SSIM_POWERS[: (min(output.shape[-2:]) // SSIM_WINDOW).bit_length()]
        product = output.new_ones(())
        for scale, power in enumerate(powers, start=1):
            brightness, structure = _similarities(output, target)
            similarity = structure * brightness if scale == len(powers) else structure
            # A root has no slope at 0, and no value below.
            product = product * similarity.mean((2, 3)).clamp(min=1e-4) ** (power / sum(powers))
            output, target = (functional.avg_pool2d(each, 2) for each in (output, target))
        return 1 - product.mean()


class YCbCr(Loss):
    kind: Literal["ycbcr"] = "ycbcr"
    """The mean squared error in JPEG's luma and chroma, each with a weight."""
    luma: Weight = 1.0
    """The weight of luma's error."""
    chroma: Weight = 0.25
    """That of each of the two chroma errors, which the eye sees less."""

    def __call__(self, output: Tensor, target: Tensor) -> Tensor:
        errors = (output - target) / 255
        luma, chroma = (part(errors).square().mean() for part in (luma_of, chroma_of))
        return self.luma * luma + 2 * self.chroma * chroma


class Masked(Loss):
    kind: Literal["masked"] = "masked"
    """The squared error, in full where the target is flat, and less where texture hides it."""
    contrast: Positive = 0.03
    """The local deviation of luma, where white is 1, at which an error counts half."""

    def __call__(self, output: Tensor, target: Tensor) -> Tensor:
        luma = functional.pad(luma_of(target)[:, None] / 255, (SSIM_WINDOW // 2,) * 4, "replicate")
        variances = (_windowed(luma**2) - _windowed(luma) ** 2).clamp(min=0)
        return ((output - target).square() / (1 + variances / self.contrast**2)).mean()


class LowPass(Loss):
    kind: Literal["low-pass"] = "low-pass"
    """HiNet's: the mean squared error of the means of 2x2 pixels."""

    def __call__(self, output: Tensor, target: Tensor) -> Tensor:
        return functional.avg_pool2d(output - target, 2).square().mean()


class Lpips(Loss):
    kind: Literal["lpips"] = "lpips"
    """LPIPS on VGG-16, as `evaluate --metric lpips` has it. It needs `stego[lpips]`."""

    def __call__(self, output: Tensor, target: Tensor) -> Tensor:
        return self.on(output.device)(output, target)

    def on(self, device: torch.device) -> Measure:
        return lpips_on(device)


class CrossEntropy(Loss):
    tasks = ("bits", "marks", "files")

    kind: Literal["cross_entropy"] = "cross_entropy"
    """For bits: their binary cross-entropy."""

    def __call__(self, output: Tensor, target: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(output, target)


class LogCapacity(Loss):
    tasks = ("bits", "marks", "files")

    kind: Literal["log_capacity"] = "log_capacity"
    """For bits: the same reward for the same relative gain in any image, hard or easy."""
    floor: Positive = 0.05
    """Capacities well below this share of the bits are mostly chance, and count less."""

    def __call__(self, output: Tensor, target: Tensor) -> Tensor:
        most = math.asinh(1 / self.floor)
        return most - (capacities(output, target) / self.floor).asinh().mean()


def capacities(logits: Tensor, bits: Tensor) -> Tensor:
    """Returns the share of each image's bits that an ideal code could deliver from these logits."""
    entropies = functional.binary_cross_entropy_with_logits(logits, bits, reduction="none")
    return 1 - entropies.mean(dim=1) / math.log(2)


def _as_values(output: Tensor) -> Tensor:
    """Leaves pictures as they are, and turns (N, bits) logits into estimates of the bits."""
    return 0.5 + output / LOGITS_PER_UNIT if output.ndim == 2 else output


def _similarities(output: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Returns SSIM's two factors at each place. kornia gives only their product."""
    moments = _windowed(torch.cat([output, target, output**2 + target**2, output * target], dim=1))
    ours, theirs, squares, products = moments.chunk(4, dim=1)
    of_means, of_variances = _SSIM_FLOORS
    powers = ours**2 + theirs**2
    return (
        (2 * ours * theirs + of_means) / (powers + of_means),
        (2 * (products - ours * theirs) + of_variances) / (squares - powers + of_variances),
    )


def _windowed(planes: Tensor) -> Tensor:
    """Returns the means under SSIM's Gaussian window, wherever all of it fits."""
    offsets = torch.arange(SSIM_WINDOW, device=planes.device) - SSIM_WINDOW // 2
    count = planes.shape[1]
    taps = (-((offsets / _SSIM_SIGMA) ** 2) / 2).softmax(0).expand(count, 1, 1, -1)
    return functional.conv2d(functional.conv2d(planes, taps, groups=count), taps.mT, groups=count)
