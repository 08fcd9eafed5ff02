"""Batch norm's running statistics, which a forward pass changes before the step is judged."""

import torch
from torch import Tensor, nn

from stego.training.ranks import Ranks


class RunningStatistics:
    def __init__(self, nets: nn.Module) -> None:
        self._buffers = [
            buffer
            for module in nets.modules()
            if getattr(module, "track_running_stats", False)
            for buffer in module.buffers(recurse=False)
        ]

    def copy(self) -> list[Tensor]:
        return [buffer.clone() for buffer in self._buffers]

    def restore(self, copies: list[Tensor]) -> None:
        for buffer, before in zip(self._buffers, copies, strict=True):
            buffer.copy_(before)

    def pool(self, ranks: Ranks) -> list[Tensor]:
        """Make them equal in all processes. Gives their largest size, if there are any."""
        moments = [buffer for buffer in self._buffers if buffer.is_floating_point()]
        if not moments:
            return []
        together = torch.cat(moments)
        if ranks.count > 1:
            ranks.average(together)
            for buffer, mean in zip(moments, together.split(list(map(len, moments))), strict=True):
                buffer.copy_(mean)
        return [together.abs().max()]
