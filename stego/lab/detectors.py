"""The built-in steganalysers, which are classifiers that tell containers from covers.

Each maps RGB pictures from 0 to 1 to one logit each, which is high for a container. Its attributes
say how it is trained: `evaluation/detector.py` describes them.
"""

import torch
from torch import Tensor, nn

from stego.lab.nets.block_transform import CHANNELS, ToCoefficients
from stego.lab.nets.layers import BlockLayer

_DCT_WIDTH = 64
# Batch normalisation undoes this factor. Larger kernels are only disturbed less by each step.
_FIRST_KERNEL_GAIN = 8


class DctDetector(nn.Module):
    """A small net that sees the size of each DCT coefficient on JPEG's grid, in grey levels."""

    lr = 4e-3
    least_photos = 50
    sees_whole_photos = True

    def __init__(self) -> None:
        super().__init__()
        self.to_coefficients = ToCoefficients(torch.full((CHANNELS,), 1 / 255))
        self.body = nn.Sequential(
            nn.Linear(CHANNELS, _DCT_WIDTH),
            BlockLayer(_DCT_WIDTH),
            BlockLayer(_DCT_WIDTH),
            nn.Linear(_DCT_WIDTH, 1),
        )

    def forward(self, images: Tensor) -> Tensor:
        sizes = self.to_coefficients(images).abs().log1p()
        logits: Tensor = self.body(sizes - 1).mean(dim=(1, 2, 3))
        return logits


class SrNet(nn.Module):
    """SRNet (Boroumand, Chen and Fridrich, 2019), with three input channels for colour.

    Its first seven layers do not pool, since averaging would wipe out the faint signal that they
    learn to separate from the picture. The last five sum that signal up.
    """

    crop = 32
    steps = 600

    def __init__(self) -> None:
        super().__init__()
        first = _convolution(3, 64)
        _start_as_high_pass(first.get_parameter("0.weight"))
        self.layers = nn.Sequential(
            first,
            nn.ReLU(),
            _convolution(64, 16),
            nn.ReLU(),
            *(_Residual(_two_convolutions(16, 16), nn.Identity()) for _ in range(5)),
            _halving(16, 16),
            _halving(16, 64),
            _halving(64, 128),
            _halving(128, 256),
            _two_convolutions(256, 512),
        )
        self.head = nn.Linear(512, 2, bias=False)
        nn.init.normal_(self.head.weight, std=0.01)
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        as_cover, as_container = self.head(self.layers(images - 0.5).mean(dim=(2, 3))).unbind(1)
        logits: Tensor = as_container - as_cover
        return logits


class _Residual(nn.Module):
    def __init__(self, body: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.body, self.shortcut = body, shortcut

    def forward(self, features: Tensor) -> Tensor:
        total: Tensor = self.body(features) + self.shortcut(features)
        return total


def _start_as_high_pass(kernels: Tensor) -> None:
    """Makes each row and column of random kernels sum to 0, so that smooth content cancels.

    The paper starts from plain random kernels, and needs thousands of steps to find such filters.
    """
    with torch.no_grad():
        kernels -= kernels.mean(dim=2, keepdim=True)
        kernels -= kernels.mean(dim=3, keepdim=True)
        kernels *= _FIRST_KERNEL_GAIN


def _halving(inputs: int, outputs: int) -> nn.Module:
    body = nn.Sequential(_two_convolutions(inputs, outputs), nn.AvgPool2d(3, stride=2, padding=1))
    return _Residual(body, _convolution(inputs, outputs, side=1, stride=2))


def _two_convolutions(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(_convolution(inputs, outputs), nn.ReLU(), _convolution(outputs, outputs))


def _convolution(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> nn.Module:
    """Returns a convolution with batch normalisation, which makes a bias needless."""
    convolution = nn.Conv2d(inputs, outputs, side, stride, padding=side // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))
