"""Runs a model's stages in torch."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from stego.formats.base import Scheme, scheme_for
from stego.images.arrays import Array
from stego.lab.nets.base import Nets, evaluating
from stego.lab.runtime.true_fp32 import TRUE_FP32
from stego.runtime.contract import Runtime


class TorchRuntime(Runtime):
    # HiDDeN's nets need 1 GB for each megapixel.
    max_untiled_pixels = 2**22

    def __init__(self, nets: Nets) -> None:
        self.nets = nets
        self.hnet_contract, self.rnet_contract = nets.contracts
        self._stages = nets.stages()

    def run(self, stage: str, *inputs: Array) -> list[Array]:
        """Runs it in fp32 and without gradients, on the nets' device."""
        device = next((weight.device for weight in self.nets.parameters()), torch.device("cpu"))
        with evaluating(self.nets), TRUE_FP32, torch.autocast(device.type, enabled=False):
            result = self._stages[stage].function(*(torch.from_numpy(x).to(device) for x in inputs))
        outputs = [result] if isinstance(result, Tensor) else result
        return [(x.float() if x.is_floating_point() else x).numpy(force=True) for x in outputs]

    def constants(self) -> Mapping[str, Any]:
        return self.nets.constants()

    def net(self, name: str) -> nn.Module:
        return self.nets.get_submodule(name)


def scheme_of(nets: Nets, name: str = "") -> Scheme:
    return scheme_for(TorchRuntime(nets), name)
