"""The two halves of a model as they are exported: their inputs, outputs and free axes."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from stego.images.geometry import BLOCK, padded_size
from stego.models.block_transform import to_blocks
from stego.models.lattice.channel import Channel, phase_features
from stego.models.lattice.nets import LatticeHnet, LatticeRnet
from stego.models.nets import Nets
from stego.payload.layout import draw_layout

_BATCH = 2
_PICTURES = {0: "batch", 2: "height", 3: "width"}


class Input(NamedTuple):
    example: Tensor
    free_axes: dict[int, str]


class Graph(NamedTuple):
    module: nn.Module
    inputs: dict[str, Input]
    outputs: list[str]


def graphs_of(nets: Nets) -> tuple[Graph, Graph]:
    # Unequal sides, or the exporter would take them for one.
    height, width = padded_size((256, 384), nets.size_multiple)
    images = Input(torch.full((_BATCH, 3, height, width), 0.5), _PICTURES)
    hnet, rnet = nets.hnet, nets.rnet
    if isinstance(hnet, LatticeHnet) and isinstance(rnet, LatticeRnet):
        return _lattice_graphs(hnet, rnet, images)
    # A tensor of its own: two inputs that are one tensor would become one input.
    secrets = Input(images.example.clone(), _PICTURES)
    if nets.bits:
        secrets = Input(torch.ones(_BATCH, nets.bits), {0: "batch"})
    return (
        Graph(hnet, {"covers": images, "secrets": secrets}, ["containers"]),
        Graph(rnet, {"images": images}, ["logits" if nets.bits else "revealed"]),
    )


def _lattice_graphs(hnet: LatticeHnet, rnet: LatticeRnet, images: Input) -> tuple[Graph, Graph]:
    """Their layout comes from a hash, which no graph can compute, so it is an input."""
    blocks, rows, columns = images.example.shape[2:].numel() // BLOCK**2, 20, 24
    places, signs, codebook = map(torch.tensor, draw_layout(b"", None, blocks, hnet.carriers.count))
    layout = {
        "places": Input(places, {0: "blocks"}),
        "signs": Input(signs, {0: "blocks"}),
        "codebook": Input(codebook, {}),
    }
    secrets = torch.full((_BATCH, 3, BLOCK * rows, BLOCK * columns), 0.5)
    hiding = {
        "covers": images,
        "secrets": Input(secrets, {0: "batch", 2: "secret_height", 3: "secret_width"}),
        "secret_size": Input(torch.tensor([1, 1]), {}),
    }
    grid = Input(torch.arange(rows * columns).view(rows, columns), {0: "rows", 1: "columns"})
    revealing = {"images": images, "grid": grid}
    return (
        Graph(_LatticeHiding(hnet), hiding | layout, ["containers"]),
        Graph(_LatticeRevealing(rnet), revealing | layout, ["revealed", "secret_sizes"]),
    )


class _LatticeHiding(nn.Module):
    def __init__(self, hnet: LatticeHnet) -> None:
        super().__init__()
        self.hnet = hnet

    def forward(
        self,
        covers: Tensor,
        secrets: Tensor,
        secret_size: Tensor,
        places: Tensor,
        signs: Tensor,
        codebook: Tensor,
    ) -> Tensor:
        channel = Channel((places, signs, codebook), covers.device)
        return self.hnet.write(covers, secrets, channel, secret_size.split(1))


class _LatticeRevealing(nn.Module):
    def __init__(self, rnet: LatticeRnet) -> None:
        super().__init__()
        self.rnet = rnet

    def forward(
        self, images: Tensor, grid: Tensor, places: Tensor, signs: Tensor, codebook: Tensor
    ) -> tuple[Tensor, Tensor]:
        carriers, channel = self.rnet.carriers, Channel((places, signs, codebook), images.device)
        ordered, header = channel.gather(carriers.read(to_blocks(images).flatten(1, 2)))
        features = phase_features(carriers, ordered, header)
        return self.rnet.picture(features[:, grid]), header.secret_sizes
