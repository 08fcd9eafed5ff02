"""Between a tile's tones and pixels: drawing it, and measuring it in a photo that has moved."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from stego.formats.mark.pilots import HIGHEST, LOWEST, TILE_SIDE
from stego.formats.mark.v1.format import BITS, PILOT_POWER, layout

RINGS = 8
"""What the nets set for a tone follows from its frequency, between this many knots."""

# A photo is folded onto this many bins a side. A pixel goes to the nearest, which costs under 1%.
_BINS = 384
_ACROSS, _DOWN = 2 * HIGHEST + 1, HIGHEST + 1


class Tile(nn.Module):
    """Coefficients are (N, tones, 2): each tone's cosine and sine."""

    places: Tensor
    radii: Tensor
    rings: Tensor
    pilots: Tensor
    bit_numbers: Tensor
    signs: Tensor

    def __init__(self) -> None:
        super().__init__()
        pilots, tones, bit_numbers, signs = layout()
        radii = np.hypot(*tones.T)
        knots = np.log(radii / LOWEST) / math.log(HIGHEST / LOWEST) * (RINGS - 1)
        constants = {
            "places": tones[:, 1] * _ACROSS + tones[:, 0] + HIGHEST,
            "radii": radii,
            "rings": (1 - np.abs(knots[:, None] - np.arange(RINGS))).clip(0),
            "pilots": np.stack([np.cos(pilots.phases), -np.sin(pilots.phases)], axis=1),
            "bit_numbers": bit_numbers,
            "signs": signs.astype(float),
        }
        for name, values in constants.items():
            tensor = torch.from_numpy(values)
            tensor = tensor.float() if tensor.is_floating_point() else tensor.long()
            self.register_buffer(name, tensor, persistent=False)

    def coefficients(self, bits: Tensor, amplitudes: Tensor) -> Tensor:
        """Returns a tile of power 1, whose tones follow `amplitudes`."""
        count = len(self.pilots)
        pilots = self.pilots * amplitudes[:count, None] * (2 * PILOT_POWER) ** 0.5
        others = (2 * bits - 1)[:, self.bit_numbers] * self.signs * amplitudes[count:, None]
        tones = torch.cat([pilots.expand(bits.shape[0], -1, -1), others], dim=1)
        return tones * (tones.square().sum((1, 2), keepdim=True) / 2).rsqrt()

    def to_bits(self, coefficients: Tensor) -> Tensor:
        """Sums each bit's coefficients, so that more is likelier to be a 1."""
        votes = (coefficients[:, len(self.pilots) :] * self.signs).flatten(1)
        numbers = self.bit_numbers.flatten().expand(votes.shape[0], -1)
        return votes.new_zeros(votes.shape[0], BITS).scatter_add(1, numbers, votes)

    def draw(self, coefficients: Tensor, height: int, width: int) -> Tensor:
        """Repeats the tile over (N, 1, height, width)."""
        places = self.places[:, None].expand(coefficients.shape[0], -1, 2)
        grid = coefficients.new_zeros(coefficients.shape[0], _DOWN * _ACROSS, 2)
        even, odd = grid.scatter(1, places, coefficients).view(-1, _DOWN, _ACROSS, 2).unbind(-1)
        cos_x, sin_x, cos_y, sin_y = self._waves(TILE_SIDE)
        tile = cos_y.T @ (even @ cos_x + odd @ sin_x) + sin_y.T @ (odd @ cos_x - even @ sin_x)
        rows, columns = (torch.arange(n, device=tile.device) % TILE_SIDE for n in (height, width))
        return tile.index_select(1, rows).index_select(2, columns)[:, None]

    def measure(self, planes: Tensor, to_tile: Tensor) -> Tensor:
        """Correlates (N, 1, H, W) with each tone. `to_tile` (N, 3, 3) takes pixels to tiles."""
        height, width = planes.shape[-2:]
        y, x = (torch.arange(n, device=planes.device) + 0.5 for n in (height, width))
        rows = to_tile[..., None, None]
        u, v, w = (rows[:, :, 0] * x + (rows[:, :, 1] * y[:, None] + rows[:, :, 2])).unbind(1)
        across, down = ((((each / w) % 1) * _BINS).long().clamp(0, _BINS - 1) for each in (u, v))
        bins, values = (down * _BINS + across).flatten(1), planes.flatten(1)
        folded = values.new_zeros(values.shape[0], _BINS**2).scatter_add(1, bins, values)
        folded = folded.view(-1, _BINS, _BINS)
        cos_x, sin_x, cos_y, sin_y = self._waves(_BINS)
        even, odd = cos_y @ folded, sin_y @ folded
        parts = [even @ cos_x.T - odd @ sin_x.T, even @ sin_x.T + odd @ cos_x.T]
        return torch.stack(parts, dim=-1).flatten(1, 2)[:, self.places]

    def _waves(self, samples: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Returns (cycles, samples) cosines and sines, for the tones across and for those down."""
        device = self.radii.device
        centres = (torch.arange(samples, device=device) + 0.5) * (2 * math.pi / samples)
        angles = torch.arange(-HIGHEST, HIGHEST + 1, device=device)[:, None] * centres
        cosines, sines = angles.cos(), angles.sin()
        return cosines, sines, cosines[HIGHEST:], sines[HIGHEST:]
