"""The message Hnet and Rnet. Untrained they are a plain lattice, and they learn to correct it."""

import math
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from stego.config.fields import Section, Whole
from stego.models.layers import BlockLayer, Depth, Width
from stego.models.message.steps import find_steps, nominal_step
from stego.models.message.survey import HINTS, LOOKS, Survey, luma_of, survey
from stego.models.message.waves import CELLS, KINDS, Waves, despite_clipping, measure
from stego.models.nets import Nets
from stego.tensors import with_gradient_of

MIN_SIDE = 4 * CELLS

# About what a resize or clipping does to a coefficient, as a share of a hint.
_HINT_SCALE = 0.01
# Training draws steps this far to either side, as a logarithm, to meet every strength.
_STEP_SPREAD = 0.3
_FAVOUR_FOR_CORRECTING = 0.04


class MessageSettings(Section):
    kind: Literal["message"] = "message"
    """Bits that outlast a resize and JPEG, with strengths. Crops have 128 pixels or more."""
    bits: Annotated[Whole, Field(ge=256, le=KINDS * CELLS**2)] = 1152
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


class _MessageNet(nn.Module):
    min_side = MIN_SIDE

    def __init__(self, bits: int, width: int, depth: int, inputs: int, outputs: int) -> None:
        """`inputs` and `outputs` count what is the net's own, for each wave."""
        super().__init__()
        self.bits = bits
        self.waves = Waves(bits)
        self.stem = nn.Linear(LOOKS + KINDS * (1 + inputs), width)
        self.overview = nn.Linear(width, width)
        self.layers = nn.Sequential(*(BlockLayer(width) for _ in range(depth)))
        self.head = nn.Linear(width, KINDS * (HINTS + outputs))
        with torch.no_grad():
            self.head.weight.zero_()
            self.head.bias.zero_()

    def _run(self, seen: Survey, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Each wave's shift in grey levels, which is a mix of its hints, and its own outputs."""
        is_carrier = self.waves.to_cells(seen.looks.new_ones(1, self.bits))
        own = torch.stack([torch.ones_like(seen.luma), *inputs], dim=-1) * is_carrier[..., None]
        features = self.stem(torch.cat([seen.looks, own.flatten(3).detach()], dim=-1))
        # What befell a photo, such as a blur, shows only in all of its cells together.
        features = features + self.overview(functional.silu(features).mean((1, 2), keepdim=True))
        outputs = self.head(self.layers(features)).float().unflatten(-1, (KINDS, -1))
        shifts = _HINT_SCALE * (outputs[..., :HINTS] * seen.hints.detach()).sum(dim=-1)
        return shifts, outputs[..., HINTS:]

    def _survey(self, images: Tensor) -> Survey:
        with torch.autocast(images.device.type, enabled=False):
            return survey(self.waves, images.float())


class MessageHnet(_MessageNet):
    def __init__(self, bits: int, width: int, depth: int) -> None:
        super().__init__(bits, width, depth, inputs=3, outputs=2)

    def moves(self, seen: Survey, bits: Tensor, steps: Tensor, *, aim_off: bool = True) -> Tensor:
        """(N, bits): how far each carrier should move. `steps` is (N,)."""
        steps = steps.view(-1, 1, 1, 1)
        hosts = seen.luma / steps
        wanted = self.waves.to_cells((bits - 0.5) / 2) - hosts
        plain = wanted - wanted.round()
        if not aim_off:
            return self.waves.to_bits(plain * steps)
        outwards = (hosts + plain).sign()
        is_innermost = ((hosts + plain).abs() < 0.5).float()
        shifts, outputs = self._run(seen, [4 * plain.abs(), 4 * plain * outwards, is_innermost])
        aimed = wanted + shifts / steps + 0.05 * outputs[..., 0] * outwards
        # Stopping short of the lattice saves error, which pays for a larger step.
        shares = 1 + 0.5 * torch.tanh(0.3 * outputs[..., 1])
        return self.waves.to_bits((aimed - aimed.round()) * shares * steps)

    def forward(self, covers: Tensor, bits: Tensor) -> Tensor:
        """At one step for all covers: about the normal strength."""
        waves, seen = self.waves, self._survey(covers)
        steps = torch.full_like(seen.luma[:, 0, 0, 0], nominal_step(self.bits))
        if self.training:
            steps = steps * torch.exp(_STEP_SPREAD * (2 * torch.rand_like(steps) - 1))
        moves = self.moves(seen, bits, steps)
        with torch.autocast(covers.device.type, enabled=False):
            down, across = waves.along(covers.shape[-2]), waves.along(covers.shape[-1])
            covers = covers.float().contiguous()

            def drawn(values: Tensor) -> Tensor:
                return waves.draw(values / 255, down, across)[:, None]

            def reached(values: Tensor) -> Tensor:
                luma = luma_of((covers + drawn(values)).clamp_(0, 1))
                return waves.to_bits(measure(luma, down, across)[..., 1:])

            with torch.no_grad():
                needed = despite_clipping(waves.to_bits(seen.luma) + moves, moves, reached)
                containers = (covers + drawn(needed)).clamp_(0, 1)
            return with_gradient_of(containers, drawn(moves))


class MessageRnet(_MessageNet):
    def __init__(self, bits: int, width: int, depth: int) -> None:
        super().__init__(bits, width, depth, inputs=5 + HINTS, outputs=2)

    def forward(self, images: Tensor) -> Tensor:
        seen = self._survey(images)
        with torch.autocast(images.device.type, enabled=False):
            steps, fits = find_steps(self.waves.to_bits(seen.luma.detach()))
        steps, fits = steps.view(-1, 1, 1, 1), fits.view(-1, 1, 1, 1)
        phases = seen.luma / steps
        misses = torch.sin(4 * math.pi * phases)
        # A hint that goes with the misses all over the photo shows what to correct.
        agreements = misses[..., None] * torch.asinh(seen.hints / 32)
        inputs = [
            torch.cos(4 * math.pi * phases),
            misses * phases.sign(),
            phases.abs().clamp(max=1),
            (2 * fits).expand_as(phases),
            (2 * torch.log(steps / nominal_step(self.bits))).expand_as(phases),
            *agreements.unbind(dim=-1),
        ]
        shifts, outputs = self._run(seen, inputs)
        corrections = shifts / steps
        if not self.training:
            corrections = corrections * self._best_shares(phases, corrections)
        corrected = phases + corrections
        # Under Gaussian noise the odds are linear between the lattice's points.
        offsets = corrected - 0.25
        leaning = 1 - 4 * (offsets - offsets.round()).abs()
        sureness = 6 * functional.softplus(1 + outputs[..., 0])
        return self.waves.to_bits(sureness * leaning + outputs[..., 1] * torch.tanh(4 * corrected))

    def _best_shares(self, phases: Tensor, corrections: Tensor) -> Tensor:
        """All, half or none. On sharp graphics, Rnet can correct damage that was never done."""
        shares = phases.new_tensor([1, 0.5, 0])
        phases, corrections = (self.waves.to_bits(each)[:, None] for each in (phases, corrections))
        fits = -torch.cos(4 * math.pi * (phases + shares[:, None] * corrections)).mean(dim=-1)
        return shares[(fits + _FAVOUR_FOR_CORRECTING * shares).argmax(dim=1)].view(-1, 1, 1, 1)
