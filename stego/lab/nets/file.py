"""The file Hnet and Rnet. Untrained they are a plain lattice, with a fitted filter.

A carrier's value in steps is its phase. A symbol of d bits is one of 2^d points in every step,
in Gray's order, with none at zero: where the cover has little detail, it is then only a sign.
"""

import math
from functools import partial
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from stego.formats.file.dither import PLAIN_DITHER, keyed_dither
from stego.formats.file.format import CARRIERS, MAX_DEPTH, MIN_SIDE, NEARLY_CLIPPED, GridForm
from stego.formats.file.grid import CLIPPING_ROUNDS, Grid
from stego.images.geometry import BLOCK
from stego.lab.colour import luma_of
from stego.lab.nets.base import Axis, Input, ModelSettings, Net, Nets, Stage
from stego.lab.nets.layers import BlockLayer, Depth, Width, zeroed
from stego.lab.tensors import constant_like, in_fp32, with_gradient_of
from stego.runtime.contract import Contract

PLAIN_FORM = GridForm(None, (16, 0, 0), 600)
"""What the nets use when they are called alone: a bit on each of 16 carriers of JPEG's blocks."""

_POINTS = 2**MAX_DEPTH
_SHARED, _OWN, _HIDDEN = 4, 2, 16
# Capacity grows about as this power of the error, if that is spent on a larger step.
_PRICE_OF_POWER = 0.55
# A move costs up to this much more on flat colour, where it shows.
_MASKING, _FLAT_VARIANCE = 1.0, 30.0
# The strengths of blur that are tried, as the logarithm of the loss at the grid's finest wave.
_BLURS = (-0.3, 0.8, 45)
_REFINEMENTS = 4

_ROWS, _COLUMNS, _USED = Axis("rows", 33), Axis("columns", 47), Axis("carriers", 21)
_SYMBOLS = Axis("symbols", 999)


class _FileSettings(ModelSettings):
    format: ClassVar[str]

    width: Width = 48
    """Features per 8x8 block."""
    depth: Depth = 1
    """Hnet's layers. Each one sees one block further."""
    rnet_depth: Depth = 2
    """Rnet's layers."""

    def build(self) -> Nets:
        hnet = FileHnet(self.width, self.depth, self.format)
        return Nets(hnet, FileRnet(self.width, self.rnet_depth, self.format))


class FileSettings(_FileSettings):
    format = "file-1"

    kind: Literal["file"] = "file"
    """As `file-2`, in the format of `file-1`, whose secrets show without their key."""


class File2Settings(_FileSettings):
    format = "file-2"

    kind: Literal["file-2"] = "file-2"
    """Kilobytes that outlast JPEG and a chat app. Crops are multiples of 8, from 256 pixels."""


