"""Training on bits as secrets."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from stego.images.geometry import Size, padded_size
from stego.lab.nets.base import at_fixed_size, padded
from stego.lab.scorers.bits import mosaic
from stego.lab.tasks.base import Task
from stego.lab.tensors import to_tensor


class BitTask(Task):
    name = "bits"
    default_sampler = "bits"
    nets_remedy = "set model.kind to message, hidden or mbrs, or give your rnet an attribute `bits`"
    shape_source = "rnet.bits"
    stall = "the bits have stayed at chance"

    def secret_shapes(self, side: int) -> list[tuple[int, ...]]:
        return [(self._rnet_contract.bits,)]

    def rnet_size(self, attacked: Size) -> Size:
        return padded_size(self._as_rnet_takes(attacked), self._rnet_contract.size_multiple)

    def rnet_input(self, attacked: Tensor) -> Tensor:
        return padded(self._rnet_contract, at_fixed_size(self._rnet_contract, attacked))

    def batch_metrics(self, revealed: Tensor, secrets: Tensor) -> dict[str, Tensor]:
        return {"bit_accuracy": _accuracy(revealed, secrets)}

    def skill(self, revealed: Tensor, secrets: Tensor) -> Tensor:
        return 2 * _accuracy(revealed, secrets) - 1

    def as_images(self, secrets: Tensor, revealed: Tensor, side: int) -> list[Tensor]:
        written = (secrets > 0.5).numpy(force=True)

        def mosaics(rows: ArrayLike) -> Tensor:
            pairs = zip(np.asarray(rows), written, strict=True)
            return torch.cat([to_tensor(mosaic(*pair, side)) for pair in pairs])

        return [mosaics(written), mosaics((revealed > 0).numpy(force=True))]


def repeated_to(count: int, bits: Tensor) -> Tensor:
    """Repeats or cuts (N, bits) to (N, count)."""
    return bits.repeat(1, -(-count // bits.shape[1]))[:, :count].contiguous()


def _accuracy(logits: Tensor, bits: Tensor) -> Tensor:
    return ((logits > 0) == (bits > 0.5)).float().mean()
