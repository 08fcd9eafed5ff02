"""The message Hnet and Rnet. Untrained they are a plain lattice, and they learn to correct it."""

import math
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from stego.config.fields import Int
from stego.formats.message.format import (
    CELLS,
    MIN_SIDE,
    WAVES_PER_CELL,
    compensate_clipping,
    nominal_step,
)
from stego.lab.colour import luma_of
from stego.lab.nets.base import Axis, Input, ModelSettings, Net, Nets, Stage, images_for
from stego.lab.nets.layers import BlockLayer, Depth, Width, zeroed
from stego.lab.nets.message.basis import CarrierBasis, measure
from stego.lab.nets.message.features import (
    CONTEXT_FEATURES,
    CORRECTION_TERMS,
    CellFeatures,
    cell_features,
)
from stego.lab.tensors import in_fp32, with_gradient_of
from stego.runtime.contract import Contract

# About what a resize or clipping does to a coefficient, as a share of a term of the correction.
_CORRECTION_SCALE = 0.01
# Training draws steps this far to either side, as a logarithm, to meet every strength.
_STEP_SPREAD = 0.3
_FAVOUR_FOR_CORRECTING = 0.04

# Shares of the nominal step: a subtle text on white, dimmed, and a strong one, brightened.
_MIN_STEP, _MAX_STEP = 0.3, 2.4
_STEP_CANDIDATES = 520
# Flat cells fit a third of the step as well as the step itself.
_FAVOUR_FOR_LARGER = 0.02


class MessageSettings(ModelSettings):
    kind: Literal["message"] = "message"
    """Bits that outlast a resize and JPEG, with strengths. Crops have 128 pixels or more."""
    bits: Annotated[Int, Field(ge=256, le=WAVES_PER_CELL * CELLS**2)] = 1152
    """Raw bits in each photo, from 256 to 3,072."""
    width: Width = 64
    """Features per cell of the 32x32 grid."""
    depth: Depth = 1
    """Hnet's layers. Each one sees one cell further."""
    rnet_depth: Depth = 3
    """Rnet's layers."""

    def build(self) -> Nets:
        return Nets(
            MessageHnet(self.bits, self.width, self.depth),
            MessageRnet(self.bits, self.width, self.rnet_depth),
        )


