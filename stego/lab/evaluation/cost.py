"""What a model's nets cost: their parameters, and the multiply-adds of one pass through each."""

from typing import NamedTuple

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from stego import catalog
from stego.images.geometry import padded_size
from stego.lab.nets.base import count_parameters, evaluating
from stego.lab.runtime.torch_runtime import TorchRuntime
from stego.model import Model
from stego.runtime.contract import Contract
from stego.secrets import Picture


class Cost(NamedTuple):
    """A figure is None where the model does not tell: a method or an ONNX folder tells none."""

    parameters: int | None = None
    """Of both nets. Those that they share, as HiNet's do, count once."""
    hnet_multiply_adds: int | None = None
    rnet_multiply_adds: int | None = None


def cost_of(model: Model, side: int) -> Cost:
    """Counts the multiply-adds for one square cover of this side, if the nets take pictures."""
    runtime = model.scheme.runtime
    for card in catalog.versions_of(model.name):
        # A shipped model runs as ONNX graphs, whose operations torch cannot count.
        if card.sha256 == model.sha256:
            runtime = catalog.on_torch(card, "cpu").runtime
    if not isinstance(runtime, TorchRuntime):
        return Cost()
    nets, (hnet, rnet) = runtime.nets, runtime.nets.contracts
    parameters = count_parameters(nets)
    if rnet.bits or model.scheme.format.hides[0] is not Picture:
        return Cost(parameters)
    return Cost(
        parameters,
        _multiply_adds(nets.hnet, _size_taken(hnet, side), channels=[3, 3 * rnet.secrets]),
        _multiply_adds(nets.rnet, _size_taken(rnet, side), channels=[3]),
    )


def _size_taken(contract: Contract, side: int) -> tuple[int, int]:
    side = contract.fixed_side or max(side, contract.min_side)
    return padded_size((side, side), contract.size_multiple)


def _multiply_adds(net: nn.Module, size: tuple[int, int], channels: list[int]) -> int:
    """Counts those of convolutions, matrix products and attention, as torch's counter does."""
    device = next((weight.device for weight in net.parameters()), None)
    pictures = [torch.full((1, count, *size), 0.5, device=device) for count in channels]
    with evaluating(net), FlopCounterMode(display=False) as counter:
        net(*pictures)
    return int(counter.get_total_flops()) // 2
