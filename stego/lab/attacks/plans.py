"""An attack's plan: all that chance decides, drawn on the host, as a row of tensor operations.

A compiled graph serves one shape, and many attacks leave another size each time. Their pictures can
therefore lie at the top left of a *canvas* that keeps its size. What lies on the rest of the canvas
means nothing, and no operation lets it reach the picture.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional

from stego.attacks.base import Attacked
from stego.images.geometry import Size
from stego.lab.tensors import from_host


class Operation(NamedTuple):
    """The call `function(images, *arguments)`, which takes and gives 8-bit values."""

    function: Callable[..., Tensor]
    arguments: tuple[Any, ...]
    moves_pixels: bool = False
    """If so, it is applied to the covers too, for an attack that puts parts of them back."""
    takes_covers: bool = False
    """If so, the call is `function(images, covers, *arguments)`."""
    is_compilable: bool = True
    """If not, as for a codec that runs on the host, it lies between the compiled parts."""

    def __call__(self, *images: Tensor) -> Tensor:
        return self.function(*images, *self.arguments)


@dataclass(frozen=True)
class PlannedBatch:
    """The operations that are planned so far, and the batch that they will leave."""

    count: int
    size: Size
    device: torch.device
    canvas: Size | None = None
    """The size of the tensors, if the pictures lie on a canvas."""
    operations: tuple[Operation, ...] = ()

    @property
    def shape(self) -> tuple[int, int, int, int]:
        """That of the pictures themselves, without any canvas."""
        return self.count, 3, self.size[1], self.size[0]

    @property
    def tensor_size(self) -> Size:
        return self.canvas or self.size

    def then(self, function: Callable[..., Tensor], *arguments: Any, **kind: bool) -> Self:
        """Adds an operation that keeps the size. `kind` has the flags of `Operation`."""
        return replace(self, operations=(*self.operations, Operation(function, arguments, **kind)))

    def then_outside_graphs(self, function: Callable[[Tensor], Tensor]) -> Self:
        """Adds a function that cannot be compiled. It gets the pictures without their canvas."""
        return self.then(_off_canvas, function, self.size, is_compilable=False)

    def resized(self, size: Size, canvas: Size | None) -> Self:
        """Notes the size that the next operation leaves. A canvas that is too small is enlarged."""
        if canvas is not None:
            canvas = max(canvas[0], size[0]), max(canvas[1], size[1])
        return replace(self, size=size, canvas=canvas)

    def tensor(self, values: ArrayLike, dtype: torch.dtype = torch.float32) -> Tensor:
        """Returns host values on the batch's device."""
        return from_host(values, dtype, self.device)

    def size_on_canvas(self) -> Tensor | None:
        """Returns the pictures' width and height, for an operation that must know their edges."""
        return None if self.canvas is None else self.tensor(self.size, torch.int64)

    def on_canvas(self, planes: Tensor) -> Tensor:
        """Pads (..., H, W) of the pictures' size with zeros."""
        return _padded(planes, self.tensor_size)


AttackPlan = Attacked[PlannedBatch]
"""Its `image` has the operations, and its `warp` and `margins` say where they move the pixels."""

Run = Callable[..., Tensor]
"""Takes an operation and its images, and gives its result."""


def apply_plan(
    plan: AttackPlan, images: Tensor, covers: Tensor, run: Run = Operation.__call__
) -> Tensor:
    """Attacks 8-bit values (N, 3, H, W), and returns the pictures without their canvas."""
    operations = plan.image.operations
    needs_covers = any(operation.takes_covers for operation in operations)
    for operation in operations:
        images = (
            run(operation, images, covers) if operation.takes_covers else run(operation, images)
        )
        if needs_covers and operation.moves_pixels:
            covers = run(operation, covers)
    return _cut_out(images, plan.size)


def _off_canvas(images: Tensor, function: Callable[[Tensor], Tensor], size: Size) -> Tensor:
    return _padded(function(_cut_out(images, size)), (images.shape[-1], images.shape[-2]))


def _cut_out(images: Tensor, size: Size) -> Tensor:
    return images if images.shape[-2:] == size[::-1] else images[..., : size[1], : size[0]]


def _padded(planes: Tensor, size: Size) -> Tensor:
    right, below = size[0] - planes.shape[-1], size[1] - planes.shape[-2]
    return functional.pad(planes, (0, right, 0, below)) if right or below else planes


def box_mask(boxes: Tensor, images: Tensor) -> Tensor:
    """Returns (N, 1, H, W), true inside each of `boxes` (N, 4): left, top, right and bottom."""
    rows, columns = (torch.arange(side, device=images.device) for side in images.shape[-2:])
    left, top, right, bottom = boxes[:, :, None, None, None].unbind(1)
    return (columns >= left) & (columns < right) & (rows[:, None] >= top) & (rows[:, None] < bottom)