class _MessageNet(Net):
    def __init__(self, bits: int, width: int, depth: int, inputs: int, outputs: int) -> None:
        """`inputs` and `outputs` count what is the net's own, for each wave."""
        super().__init__(Contract(min_side=MIN_SIDE, bits=bits, format="message-1"))
        self.waves = CarrierBasis(bits)
        self.stem = nn.Linear(CONTEXT_FEATURES + WAVES_PER_CELL * (1 + inputs), width)
        self.overview = nn.Linear(width, width)
        self.layers = nn.Sequential(*(BlockLayer(width) for _ in range(depth)))
        self.head = zeroed(nn.Linear(width, WAVES_PER_CELL * (CORRECTION_TERMS + outputs)))

    def _run(self, cells: CellFeatures, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Returns each wave's shift in grey levels, a mix of its terms, and its own outputs."""
        is_carrier = self.waves.to_cells(cells.context.new_ones(1, self.bits))
        own = torch.stack([torch.ones_like(cells.luma), *inputs], dim=-1) * is_carrier[..., None]
        features = self.stem(torch.cat([cells.context, own.flatten(3).detach()], dim=-1))
        # What befell a photo, such as a blur, shows only in all of its cells together.
        features = features + self.overview(functional.silu(features).mean((1, 2), keepdim=True))
        outputs = self.head(self.layers(features)).float().unflatten(-1, (WAVES_PER_CELL, -1))
        shifts = _CORRECTION_SCALE * (
            outputs[..., :CORRECTION_TERMS] * cells.correction_basis.detach()
        ).sum(dim=-1)
        return shifts, outputs[..., CORRECTION_TERMS:]

    def _features(self, images: Tensor) -> CellFeatures:
        with in_fp32(images):
            return cell_features(self.waves, images.float())


class MessageHnet(_MessageNet):
    def __init__(self, bits: int, width: int, depth: int) -> None:
        super().__init__(bits, width, depth, inputs=3, outputs=2)

    def moves(self, cells: CellFeatures, bits: Tensor, steps: Tensor) -> tuple[Tensor, Tensor]:
        """Returns how far each carrier should move: precompensated, and to the plain lattice."""
        steps = steps.view(-1, 1, 1, 1)
        hosts = cells.luma / steps
        wanted = self.waves.to_cells((bits - 0.5) / 2) - hosts
        plain = wanted - wanted.round()
        outwards = (hosts + plain).sign()
        is_innermost = ((hosts + plain).abs() < 0.5).float()
        shifts, outputs = self._run(cells, [4 * plain.abs(), 4 * plain * outwards, is_innermost])
        aimed = wanted + shifts / steps + 0.05 * outputs[..., 0] * outwards
        # Stopping short of the lattice saves error, which pays for a larger step.
        shares = 1 + 0.5 * torch.tanh(0.3 * outputs[..., 1])
        precompensated = (aimed - aimed.round()) * shares * steps
        return self.waves.to_bits(precompensated), self.waves.to_bits(plain * steps)

    def forward(self, covers: Tensor, bits: Tensor) -> Tensor:
        """Hides at one step for all covers: about the normal strength."""
        waves, cells = self.waves, self._features(covers)
        steps = torch.full_like(cells.luma[:, 0, 0, 0], nominal_step(self.bits))
        if self.training:
            steps = steps * torch.exp(_STEP_SPREAD * (2 * torch.rand_like(steps) - 1))
        moves, _ = self.moves(cells, bits, steps)
        with in_fp32(covers):
            down, across = waves.along(covers.shape[-2]), waves.along(covers.shape[-1])
            covers = covers.float().contiguous()

            def drawn(values: Tensor) -> Tensor:
                return waves.draw(values / 255, down, across)[:, None]

            def reached(values: Tensor) -> Tensor:
                luma = luma_of((covers + drawn(values)).clamp_(0, 1))
                return waves.to_bits(measure(luma, down, across)[..., 1:])

            with torch.no_grad():
                needed = compensate_clipping(waves.to_bits(cells.luma) + moves, moves, reached)
                containers = (covers + drawn(needed)).clamp_(0, 1)
            return with_gradient_of(containers, drawn(moves))

    def stages(self) -> dict[str, Stage]:
        waves = self.waves

        def features(images: Tensor) -> tuple[Tensor, ...]:
            cells = self._features(images)
            return *cells, waves.to_bits(cells.luma)

        def moves(terms: Tensor, context: Tensor, bits: Tensor, step: Tensor) -> tuple[Tensor, ...]:
            return self.moves(CellFeatures(terms, context), bits, step)

        def paint(levels: Tensor, values: Tensor, down: Tensor, across: Tensor) -> Tensor:
            return (levels + waves.draw(values, down, across).round()[:, None]).clamp_(0, 255)

        def reach(levels: Tensor, values: Tensor, down: Tensor, across: Tensor) -> Tensor:
            luma = luma_of(paint(levels, values, down, across)) / 255
            return waves.to_bits(measure(luma, down, across)[..., 1:])

        bits, rows, columns = Input(1, self.bits), Axis("rows", 256), Axis("columns", 384)
        cells = {
            "correction_basis": Input(1, CELLS, CELLS, WAVES_PER_CELL, CORRECTION_TERMS),
            "context": Input(1, CELLS, CELLS, CONTEXT_FEATURES),
        }
        strip = {
            "levels": Input(1, 3, rows, columns),
            "values": bits,
            "down": Input(2 * CELLS, rows),
            "across": Input(2 * CELLS, columns),
        }
        return {
            "features": Stage(
                features, {"images": images_for(self.contract, 1)}, [*cells, "hosts"]
            ),
            "moves": Stage(moves, {**cells, "bits": bits, "step": Input(1)}, ["aimed", "plain"]),
            "basis": Stage(
                lambda axis: waves.along(axis.shape[0]), {"axis": Input(rows)}, ["basis"]
            ),
            "paint": Stage(paint, strip, ["painted"]),
            "reach": Stage(reach, strip, ["reached"]),
        }


class MessageRnet(_MessageNet):
    def __init__(self, bits: int, width: int, depth: int) -> None:
        super().__init__(bits, width, depth, inputs=5 + CORRECTION_TERMS, outputs=2)

    def forward(self, images: Tensor) -> Tensor:
        cells = self._features(images)
        with in_fp32(images):
            steps, fits = find_steps(self.waves.to_bits(cells.luma.detach()), self.bits)
        steps, fits = steps.view(-1, 1, 1, 1), fits.view(-1, 1, 1, 1)
        phases = cells.luma / steps
        misses = torch.sin(4 * math.pi * phases)
        # A term that goes with the misses all over the photo shows what to correct.
        agreements = misses[..., None] * torch.asinh(cells.correction_basis / 32)
        inputs = [
            torch.cos(4 * math.pi * phases),
            misses * phases.sign(),
            phases.abs().clamp(max=1),
            (2 * fits).expand_as(phases),
            (2 * torch.log(steps / nominal_step(self.bits))).expand_as(phases),
            *agreements.unbind(dim=-1),
        ]
        shifts, outputs = self._run(cells, inputs)
        corrections = shifts / steps
        if not self.training:
            corrections = corrections * self._best_shares(phases, corrections)
        corrected = phases + corrections
        # Under Gaussian noise the odds are linear between the lattice's points.
        offsets = corrected - 0.25
        leaning = 1 - 4 * (offsets - offsets.round()).abs()
        confidence = 6 * functional.softplus(1 + outputs[..., 0])
        return self.waves.to_bits(
            confidence * leaning + outputs[..., 1] * torch.tanh(4 * corrected)
        )

    def _best_shares(self, phases: Tensor, corrections: Tensor) -> Tensor:
        """Picks all, half or none: on sharp graphics, Rnet can correct damage never done."""
        shares = 1 - torch.arange(3, device=phases.device) / 2
        phases, corrections = (self.waves.to_bits(each)[:, None] for each in (phases, corrections))
        fits = -torch.cos(4 * math.pi * (phases + shares[:, None] * corrections)).mean(dim=-1)
        return shares[(fits + _FAVOUR_FOR_CORRECTING * shares).argmax(dim=1)].view(-1, 1, 1, 1)

    def stages(self) -> dict[str, Stage]:
        return {"turns": Stage(self._turn_fits, {"images": images_for(self.contract, 1)}, ["fits"])}

    def _turn_fits(self, images: Tensor) -> Tensor:
        """Returns how well the lattice fits after 0 to 3 quarter turns, and then mirrored first.

        A turn only moves the waves and changes their signs, so they are all fitted just once.
        """
        luma = luma_of(images)
        waves = measure(luma, *(self.waves.along(side) for side in luma.shape[1:]))[..., 1:]
        numbers = torch.arange(CELLS**2 * WAVES_PER_CELL, device=luma.device).view_as(waves)
        grids = []
        for grid in (numbers, numbers.flip(2)):
            for _ in range(4):
                grids.append(grid)
                # The slope across becomes the slope down.
                across, down, saddle = grid.flip(2).transpose(1, 2).unbind(dim=-1)
                grid = torch.stack([down, across, saddle], dim=-1)
        carriers = self.waves.to_bits(torch.cat(grids))
        is_carrier = waves.new_zeros(len(grids), waves.numel()).scatter(1, carriers, 1.0)
        return find_steps(waves.flatten(1), self.bits, is_carrier)[1]


def find_steps(carriers: Tensor, bits: int, subsets: Tensor | int = 1) -> tuple[Tensor, Tensor]:
    """Finds each picture's step from (N, count) coefficients, and how well it fits, from 0 to 1.

    For one picture, `subsets` may be masks (M, count), of which each then gets a step.
    """
    nominal = nominal_step(bits)
    scales = torch.linspace(
        math.log(_MIN_STEP), math.log(_MAX_STEP), _STEP_CANDIDATES, device=carriers.device
    )
    steps = nominal * scales.exp()
    # A coefficient near 0 has been flattened or clipped, and fits no step.
    weights = (carriers / (0.25 * nominal)).square().clamp(1e-6, 1.0) * subsets
    weights = weights / weights.sum(dim=1, keepdim=True)
    phases = carriers[:, None] * (4 * math.pi / steps)[:, None]
    fits = -(weights.view(carriers.shape[0], -1, carriers.shape[1]) @ phases.cos_().mT).flatten(
        0, 1
    )
    best = (fits + _FAVOUR_FOR_LARGER * scales).argmax(dim=1)
    return steps[best], fits.gather(1, best[:, None])[:, 0]
