"""Runs a model's stages in torch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from stego.formats.base import Scheme, scheme_for
from stego.images.arrays import Array
from stego.lab.nets.base import CustomSettings, Nets, evaluating
from stego.lab.runtime.true_fp32 import TRUE_FP32
from stego.lab.runtime.weights import Description, snapshot, write_weights
from stego.runtime.contract import Runtime


class TorchRuntime(Runtime):
    # HiDDeN's nets need 1 GB for each megapixel.
    max_untiled_pixels = 2**22

    def __init__(self, nets: Nets, description: Description | None = None) -> None:
        """Without a `description`, the nets are saved as ones that only their author can build."""
        self.nets = nets
        self._description = description or Description(model=CustomSettings(), step=0)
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

    def save(self, path: Path, replace: bool) -> None:
        write_weights(path, self._description, snapshot(self.nets.state_dict()), replace=replace)


def scheme_of(nets: Nets, name: str = "", description: Description | None = None) -> Scheme:
    return scheme_for(TorchRuntime(nets, description), name)
