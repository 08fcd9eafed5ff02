"""A small steganalysis classifier: it learns to tell containers from covers."""

from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from stego.images.arrays import pixels_of
from stego.images.geometry import BLOCK, whole_part
from stego.lab.evaluation.intervals import interval
from stego.lab.nets.block_transform import CHANNELS, ToCoefficients
from stego.lab.nets.layers import BlockLayer
from stego.lab.seeding import OwnGenerator
from stego.lab.tensors import from_bytes

Pair = tuple[Image.Image, Image.Image]
"""A cover and its container, of one size."""

_WIDTH = 64
_STEPS = 800
_PAIRS_PER_STEP = 16
_CROP = 64
_RATE = 4e-3


class _Detector(nn.Module):
    """It sees the size of each DCT coefficient on JPEG's grid, in grey levels."""

    def __init__(self) -> None:
        super().__init__()
        self.to_coefficients = ToCoefficients(torch.full((CHANNELS,), 1 / 255))
        self.body = nn.Sequential(
            nn.Linear(CHANNELS, _WIDTH),
            BlockLayer(_WIDTH),
            BlockLayer(_WIDTH),
            nn.Linear(_WIDTH, 1),
        )

    def forward(self, pixels: Tensor) -> Tensor:
        """Returns each picture's logit of being a container, for uint8 (N, H, W, 3)."""
        sizes = self.to_coefficients(from_bytes(pixels)).abs().log1p()
        logits: Tensor = self.body(sizes - 1).mean(dim=(1, 2, 3))
        return logits


def detect(training: Sequence[Pair], testing: Sequence[Pair]) -> dict[str, Any]:
    """Trains on some pairs, and returns the accuracy and the AUC on the others."""
    with OwnGenerator(0), torch.enable_grad():
        detector = _trained([_stacked(pair) for pair in training])
    with torch.no_grad():
        covers, containers = torch.stack([detector(_stacked(pair)) for pair in testing]).T
    is_right = torch.cat([covers <= 0, containers > 0])
    wins = (containers[:, None] - covers).sign() / 2 + 0.5
    return {
        "accuracy": is_right.double().mean().item(),
        "interval": interval(is_right.view(2, -1).double().mean(dim=0).tolist()),
        "auc": wins.double().mean().item(),
    }


def _stacked(pair: Pair) -> Tensor:
    width, height = whole_part(pair[0].size, BLOCK)
    return torch.cat([torch.from_numpy(pixels_of(each))[:, :height, :width] for each in pair])


def _trained(pairs: Sequence[Tensor]) -> _Detector:
    detector = _Detector()
    optimizer = torch.optim.AdamW(detector.parameters(), _RATE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _RATE, _STEPS, pct_start=0.1)
    side = min(_CROP, *(length for pair in pairs for length in pair.shape[1:3]))
    labels = torch.tensor([0.0, 1.0]).repeat(_PAIRS_PER_STEP)
    for _ in range(_STEPS):
        # Both of a pair in one batch, so that the photo's content cancels out of the gradient.
        chosen = torch.randint(len(pairs), (_PAIRS_PER_STEP,)).tolist()
        logits = detector(torch.cat([_crop(pairs[number], side) for number in chosen]))
        optimizer.zero_grad()
        functional.binary_cross_entropy_with_logits(logits, labels).backward()
        optimizer.step()
        schedule.step()
    return detector


def _crop(pair: Tensor, side: int) -> Tensor:
    top, left = (BLOCK * int(torch.randint((n - side) // BLOCK + 1, ())) for n in pair.shape[1:3])
    return pair[:, top : top + side, left : left + side]
