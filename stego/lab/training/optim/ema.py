"""A moving average of the weights, which is validated and saved in their place.

torch's `AveragedModel` counts its updates on the device, and waits for that count at every step.
"""

import copy
from collections.abc import Iterable

import torch

from stego.lab.nets.base import Nets


class EMA:
    def __init__(self, nets: Nets, decay: float | None) -> None:
        """Without a decay, the average is the nets themselves."""
        self.nets = nets if decay is None else copy.deepcopy(nets).requires_grad_(False)
        self.updates = 0
        self._decay = decay
        self._live = nets

    @torch.no_grad()
    def adopt(self, frozen: Iterable[str]) -> None:
        """Gives frozen weights their average, so that the others train beside what is saved."""
        for name in frozen if self._decay is not None else ():
            self._live.get_parameter(name).copy_(self.nets.get_parameter(name))

    @torch.no_grad()
    def update(self) -> None:
        if self._decay is None:
            return
        self.updates += 1
        # Short at first, so that the random initial weights are soon forgotten.
        decay = min(self._decay, self.updates / (self.updates + 9))
        torch._foreach_lerp_(list(self.nets.parameters()), list(self._live.parameters()), 1 - decay)
        for own, live in zip(self.nets.buffers(), self._live.buffers(), strict=True):
            own.copy_(live)
