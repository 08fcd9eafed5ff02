"""mark-1's Hnet and Rnet, which carry a tile of tones."""

from typing import Literal

import torch
from torch import Tensor, nn

from stego.formats.mark.pilots import TILE_SIDE
from stego.formats.mark.v1.format import BITS
from stego.lab.nets.base import Input, ModelSettings, Nets, Stage
from stego.lab.nets.layers import Depth, Width, zeroed
from stego.lab.nets.mark.filters import CELL
from stego.lab.nets.mark.strength import Jitter, gains_for, jittered_visibility
from stego.lab.nets.mark.tile import RINGS, Tile
from stego.lab.nets.mark.trunk import CleaningNet, MaskingNet, factor, picture
from stego.lab.nets.mark.visibility import visibility
from stego.lab.tensors import in_fp32
from stego.runtime.contract import Contract

# Training holds every mark to one cost: its visibility, and its squared error in grey levels.
_COST = 1.75
_COST_OF_ERROR = 0.08

_CONTRACT = Contract(size_multiple=CELL, min_side=128, bits=BITS, format="mark-1")


class MarkSettings(ModelSettings):
    kind: Literal["mark"] = "mark"
    """mark-1's repeating tile, with the keys of `mark-2`. Crops have 256 pixels."""
    width: Width = 64
    """Features per cell of 4x4 pixels."""
    depth: Depth = 2
    """Hnet's layers. Each one sees one cell further."""
    rnet_depth: Depth = 3
    """Rnet's layers."""

    def build(self) -> Nets:
        return Nets(MarkHnet(self.width, self.depth), MarkRnet(self.width, self.rnet_depth))


class MarkHnet(MaskingNet):
    def __init__(self, width: int, depth: int) -> None:
        super().__init__(_CONTRACT, width, depth)
        self.tile = Tile()
        self.spectrum = nn.Parameter(torch.zeros(RINGS))

    def residuals(self, covers: Tensor, bits: Tensor) -> Tensor:
        """Returns (N, 1, H, W), at no set strength."""
        gains, cuts, _ = self._masking(covers)
        with in_fp32(covers):
            tile = self.tile
            amplitudes = tile.radii**-0.5 * torch.exp(tile.rings @ self.spectrum)
            pattern = tile.draw(tile.coefficients(bits.float(), amplitudes), *covers.shape[-2:])
            return self.synthesis.synthesise(self.synthesis.analyse(pattern) * gains - cuts) / 255

    def forward(self, covers: Tensor, bits: Tensor, jitter: Jitter | None = None) -> Tensor:
        """Hides at about the normal strength."""
        residuals = self.residuals(covers, bits)
        with in_fp32(covers):
            covers = covers.float()
            shown = jittered_visibility(covers, residuals, jitter)
            costs = shown + _COST_OF_ERROR * (255 * residuals).square().mean((1, 2, 3))
            return (covers + gains_for(costs / _COST, jitter) * residuals).clamp(0, 1)

    def stages(self) -> dict[str, Stage]:
        covers, plane = picture(3), picture(1)
        hiding = {"covers": covers, "bits": Input(1, BITS)}
        return {
            "residual": Stage(self.residuals, hiding, ["residuals"]),
            "visibility": Stage(visibility, {"covers": covers, "residuals": plane}, ["visibility"]),
        }


class MarkRnet(CleaningNet):
    def __init__(self, width: int, depth: int) -> None:
        super().__init__(_CONTRACT, width, depth)
        self.tile = Tile()
        self.ring_weights = nn.Sequential(
            nn.Linear(RINGS + 2, 32), nn.SiLU(), zeroed(nn.Linear(32, RINGS))
        )

    def logits(self, evidence: Tensor, to_tile: Tensor) -> Tensor:
        """Reads the bits, given the homographies (N, 3, 3) from pixels to tiles."""
        with in_fp32(evidence):
            tile, count = self.tile, len(self.tile.pilots)
            measured = tile.measure(evidence, to_tile)
            rings = tile.rings[count:]
            powers = measured[:, count:].square().mean(dim=-1) @ (rings / rings.sum(dim=0)) + 1e-6
            levelled = measured * (powers.rsqrt() @ tile.rings.T)[..., None]
            # How clear the pilots are, and how far the tile has shrunk, tell which rings are left.
            clarity = (levelled[:, :count] * tile.pilots).sum(dim=-1).mean(dim=-1, keepdim=True)
            areas = to_tile[:, :1, 0] * to_tile[:, 1:2, 1] - to_tile[:, :1, 1] * to_tile[:, 1:2, 0]
            shrinkage = torch.log(areas.abs() * TILE_SIDE**2 / to_tile[:, 2:, 2] ** 2 + 1e-6)
            shape = powers.log() - powers.log().mean(dim=1, keepdim=True)
            state = torch.cat([shape, shrinkage, torch.asinh(clarity) - 1], dim=1)
            weights = 0.2 * torch.sqrt(clarity**2 + 0.1) * factor(self.ring_weights(state))
            return tile.to_bits(levelled * (weights @ tile.rings.T)[..., None])

    def forward(self, images: Tensor, from_attacked: Tensor | None = None) -> Tensor:
        """`from_attacked` takes pixels back to the container's. Without it, nothing has moved."""
        if from_attacked is None:
            from_attacked = torch.eye(3, device=images.device).expand(images.shape[0], 3, 3)
        to_tile = torch.cat([from_attacked[:, :2] / TILE_SIDE, from_attacked[:, 2:]], dim=1)
        return self.logits(self.evidence(images), to_tile)

    def stages(self) -> dict[str, Stage]:
        reading = {"evidence": picture(1), "to_tile": Input(1, 3, 3)}
        return {
            "evidence": Stage(self.evidence, {"images": picture(3)}, ["evidence"]),
            "logits": Stage(self.logits, reading, ["logits"]),
        }