class _FileNet(Net):
    """Layers on the blocks give each symbol its context, and a small net on each decides."""

    def __init__(self, width: int, depth: int, inputs: int, outputs: int, format: str) -> None:
        super().__init__(Contract(size_multiple=BLOCK, min_side=MIN_SIDE, format=format))
        self._dither = PLAIN_DITHER if format == FileSettings.format else keyed_dither(None)
        self.stem = nn.Linear(CARRIERS + 6, width)
        self.layers = nn.Sequential(*(BlockLayer(width) for _ in range(depth)))
        self.context = nn.Linear(width, _SHARED + _OWN * CARRIERS)
        self.bands = nn.Parameter(torch.zeros(2, CARRIERS, _HIDDEN))
        self.first = nn.Linear(_SHARED + _OWN + inputs + 1, _HIDDEN)
        self.second = nn.Linear(_HIDDEN, _HIDDEN)
        self.head = zeroed(nn.Linear(_HIDDEN, outputs))

    def _grid(self, form: GridForm, images: Tensor) -> Grid:
        size, cast = (images.shape[-1], images.shape[-2]), partial(constant_like, other=images)
        return Grid(form, size, cast, dither=self._dither)

    def _run(
        self, blocks: Tensor, depths: Tensor, scalars: Tensor, inputs: list[Tensor]
    ) -> tuple[Tensor, ...]:
        """`scalars` are the step, and 1 on a stretched grid. The first input is also pooled."""
        count, step, is_stretched = depths.shape[0], scalars[0], scalars[1]
        means = blocks[..., :1] / (BLOCK * 255)
        whole = [is_stretched, depths.mean() - 1, step.log() / 2 - 1]
        about = [
            torch.log1p(4 * (blocks[..., 1:] / step).abs()) - 0.5,
            torch.exp(-16 * means.clamp(min=0)),
            torch.exp(-16 * (1 - means).clamp(min=0)),
            4 * inputs[0].mean(dim=-1, keepdim=True),
            torch.stack(whole).expand(*means.shape[:-1], -1),
        ]
        context = self.context(self.layers(self.stem(torch.cat(about, dim=-1).detach())))
        own = context[..., _SHARED:].unflatten(-1, (CARRIERS, _OWN))[..., :count, :]
        shared = context[..., None, :_SHARED].expand(-1, -1, -1, count, -1)
        given = torch.stack([*inputs, (depths - 1).expand_as(inputs[0])], dim=-1).detach()
        bands = (self.bands[0] + is_stretched * self.bands[1])[:count]
        hidden = functional.silu(self.first(torch.cat([own, shared, given], dim=-1)) + bands)
        hidden = hidden + functional.silu(self.second(hidden))
        outputs: tuple[Tensor, ...] = self.head(hidden).float().unbind(dim=-1)
        return outputs


