"""Trains a steganalyser on some pairs of cover and container, and tests it on others."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from stego.errors import InputError
from stego.images.arrays import pixels_of
from stego.images.geometry import BLOCK, whole_part
from stego.lab.evaluation.intervals import interval
from stego.lab.nets.base import evaluating
from stego.lab.seeding import OwnGenerator
from stego.lab.tensors import described, from_bytes
from stego.registry import DETECTORS

DEFAULT_DETECTOR = "dct"
MAX_SIDE = 512
"""A detector sees at most the middle square of this side."""

Pair = tuple[Image.Image, Image.Image]
"""A cover and its container, of one size."""

_PAIRS_PER_STEP = 16
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Detector:
    """A steganalyser and its training. Its module's attributes replace the defaults below."""

    name: str
    steps: int = 800
    crop: int = 64
    """The side of the squares that it is trained on."""
    lr: float = 1e-3
    least_photos: int = 500
    """With fewer training photos than this, the result says that they are too few."""
    sees_whole_photos: bool = False
    """If not, a photo is cut into squares like those of training, and their logits are averaged."""

    @classmethod
    def parse(cls, spec: str) -> "Detector":
        """Reads `NAME[:STEPS[:CROP]]`."""
        name, *numbers = spec.split(":")
        if name not in DETECTORS:
            raise InputError(
                f"there is no detector {name!r}; choose from {', '.join(DETECTORS)}, "
                "or for one of your own, add --plugin"
            )
        if len(numbers) > 2 or not all(number.isdecimal() for number in numbers):
            raise InputError(f"detector {spec!r}: write it as {name}[:STEPS[:CROP]]")
        with OwnGenerator(0):
            net = cls(name).new_net()
        declared = {x.name: getattr(net, x.name) for x in fields(cls)[1:] if hasattr(net, x.name)}
        given: dict[str, Any] = dict(zip(("steps", "crop"), map(int, numbers), strict=False))
        detector = replace(cls(name, **declared), **given)
        if detector.steps < 20 or detector.crop not in range(BLOCK, MAX_SIDE + 1, BLOCK):
            raise InputError(
                f"detector {spec!r}: it needs at least 20 steps, "
                f"and a crop that is a multiple of {BLOCK}, up to {MAX_SIDE}"
            )
        return detector

    def new_net(self) -> nn.Module:
        net = DETECTORS[self.name]()
        if not isinstance(net, nn.Module) or not any(x.requires_grad for x in net.parameters()):
            raise InputError(
                f"the detector {self.name!r} should give a module with weights to train, "
                f"not {described(net)}"
            )
        return net

    def tested(
        self, training: Sequence[Pair], testing: Sequence[Pair], device: torch.device = _CPU
    ) -> dict[str, Any]:
        """Trains a new net on some pairs, and returns its accuracy and ROC curve on the others."""
        side = min(self.crop, *(min(whole_part(x.size, BLOCK)) for x, _ in [*training, *testing]))
        with OwnGenerator(0), torch.enable_grad():
            net = self._trained([_stacked(pair) for pair in training], side, device)
        with evaluating(net):
            logits = [self._photo_logits(net, _stacked(pair).to(device), side) for pair in testing]
        covers, containers = torch.stack(logits).cpu().T
        if not (covers.isfinite().all() and containers.isfinite().all()):
            raise InputError(f"the detector {self.name!r} gives NaN; give its module a lower lr")
        is_right = torch.stack([covers <= 0, containers > 0]).double()
        roc = _roc_curve(covers, containers)
        return {
            "accuracy": is_right.mean().item(),
            "interval": interval(is_right.mean(dim=0).tolist()),
            "auc": torch.trapezoid(roc[:, 1], roc[:, 0]).item(),
            "roc": roc.tolist(),
        }

    def _trained(self, pairs: Sequence[Tensor], side: int, device: torch.device) -> nn.Module:
        net = self.new_net().to(device)
        optimizer = torch.optim.AdamW(net.parameters(), self.lr)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, self.lr, self.steps, pct_start=0.1
        )
        labels = torch.tensor([0.0, 1.0], device=device).repeat(_PAIRS_PER_STEP)
        for _ in range(self.steps):
            # Both of a pair in one batch, so that the photo's content cancels out of the gradient.
            chosen = torch.randint(len(pairs), (_PAIRS_PER_STEP,)).tolist()
            crops = torch.cat([_random_crop(pairs[number], side) for number in chosen])
            logits = self._logits(net, crops.to(device))
            optimizer.zero_grad()
            functional.binary_cross_entropy_with_logits(logits, labels).backward()
            optimizer.step()
            schedule.step()
        return net

    def _photo_logits(self, net: nn.Module, pair: Tensor, side: int) -> Tensor:
        """Returns the logits of a whole cover and of its container."""
        if self.sees_whole_photos:
            return self._logits(net, pair)
        # (2, H, W, 3) becomes (2, squares, side, side, 3).
        squares = pair.unfold(1, side, side).unfold(2, side, side).flatten(1, 2).movedim(2, -1)
        return torch.stack([self._logits(net, of_one.contiguous()).mean() for of_one in squares])

    def _logits(self, net: nn.Module, pixels: Tensor) -> Tensor:
        """Returns each picture's logit of being a container, for uint8 (N, H, W, 3)."""
        output = net(from_bytes(pixels))
        if not isinstance(output, Tensor) or output.shape[:1] != pixels.shape[:1]:
            raise InputError(
                f"the detector {self.name!r} should return a score for each of {len(pixels)} "
                f"pictures, not {described(output)}"
            )
        has_two_classes = output.shape[1:] == (2,)
        if has_two_classes:
            return output[:, 1] - output[:, 0]
        return output.reshape(len(pixels), -1).mean(dim=1)


def _random_crop(pair: Tensor, side: int) -> Tensor:
    """Cuts the same square from both pictures. It lies on JPEG's grid."""
    places = ((length - side) // BLOCK + 1 for length in pair.shape[1:3])
    top, left = (BLOCK * int(torch.randint(count, ())) for count in places)
    return pair[:, top : top + side, left : left + side]


def _stacked(pair: Pair) -> Tensor:
    """Returns the whole blocks of both pictures, as uint8 (2, H, W, 3)."""
    width, height = whole_part(pair[0].size, BLOCK)
    return torch.cat([torch.from_numpy(pixels_of(each))[:, :height, :width] for each in pair])


def _roc_curve(covers: Tensor, containers: Tensor) -> Tensor:
    """Returns a row of false and true positive rate for each threshold, from (0, 0) to (1, 1)."""
    thresholds = torch.cat([covers, containers, torch.tensor([torch.inf])]).unique().flip(0)
    rates = [(each >= thresholds[:, None]).double().mean(dim=1) for each in (covers, containers)]
    return torch.stack(rates, dim=1)
