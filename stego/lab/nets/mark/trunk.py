"""What the nets of both marks share: layers over cells of 4x4 pixels, between two filter banks."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from stego.images.geometry import Size
from stego.lab.colour import luma_of
from stego.lab.nets.base import Axis, Input, Net
from stego.lab.nets.layers import BlockLayer, zeroed
from stego.lab.nets.mark.filters import (
    BANDS,
    CELL,
    Enlargement,
    FilterBank,
    band_frequencies,
    smoothed,
)
from stego.lab.nets.mark.strength import draw_jitter
from stego.lab.tensors import in_fp32
from stego.runtime.contract import Contract

# Local variances, in grey levels, below which a region counts as flat.
_FLAT_FOR_HIDING, _FLAT_FOR_READING = 9.0, 1.0
_QUIETEST_BAND = 0.05


class _CellNet(Net):
    def __init__(
        self, contract: Contract, width: int, depth: int, inputs: int, outputs: int
    ) -> None:
        super().__init__(contract)
        self.analysis, self.synthesis = FilterBank(), FilterBank()
        self.enlargement = Enlargement()
        self.stem = nn.Linear(BANDS + 2 + inputs, width)
        self.layers = nn.Sequential(*(BlockLayer(width) for _ in range(depth)))
        self.head = zeroed(nn.Linear(width, outputs))

    def _bands(self, images: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Returns each cell's coefficients, its variance in grey levels, and what describes it."""
        with in_fp32(images):
            luma = luma_of(images.float())[:, None]
            means = smoothed(functional.avg_pool2d(luma, CELL), 1)
            cells = self.analysis.analyse(luma - self.enlargement(means))
        cosines, sines = (cells * cells).unbind(-2)
        energies = cosines + sines
        variances = energies.sum(dim=-1, keepdim=True) / CELL**2
        logarithms = torch.log(torch.cat([energies, variances], dim=-1) + _QUIETEST_BAND) / 3
        return cells, variances, [logarithms, means.permute(0, 2, 3, 1) / 64 - 2]

    def _features(self, inputs: list[Tensor]) -> Tensor:
        features: Tensor = self.layers(self.stem(torch.cat(inputs, dim=-1)))
        return features


class MaskingNet(_CellNet):
    """Sets a pattern's strength in each cell and band, and takes some of the cover out there.

    Untrained, it masks by local contrast.
    """

    def __init__(self, contract: Contract, width: int, depth: int, inputs: int = 0) -> None:
        super().__init__(contract, width, depth, inputs=3 + inputs, outputs=2 * BANDS + 1)

    def draw(self, count: int, size: Size, device: torch.device) -> dict[str, Any]:
        return {"jitter": draw_jitter(count, size, device)}

    def _masking(self, covers: Tensor, *inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the cells' gains, the cuts from their coefficients, and their features."""
        cells, variances, described = self._bands(covers)
        colours = functional.avg_pool2d(covers.float(), CELL).permute(0, 2, 3, 1)
        given = [each[:, None, None].expand(*colours.shape[:3], -1) for each in inputs]

        features = self._features([*described, (2 * colours - 1) ** 7, *given])
        outputs = self.head(features).float()[..., None, :]
        with in_fp32(covers):
            variances = (variances + _FLAT_FOR_HIDING)[..., None]
            of_cell, of_bands, shares = outputs.split([1, BANDS, BANDS], dim=-1)
            masks = variances**0.25 * factor(of_cell)
            gains = masks * factor(of_bands)
            cuts = 0.1 * masks * variances.rsqrt() * shares * cells
            return gains, cuts, features


class CleaningNet(_CellNet):
    """Takes the photo away from a pattern, and weighs what is left by how sure it is.

    Untrained, it divides by local variance.
    """

    whitening: Tensor

    def __init__(self, contract: Contract, width: int, depth: int) -> None:
        super().__init__(contract, width, depth, inputs=2 * BANDS, outputs=3 * BANDS + 1)
        self.register_buffer("whitening", band_frequencies().clamp(0.5, 3) / 2)

    def evidence(self, images: Tensor) -> Tensor:
        """Returns (N, 1, H, W), whose correlation with a pattern says how likely that one is."""
        cells, variances, described = self._bands(images)
        variances = (variances + _FLAT_FOR_READING)[..., None]
        levelled = cells * (self.whitening * variances.rsqrt())
        outputs = self.head(self._features([*described, levelled.flatten(3)])).float()
        with in_fp32(images):
            of_cell, of_bands, fills = outputs.split([1, BANDS, 2 * BANDS], dim=-1)
            trust = variances**-0.25 * factor(of_cell[..., None, :])
            kept = levelled * factor(of_bands[..., None, :])
            cleaned = kept.add(fills.unflatten(-1, (2, BANDS)), alpha=0.2)
            return self.synthesis.synthesise(trust * cleaned)


def factor(outputs: Tensor) -> Tensor:
    """Returns 1 for 0, and never more than 55 or less than its inverse."""
    return torch.exp(4 * torch.tanh(outputs / 8))


def picture(channels: int) -> Input:
    return Input(1, channels, Axis("height", 256), Axis("width", 384))
