"""libjpeg's two kinds of arithmetic: exact on int32 tensors, and without rounding on float ones.

Every stage of the tensor codec is made of these, so the same stages give the real codec and its
differentiable imitations.
"""

from typing import Any

import torch
from torch import Tensor

from stego.lab.tensors import Table, table_like


def descale(values: Tensor, bits: int, bias: int | Tensor | None = None) -> Tensor:
    """Divides by 2**bits. Integers first get `bias`, by default a half, and are overwritten."""
    if values.is_floating_point():
        return values / (1 << bits)
    return values.add_(1 << (bits - 1) if bias is None else bias).bitwise_right_shift_(bits)


def multiply(matrix: Table, values: Tensor, axis: int = 0) -> Tensor:
    """Applies `matrix` along `axis`."""
    weights = table_like(matrix, values)
    stacks = values.reshape(values.shape[:axis].numel(), len(matrix[0]), -1)
    if values.is_floating_point():
        result: Tensor = _FloatProduct.apply(weights, stacks)
    else:
        # GPUs have no int32 matrix product, Apple's have no float64, and float32 is too short.
        terms = zip(weights.split(1, dim=1), stacks.split(1, dim=1), strict=True)
        result = torch.mul(*next(terms))
        for column, row in terms:
            result.addcmul_(column, row)
    return result.view(*values.shape[:axis], len(matrix), *values.shape[axis + 1 :])


class _FloatProduct(torch.autograd.Function):
    """`matrix @ stacks` in full precision, even where `backward()` is called under autocast."""

    @staticmethod
    def forward(context: Any, matrix: Tensor, stacks: Tensor) -> Tensor:
        context.matrix = matrix
        result = stacks.new_empty(len(stacks), len(matrix), stacks.shape[-1])
        # Autocast leaves alone an operation that is given its output.
        return torch.bmm(matrix.expand(len(stacks), -1, -1), stacks, out=result)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, _FloatProduct.apply(context.matrix.T, gradient.contiguous())