class FileHnet(_FileNet):
    def __init__(self, width: int, depth: int, format: str) -> None:
        super().__init__(width, depth, inputs=4, outputs=2, format=format)

    def moves(self, hosts: Tensor, bits: Tensor, depths: Tensor, scalars: Tensor) -> Tensor:
        """Takes bits (N, rows, columns, carriers, 3), and returns each carrier's move."""
        phases = hosts[..., 1 : 1 + depths.shape[0]] / scalars[0]
        offsets = _wrapped(_phases_of(bits, depths) - phases)
        targets = phases + offsets
        outwards = targets.sign()
        inputs = [4 * offsets.abs() - 1, 4 * offsets * outwards, *_sizes(targets)]
        shares, pushes = self._run(hosts, depths, scalars, inputs)
        # Stopping short of the point saves error, which pays for a larger step.
        shares = 1 - 0.25 / depths**1.3 + 0.15 * shares
        moves: Tensor = (shares * offsets + 0.1 * pushes * outwards / 2**depths) * scalars[0]
        return moves

    def forward(
        self, covers: Tensor, bits: Tensor, form: GridForm = PLAIN_FORM
    ) -> tuple[Tensor, dict[str, Tensor]]:
        with in_fp32(covers):
            covers, count = covers.float().contiguous(), form.carriers[0]
            grid, (depths, scalars, slots) = self._grid(form, covers), _tensors(form, covers)
            luma = luma_of(covers)
            hosts = grid.measure(luma) - grid.dither
            spread = hosts.new_zeros(*hosts.shape[:3], MAX_DEPTH * count)
            spread[..., slots] = bits.view(*hosts.shape[:3], -1)
        moves = self.moves(hosts, spread.unflatten(-1, (count, MAX_DEPTH)), depths, scalars)
        with in_fp32(covers):
            with torch.no_grad():
                needed = moves
                for _ in range(CLIPPING_ROUNDS // 2):  # There is no header here to settle with.
                    containers = (covers + grid.draw(needed / 255)[:, None]).clamp_(0, 1)
                    reached = grid.measure(luma_of(containers) - luma)[..., 1 : 1 + count]
                    needed = needed + moves - reached
                variance = hosts[..., 1:].square().mean(dim=-1, keepdim=True)
            costs = 1 + _MASKING * _FLAT_VARIANCE / (_FLAT_VARIANCE + variance)
            power = (costs * (moves / scalars[0]).square()).mean((1, 2, 3)) / costs.mean((1, 2, 3))
            containers = with_gradient_of(containers, grid.draw(moves / 255)[:, None])
        return containers, {"power": _PRICE_OF_POWER * (12 * power).log().mean()}

    def stages(self) -> dict[str, Stage]:
        inputs = {
            "hosts": Input(1, _ROWS, _COLUMNS, BLOCK**2),
            "bits": Input(1, _ROWS, _COLUMNS, _USED, MAX_DEPTH),
            "depths": Input(_USED),
            "scalars": Input(2),
        }
        return {"hnet": Stage(self.moves, inputs, ["moves"])}

    def constants(self) -> dict[str, int]:
        return {"hnet_depth": len(self.layers)}


class FileRnet(_FileNet):
    def __init__(self, width: int, depth: int, format: str) -> None:
        super().__init__(width, depth, inputs=7, outputs=5, format=format)

    def logits(
        self, blocks: Tensor, damage: Tensor, fits: Tensor, depths: Tensor, scalars: Tensor
    ) -> Tensor:
        """Returns (N, rows, columns, carriers, 3). `damage` has a blur's and clipping's traces."""
        phases = blocks[..., 1 : 1 + depths.shape[0]] / scalars[0]
        blurred, clipped = (damage * phases.sign()[..., None].detach() / scalars[0]).unbind(dim=-1)
        misses = _wrapped(phases.abs() * 2**depths - 0.5)
        inputs = [4 * misses.abs() - 1, 4 * misses, *_sizes(phases), torch.asinh(blurred)]
        inputs += [torch.asinh(clipped), (3 * fits[:, None, None] - 1).expand_as(phases)]
        *shifts, sureness, prior = self._run(blocks, depths, scalars, inputs)
        shift = 0.1 * shifts[0] / 2**depths + 0.03 * shifts[1] * blurred + 0.3 * shifts[2] * clipped
        phases = (phases + shift * phases.sign().detach())[..., None]
        with in_fp32(blocks):
            points, labels = _constellation(depths)
            offsets = _wrapped(points - phases)
            precision = 6 * 4 ** depths[:, None] * torch.exp(0.5 * sureness[..., None].clamp(-9, 6))
            # Of two points that are equally near, the smaller is likelier where detail is scarce.
            scores = -precision * offsets.square() - 2 * prior[..., None] * (phases + offsets).abs()
            odds = (scores - scores.detach().amax(dim=-1, keepdim=True)).exp()
            sides = torch.cat([labels, 1 - labels], dim=-1)
            sums = (odds.flatten(0, 2).transpose(0, 1) @ sides).transpose(0, 1)
            ones, zeros = (sums + 1e-6).log().chunk(2, dim=-1)
            return (ones - zeros).reshape(*odds.shape[:-1], -1)

    def forward(self, images: Tensor, form: GridForm = PLAIN_FORM) -> Tensor:
        with in_fp32(images):
            images, count = images.float(), form.carriers[0]
            grid, (depths, scalars, slots) = self._grid(form, images), _tensors(form, images)
            terms = torch.stack(grid.filter_basis(luma_of(images)), dim=-1)
            with torch.no_grad():
                edges = (images - (1 - NEARLY_CLIPPED / 255), NEARLY_CLIPPED / 255 - images)
                clipped = grid.measure(luma_of(edges[0].clamp(min=0) - edges[1].clamp(min=0)))
                phases = (terms[..., 1 : 1 + count, :] / scalars[0]).flatten(1, 3)
                orders = (2**depths).repeat(terms.shape[1] * terms.shape[2])
                mix = find_filter(phases, orders)
            blocks = (terms * mix[:, None, None, None]).sum(dim=-1)
            angles = math.tau * 2**depths * blocks.detach()[..., 1 : 1 + count] / scalars[0]
            damage = torch.stack([terms[..., 1].detach(), clipped], dim=-1)[..., 1 : 1 + count, :]
        logits = self.logits(blocks, damage, -angles.cos().mean((1, 2)), depths, scalars)
        return logits.flatten(3)[..., slots].flatten(1)

    def stages(self) -> dict[str, Stage]:
        inputs = {
            "blocks": Input(1, _ROWS, _COLUMNS, BLOCK**2),
            "damage": Input(1, _ROWS, _COLUMNS, _USED, 2),
            "fits": Input(1, _USED),
            "depths": Input(_USED),
            "scalars": Input(2),
        }
        sample = {"terms": Input(1, _SYMBOLS, 4), "orders": Input(_SYMBOLS)}
        return {
            "rnet": Stage(self.logits, inputs, ["logits"]),
            "filter": Stage(find_filter, sample, ["mix"]),
        }

    def constants(self) -> dict[str, int]:
        return {"rnet_depth": len(self.layers)}


def find_filter(terms: Tensor, orders: Tensor) -> Tensor:
    """Returns the mix (N, 4) of the filter's terms (N, symbols, 4) that fits the lattice best.

    `orders` are each symbol's points in a step.
    """
    angles = math.tau * terms * orders[:, None]
    blurs = torch.linspace(*_BLURS, device=terms.device)
    mixes = torch.stack([torch.ones_like(blurs), blurs, blurs**2 / 2, 0 * blurs])
    # A term too small to tell a filter from another would only vote for JPEG's dead zone.
    votes = (angles[..., 1:2] / 8).square().clamp(max=1)
    mix = mixes.T[
        (-((angles @ mixes).cos() * votes).mean(dim=1) - 1e-9 * blurs.abs()).argmax(dim=1)
    ]
    # Newton's steps on the fit, along directions that are made orthogonal first.
    sizes = angles.square().sum(dim=-1, keepdim=True)
    weights = sizes / (sizes + 200) / (1 + sizes / 20_000)
    directions: list[tuple[Tensor, Tensor]] = []
    for unit in torch.eye(4, device=terms.device).unbind():
        direction, along = unit.expand_as(mix), angles @ unit[:, None]
        for other, other_along in directions:
            share = (weights * along * other_along).mean(dim=1)
            direction, along = direction - share * other, along - share[:, None] * other_along
        norm = ((weights * along.square()).mean(dim=1) + 1e-6).rsqrt()
        directions.append((direction * norm, along * norm[:, None]))
    for _ in range(_REFINEMENTS):
        now = angles @ mix[..., None]
        fit = (-(weights * now.cos()).mean(dim=1) / weights.mean(dim=1)).clamp(min=0.25)
        for direction, along in directions:
            mix = mix + direction * (weights * along * now.sin()).mean(dim=1) / fit
    return mix


def _tensors(form: GridForm, like: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the depths, the scalars and the slots, from one copy to the device."""
    joined, count = (
        constant_like([*form.depths, *form.scalars, *form.slots], like),
        form.carriers[0],
    )
    return joined[:count], joined[count : count + 2], joined[count + 2 :].long()


def _wrapped(phases: Tensor) -> Tensor:
    return phases - phases.detach().round()


def _sizes(phases: Tensor) -> list[Tensor]:
    return [(2 * phases.abs()).clamp(max=2) - 1, torch.log1p(phases.abs())]


def _phases_of(bits: Tensor, depths: Tensor) -> Tensor:
    """Each further bit halves the range that the one before has left, mirrored if that was 1."""
    places = torch.arange(MAX_DEPTH, device=bits.device)
    digits = bits.cumsum(dim=-1) % 2 * (places < depths[:, None])
    phases: Tensor = (digits / 2 ** (places + 1)).sum(dim=-1) + 0.5 / 2**depths
    return phases


def _constellation(depths: Tensor) -> tuple[Tensor, Tensor]:
    """Returns each carrier's eight points, of which some repeat, and their bits (8, 3)."""
    numbers, places = (torch.arange(n, device=depths.device) for n in (_POINTS, MAX_DEPTH))
    labels = (numbers[:, None] // 2**places % 2).float()
    return _phases_of(labels[:, None].expand(-1, depths.shape[0], -1), depths).T, labels
