"""The waves of a 32x32 grid of cells, at any size of picture.

Each cell has four: its mean, a slope across, a slope down, and a saddle. They are the lowest of a
block's DCT, with their edges smoothed away, and orthonormal. Edges would show on smooth covers, and
be lost to a resize. One kind of wave alone would show as a weave.
"""

import math

import torch
from torch import Tensor, nn

from stego.formats.message.format import CELLS, REFERENCE_SIDE, WAVES_PER_CELL

# The deviation, in cells, of the blur that takes the edges away.
_SOFTNESS = 0.2


class CarrierBasis(nn.Module):
    series: Tensor
    places: Tensor

    def __init__(self, bits: int) -> None:
        super().__init__()
        # Both are stored with the weights, so that a model's containers never depend on this code.
        self.register_buffer("series", _series().float())
        self.register_buffer("places", _places(bits))

    def along(self, pixels: int) -> Tensor:
        """Returns (64, pixels): each cell's mean, and then each one's slope, along one axis."""
        return self.series @ _cosines(pixels, self.series)

    def second_derivative_along(self, pixels: int) -> Tensor:
        """Returns what a blur takes a little of from each coefficient."""
        frequencies = torch.arange(REFERENCE_SIDE, device=self.series.device) / CELLS
        return (self.series * frequencies**2) @ _cosines(pixels, self.series)

    def to_bits(self, cells: Tensor) -> Tensor:
        """Picks the carriers (N, bits) out of (N, 32, 32, 3)."""
        return cells.flatten(1)[:, self.places]

    def to_cells(self, values: Tensor) -> Tensor:
        """Undoes `to_bits`, with 0 for the waves that carry nothing."""
        cells = values.new_zeros(values.shape[0], CELLS * CELLS * WAVES_PER_CELL)
        places = self.places.expand(values.shape[0], -1)
        return cells.scatter(1, places, values).view(-1, CELLS, CELLS, WAVES_PER_CELL)

    def draw(self, values: Tensor, down: Tensor, across: Tensor) -> Tensor:
        """Draws (N, bits) coefficients as (N, H, W) grey levels."""
        cells = nn.functional.pad(self.to_cells(values), (1, 0)).view(-1, CELLS, CELLS, 2, 2)
        grid = cells.permute(0, 3, 1, 4, 2).reshape(-1, 2 * CELLS, 2 * CELLS)
        return down.T @ (grid / REFERENCE_SIDE) @ across


def measure(planes: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """Projects (N, H, W) grey levels to (N, 32, 32, 4) coefficients."""
    grid = down @ planes @ across.T * REFERENCE_SIDE / (down.shape[1] * across.shape[1])
    return grid.view(-1, 2, CELLS, 2, CELLS).permute(0, 2, 4, 1, 3).flatten(3)


def _cosines(pixels: int, like: Tensor) -> Tensor:
    """Returns (256, pixels), with zeros for those that are too fine for so few pixels."""
    terms = torch.arange(REFERENCE_SIDE, dtype=like.dtype, device=like.device)[:, None]
    centres = (torch.arange(pixels, dtype=like.dtype, device=like.device) + 0.5) / pixels
    scales = (terms.float() + 1).clamp(max=2).sqrt() * (terms < pixels)
    return scales * torch.cos(math.pi * terms * centres)


def _series() -> Tensor:
    position = (
        (torch.arange(4 * REFERENCE_SIDE, dtype=torch.float64) + 0.5) * CELLS / (4 * REFERENCE_SIDE)
    )
    means = (position.floor() == torch.arange(CELLS)[:, None]).double()
    slopes = means * math.sqrt(2) * torch.cos(math.pi * position.frac())
    blur = torch.exp(-((_SOFTNESS * math.pi * torch.arange(REFERENCE_SIDE) / CELLS) ** 2) / 2)
    smooth = torch.cat([means, slopes]) @ _cosines(len(position), position).T * blur
    # The orthonormal set that is nearest to them.
    left, _, right = torch.linalg.svd(smooth, full_matrices=False)
    nearest: Tensor = left @ right
    return nearest


def _places(bits: int) -> Tensor:
    """Spreads the bits evenly over cells, and by chance over kinds: one kind shows a weave."""
    random = torch.Generator().manual_seed(0)
    kinds = torch.rand(CELLS**2, WAVES_PER_CELL, generator=random).argsort(dim=1)
    cells = torch.randperm(CELLS**2, generator=random)
    return (cells[:, None] * WAVES_PER_CELL + kinds).T.flatten()[:bits].sort().values
