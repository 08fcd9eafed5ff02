"""mark-2's Hnet and Rnet, which carry a sign on every chip.

They train without the pilots, which Hnet would learn to filter out.
"""

import math
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from stego.formats.mark.v2.format import BLOCK, CHIPS, FREQUENCIES, MIN_SIDE, WHOLE_NET_FORM
from stego.lab.colour import luma_of
from stego.lab.nets.base import Axis, Input, ModelSettings, Nets, Stage
from stego.lab.nets.layers import BlockLayer, Depth, Width, zeroed
from stego.lab.nets.mark.chips import Chips
from stego.lab.nets.mark.filters import BANDS, CELL
from stego.lab.nets.mark.strength import Jitter, gains_for, jittered_visibility
from stego.lab.nets.mark.trunk import CleaningNet, MaskingNet, factor, picture
from stego.lab.nets.mark.visibility import visibility
from stego.lab.tensors import in_fp32, with_mps_fallback
from stego.runtime.contract import Contract

RAW_BITS = WHOLE_NET_FORM.codeword_bits
_CONTRACT = Contract(size_multiple=BLOCK, min_side=MIN_SIDE, bits=RAW_BITS, format="mark-2")

# Training holds a container to this visibility, to this squared error, or to a blend of the two.
_VISIBILITY, _ERROR = 1.6, 6.5
_PLAIN_AIM = (0.5, 0.3)
# For each chip: how Hnet's move bends with what the cover and the pattern have there.
_BENDS = 3


class Mark2Settings(ModelSettings):
    kind: Literal["mark-2"] = "mark-2"
    """Marks, texts and files on chips that do not repeat, which outlast crops and turns."""
    width: Width = 64
    """Features per cell of 4x4 pixels."""
    depth: Depth = 2
    """Hnet's layers. Each one sees one cell further."""
    rnet_depth: Depth = 3
    """Rnet's layers."""

    def build(self) -> Nets:
        return Nets(Mark2Hnet(self.width, self.depth), Mark2Rnet(self.width, self.rnet_depth))


