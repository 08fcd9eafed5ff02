"""The mark's Hnet and Rnet. Untrained, they mask by local contrast and divide by local variance."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from stego.formats.mark.format import BITS, PERIOD
from stego.lab.colour import luma_of
from stego.lab.nets.base import Axis, Input, ModelSettings, Net, Nets, Stage
from stego.lab.nets.layers import BlockLayer, Depth, Width
from stego.lab.nets.mark.filters import BANDS, CELL, FilterBank, band_frequencies, smoothed
from stego.lab.nets.mark.tile import RINGS, Tile
from stego.lab.nets.mark.visibility import visibility
from stego.lab.tensors import in_fp32
from stego.runtime.contract import Contract

# Training holds every mark to one cost: its visibility, and its squared error in grey levels.
_COST = 1.75
_COST_OF_ERROR = 0.08
# It draws strengths this far to either side, as a logarithm.
_STRENGTH_SPREAD = 0.3

# Local variances, in grey levels, below which a region counts as flat.
_FLAT_FOR_HIDING, _FLAT_FOR_READING = 9.0, 1.0
_QUIETEST_BAND = 0.05


class MarkSettings(ModelSettings):
    kind: Literal["mark"] = "mark"
    """A short text in a repeating tile, which outlasts crops and turns. Crops have 256 pixels."""
    width: Width = 64
    """Features per cell of 4x4 pixels."""
    depth: Depth = 2
    """Hnet's layers. Each one sees one cell further."""
    rnet_depth: Depth = 3
    """Rnet's layers."""

    def build(self) -> Nets:
        return Nets(MarkHnet(self.width, self.depth), MarkRnet(self.width, self.rnet_depth))