class Mark2Hnet(MaskingNet):
    """Masks the chips, and then moves each by what the cover already has there.

    Its aims (N, 2) are the scale that the photo may be shrunk to, and the share of the cost that is
    squared error, against visibility.
    """

    spectrum: Tensor

    def __init__(self, width: int, depth: int) -> None:
        super().__init__(_CONTRACT, width, depth, inputs=2)
        self.chips = Chips()
        powers = 1 / torch.tensor(FREQUENCIES + 0.5).float().norm(dim=1)
        spectrum = (powers * BLOCK**2 / powers.sum()).sqrt()
        self.register_buffer("spectrum", spectrum, persistent=False)
        self.blocks = nn.Sequential(nn.Linear(width + CHIPS, width), BlockLayer(width))
        self.moves = zeroed(nn.Linear(width, (2 + _BENDS) * CHIPS))

    def masks(self, covers: Tensor, aims: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Returns all that follows from the cover alone, for `residuals`."""
        described = torch.stack([2 * aims[:, 0].log() + 0.7, 2 * aims[:, 1] - 1], dim=1)
        gains, cuts, features = self._masking(covers, described)
        with in_fp32(covers):
            base = -self.synthesis.synthesise(cuts)
            hosts = self.chips.analyse(luma_of(covers.float())[:, None])
            levels = _pooled(gains.mean(dim=-1)) * self.spectrum
        sizes = torch.log(hosts.square() + 1) / 3
        outputs = self.moves(self.blocks(torch.cat([_pooled(features), sizes], dim=-1)))
        with in_fp32(covers):
            along, back, *bends = outputs.float().unflatten(-1, (-1, CHIPS)).unbind(-2)
            soft = hosts / levels.detach()
            # A sign is 1 or -1, so any move is a part that follows it and a part that does not.
            odd, even = torch.tanh(soft / 4), torch.tanh(soft / 16)
            along = along + bends[0] * odd.square() + bends[1] * even.square()
            moves = torch.stack([along, back * odd + bends[2] * even], dim=-2)
            return gains, base, 0.3 * levels[..., None, :] * moves

    def residuals(
        self, gains: Tensor, base: Tensor, moves: Tensor, signs: Tensor, pilots: Tensor
    ) -> Tensor:
        """Returns (N, 1, H, W), at no set strength. Signs alone have a power of 1."""
        with in_fp32(gains):
            pattern = self.chips.synthesise(signs * self.spectrum) + pilots
            masked = self.synthesis.synthesise(self.synthesis.analyse(pattern) * gains)
            moved = self.chips.synthesise(signs * moves[..., 0, :] + moves[..., 1, :])
            return (masked + moved + base) / 255

    def forward(
        self, covers: Tensor, bits: Tensor, aims: Tensor | None = None, jitter: Jitter | None = None
    ) -> Tensor:
        """Hides any number of bits at about the normal strength, with no pilots or header."""
        if aims is None:
            aims = covers.new_tensor(_PLAIN_AIM).expand(covers.shape[0], -1)
        gains, base, moves = self.masks(covers, aims)
        signs = self.chips.spread(bits.float(), moves.shape[1], moves.shape[2])
        residuals = self.residuals(gains, base, moves, signs, torch.zeros_like(base))
        with in_fp32(covers):
            covers, prices = covers.float(), aims[:, 1]
            shown = jittered_visibility(covers, residuals, jitter)
            errors = (255 * residuals).square().mean((1, 2, 3))
            costs = (1 - prices) * shown / _VISIBILITY + prices * errors / _ERROR
            return (covers + gains_for(costs, jitter) * residuals).clamp(0, 1)

    def stages(self) -> dict[str, Stage]:
        covers, plane = picture(3), picture(1)
        cells = Axis("cell_rows", 256 // CELL), Axis("cell_columns", 384 // CELL)
        blocks = Axis("rows", 256 // BLOCK), Axis("columns", 384 // BLOCK)
        masks = {
            "gains": Input(1, *cells, 1, BANDS),
            "base": plane,
            "moves": Input(1, *blocks, 2, CHIPS),
        }
        hiding = {**masks, "signs": Input(1, *blocks, CHIPS), "pilots": plane}
        return {
            "masks": Stage(self.masks, {"covers": covers, "aims": Input(1, 2)}, list(masks)),
            "residual": Stage(self.residuals, hiding, ["residuals"]),
            "visibility": Stage(visibility, {"covers": covers, "residuals": plane}, ["visibility"]),
        }


class Mark2Rnet(CleaningNet):
    """Cleans a photo as it lies, and weighs each chip once the photo has been put in place."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__(_CONTRACT, width, depth)
        self.chips = Chips()
        self.blocks = nn.Sequential(nn.Linear(4 * CHIPS + 2, width), BlockLayer(width))
        self.weighing = zeroed(nn.Linear(width, 4 * CHIPS))

    def planes(self, images: Tensor) -> Tensor:
        """Returns (N, 2, H, W): the evidence, and the luma."""
        with in_fp32(images):
            luma = luma_of(images.float())[:, None]
        return torch.cat([self.evidence(images), luma], dim=1)

    def logits(self, planes: Tensor, scales: Tensor) -> Tensor:
        """Reads the chips of planes that are in place. The photo came at `scales` (N,) of that."""
        with in_fp32(planes):
            evidence, hosts = (self.chips.analyse(each) for each in planes.split(1, dim=1))
            means = functional.avg_pool2d(planes[:, 1:], BLOCK).permute(0, 2, 3, 1) / 64 - 2
            shrinkage = (2 * scales.log() + 0.7).view(-1, 1, 1, 1).expand_as(means)
            sizes = [torch.log(evidence.square() + 0.01) / 3, torch.log(hosts.square() + 1) / 3]
            described = [*sizes, torch.tanh(evidence / 2), torch.tanh(hosts / 8), means, shrinkage]
        outputs = self.weighing(self.blocks(torch.cat(described, dim=-1))).float()
        with in_fp32(planes):
            weights, shares, ranges, fills = outputs.unflatten(-1, (-1, CHIPS)).unbind(-2)
            own = shares * torch.tanh(hosts * factor(ranges) / 8)
            logits: Tensor = 0.2 * factor(weights) * (evidence + own + 0.2 * fills)
            return logits

    def forward(
        self, images: Tensor, warps: Tensor | None = None, size: tuple[int, int] | None = None
    ) -> Tensor:
        """Reads `RAW_BITS` in place; or a bit a chip, where a container of `size` was warped."""
        planes = self.planes(images)
        if warps is None or size is None:
            logits = self.logits(planes, planes.new_ones(planes.shape[0]))
            return self.chips.despread(logits, RAW_BITS)
        with in_fp32(planes):
            across, down = (torch.arange(side, device=planes.device) + 0.5 for side in size)
            placed, is_inside = _in_place(planes, warps, across, down)
            areas = warps[:, 0, 0] * warps[:, 1, 1] - warps[:, 0, 1] * warps[:, 1, 0]
        logits = self.logits(placed, areas.abs().sqrt() / warps[:, 2, 2].abs()) * is_inside
        return self.chips.despread(logits, math.prod(logits.shape[1:]))

    def stages(self) -> dict[str, Stage]:
        planes, warps = picture(2), Input(1, 3, 3)
        centres = {"across": Input(Axis("columns", 320)), "down": Input(Axis("rows", 192))}
        placing = {"planes": planes, "warps": warps, **centres}
        return {
            "planes": Stage(self.planes, {"images": picture(3)}, ["planes"]),
            "place": Stage(_in_place, placing, ["placed", "is_inside"]),
            "logits": Stage(self.logits, {"planes": planes, "scales": Input(1)}, ["logits"]),
        }


def _in_place(planes: Tensor, warps: Tensor, across: Tensor, down: Tensor) -> tuple[Tensor, Tensor]:
    """Samples the planes where `warps` take these points. Also says which blocks lie in them."""
    rows = warps[..., None, None]
    x, y, w = (rows[:, :, 0] * across + (rows[:, :, 1] * down[:, None] + rows[:, :, 2])).unbind(1)
    grid = torch.stack([x / (w * planes.shape[3]), y / (w * planes.shape[2])], dim=-1) * 2 - 1

    def sample(planes: Tensor, grid: Tensor) -> Tensor:
        return functional.grid_sample(planes, grid, "bicubic", "border", align_corners=False)

    middles = grid[:, BLOCK // 2 :: BLOCK, BLOCK // 2 :: BLOCK]
    is_inside = middles.abs().amax(dim=-1, keepdim=True) < 1
    return with_mps_fallback(sample, planes, grid), is_inside.float()


def _pooled(cells: Tensor) -> Tensor:
    """Averages (N, rows, columns, features) of cells over each block."""
    return functional.avg_pool2d(cells.permute(0, 3, 1, 2), BLOCK // CELL).permute(0, 2, 3, 1)