class _MarkNet(Net):
    def __init__(self, width: int, depth: int, inputs: int, outputs: int) -> None:
        super().__init__(Contract(size_multiple=CELL, min_side=128, bits=BITS, format="mark-1"))
        self.tile = Tile()
        self.analysis, self.synthesis = FilterBank(), FilterBank()
        self.stem = nn.Linear(BANDS + 2 + inputs, width)
        self.layers = nn.Sequential(*(BlockLayer(width) for _ in range(depth)))
        self.head = _zeroed(nn.Linear(width, outputs))

    def _bands(self, images: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Returns each cell's coefficients, its variance in grey levels, and what describes it."""
        with in_fp32(images):
            luma = luma_of(images.float())[:, None]
            means = smoothed(functional.avg_pool2d(luma, CELL), 1)
            background = functional.interpolate(means, scale_factor=CELL, mode="bilinear")
            cells = self.analysis.analyse(luma - background)
        energies = cells.square().sum(dim=-2)
        variances = energies.sum(dim=-1, keepdim=True) / CELL**2
        logarithms = torch.log(torch.cat([energies, variances], dim=-1) + _QUIETEST_BAND) / 3
        return cells, variances, [logarithms, means.permute(0, 2, 3, 1) / 64 - 2]

    def _run(self, features: list[Tensor]) -> Tensor:
        outputs: Tensor = self.head(self.layers(self.stem(torch.cat(features, dim=-1))))
        return outputs.float()


class MarkHnet(_MarkNet):
    """Sets the mark's strength in each cell and band, and takes some of the cover out there."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__(width, depth, inputs=3, outputs=2 * BANDS + 1)
        self.spectrum = nn.Parameter(torch.zeros(RINGS))

    def residuals(self, covers: Tensor, bits: Tensor) -> Tensor:
        """Returns (N, 1, H, W), at no set strength."""
        cells, variances, features = self._bands(covers)
        colours = functional.avg_pool2d(covers.float(), CELL).permute(0, 2, 3, 1)
        outputs = self._run([*features, (2 * colours - 1) ** 7])
        with in_fp32(covers):
            tile = self.tile
            amplitudes = tile.radii**-0.5 * torch.exp(tile.rings @ self.spectrum)
            pattern = tile.draw(tile.coefficients(bits.float(), amplitudes), *covers.shape[-2:])
            mask = (variances + _FLAT_FOR_HIDING) ** 0.25 * _factor(outputs[..., :1])
            gains, cuts = outputs[..., None, 1 : BANDS + 1], outputs[..., None, BANDS + 1 :]
            hosts = cells * torch.rsqrt(variances + _FLAT_FOR_HIDING)[..., None]
            shaped = self.synthesis.analyse(pattern) * _factor(gains) - 0.1 * cuts * hosts
            return self.synthesis.synthesise(mask[..., None] * shaped) / 255

    def forward(self, covers: Tensor, bits: Tensor) -> Tensor:
        """Hides at about the normal strength."""
        residuals = self.residuals(covers, bits)
        with in_fp32(covers):
            covers = covers.float()
            # Off the cells' grid, or Hnet would learn what averages out in just those blocks.
            top, left = torch.randint(2 * CELL, (2,)).tolist() if self.training else (0, 0)
            shown = visibility(covers[..., top:, left:], residuals[..., top:, left:])
            costs = shown + _COST_OF_ERROR * (255 * residuals).square().mean((1, 2, 3))
            gains = (_COST / costs).sqrt()
            if self.training:
                # A photo has one gain for all its parts, so a batch's crops half share theirs.
                gains = gains * (costs / costs.mean()) ** 0.25
                gains = gains * torch.exp(_STRENGTH_SPREAD * (2 * torch.rand_like(gains) - 1))
            return (covers + gains.view(-1, 1, 1, 1) * residuals).clamp(0, 1)

    def stages(self) -> dict[str, Stage]:
        covers, plane = _picture(3), _picture(1)
        hiding = {"covers": covers, "bits": Input(1, BITS)}
        return {
            "residual": Stage(self.residuals, hiding, ["residuals"]),
            "visibility": Stage(visibility, {"covers": covers, "residuals": plane}, ["visibility"]),
        }


class MarkRnet(_MarkNet):
    """Takes the photo away from the mark, and weighs what is left by how sure it is."""

    whitening: Tensor

    def __init__(self, width: int, depth: int) -> None:
        super().__init__(width, depth, inputs=2 * BANDS, outputs=3 * BANDS + 1)
        self.register_buffer("whitening", band_frequencies().clamp(0.5, 3) / 2)
        self.ring_weights = nn.Sequential(
            nn.Linear(RINGS + 2, 32), nn.SiLU(), _zeroed(nn.Linear(32, RINGS))
        )

    def evidence(self, images: Tensor) -> Tensor:
        """Returns (N, 1, H, W), whose correlation with a tile says how likely that tile is."""
        cells, variances, features = self._bands(images)
        variances = (variances + _FLAT_FOR_READING)[..., None]
        levelled = cells * self.whitening * variances.rsqrt()
        outputs = self._run([*features, levelled.flatten(3)])
        with in_fp32(images):
            trust = variances**-0.25 * _factor(outputs[..., None, :1])
            gains, fills = outputs[..., None, 1 : BANDS + 1], outputs[..., BANDS + 1 :]
            cleaned = levelled * _factor(gains) + 0.2 * fills.unflatten(-1, (2, BANDS))
            return self.synthesis.synthesise(trust * cleaned)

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
            shrinkage = torch.log(areas.abs() * PERIOD**2 / to_tile[:, 2:, 2] ** 2 + 1e-6)
            shape = powers.log() - powers.log().mean(dim=1, keepdim=True)
            state = torch.cat([shape, shrinkage, torch.asinh(clarity) - 1], dim=1)
            weights = 0.2 * torch.sqrt(clarity**2 + 0.1) * _factor(self.ring_weights(state))
            return tile.to_bits(levelled * (weights @ tile.rings.T)[..., None])

    def forward(self, images: Tensor, from_attacked: Tensor | None = None) -> Tensor:
        """`from_attacked` takes pixels back to the container's. Without it, nothing has moved."""
        if from_attacked is None:
            from_attacked = torch.eye(3, device=images.device).expand(images.shape[0], 3, 3)
        to_tile = torch.cat([from_attacked[:, :2] / PERIOD, from_attacked[:, 2:]], dim=1)
        return self.logits(self.evidence(images), to_tile)

    def stages(self) -> dict[str, Stage]:
        reading = {"evidence": _picture(1), "to_tile": Input(1, 3, 3)}
        return {
            "evidence": Stage(self.evidence, {"images": _picture(3)}, ["evidence"]),
            "logits": Stage(self.logits, reading, ["logits"]),
        }


def _factor(outputs: Tensor) -> Tensor:
    """Returns 1 for 0, and never more than 55 or less than its inverse."""
    return torch.exp(4 * torch.tanh(outputs / 8))


def _zeroed(layer: nn.Linear) -> nn.Linear:
    with torch.no_grad():
        layer.weight.zero_()
        layer.bias.zero_()
    return layer


def _picture(channels: int) -> Input:
    return Input(1, channels, Axis("height", 256), Axis("width", 384))
