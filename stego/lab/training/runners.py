"""The ways to run the parts of a pass: plainly, or compiled.

A pass has a compiled part for Hnet, for each operation of an attack, for Rnet, and for the losses.
Compiled as one, the nets would be compiled again for every attack.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Literal, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from stego.attacks.base import Attack
from stego.images.geometry import Size
from stego.lab.attacks.differentiable import StepShapes
from stego.lab.attacks.survey import survey
from stego.lab.tasks.base import Task

ResultT = TypeVar("ResultT")

PartName = Literal["data", "hnet", "attack", "rnet", "losses", "adversary", "update"]

# One function serves many attacks' shapes, and every run of a sweep. torch's own limit is 8.
_MOST_GRAPHS_OF_A_FUNCTION = 1024
# CUDA records a graph for each size of its input, and each recording takes time and memory.
_MOST_REPLAYED_SIZES = 40


class Runner:
    """Runs each part as it is."""

    is_compiled = False
    replays = False
    """Whether parts are CUDA graphs, whose results the next pass writes over."""

    def prepare(self, attacks: Sequence[Sequence[Attack]], size: Size) -> None:
        """Takes each attack's forms in the run's phases, and the size of the crops to come."""

    def shapes_of(self, attack: int) -> Sequence[StepShapes]:
        """Returns what the plans of the attack of this number must keep to."""
        return ()

    def one_pass(self) -> AbstractContextManager[None]:
        """Returns what surrounds one forward and backward pass."""
        return nullcontext()

    def run(
        self,
        part: PartName,
        function: Callable[..., ResultT],
        *arguments: Any,
        is_compilable: bool = True,
    ) -> ResultT:
        return function(*arguments)


class CompiledRunner(Runner):
    """Runs each part through `torch.compile`, and on CUDA replays it as a CUDA graph."""

    is_compiled = True

    def __init__(self, task: Task, device: torch.device) -> None:
        _keep_convolution_gradients_general()
        self._task = task
        self.replays = device.type == "cuda"
        self._shapes: list[list[StepShapes]] = []
        self._rnet_sizes: Collection[Size] = ()
        self._compiled: dict[tuple[object, bool], Callable[..., Any]] = {}

    def prepare(self, attacks: Sequence[Sequence[Attack]], size: Size) -> None:
        surveys = [survey(variants, size) for variants in attacks]
        self._shapes = [each.shapes for each in surveys]
        self._rnet_sizes = {self._task.rnet_size(x) for each in surveys for x in each.sizes}

    def shapes_of(self, attack: int) -> Sequence[StepShapes]:
        return self._shapes[attack]

    @contextmanager
    def one_pass(self) -> Iterator[None]:
        from torch._dynamo import config as dynamo
        from torch._inductor import config as inductor

        if self.replays:
            torch.compiler.cudagraph_mark_step_begin()
        with (
            dynamo.patch(
                recompile_limit=_MOST_GRAPHS_OF_A_FUNCTION,
                accumulated_recompile_limit=_MOST_GRAPHS_OF_A_FUNCTION,
                # DistributedDataParallel would cut each graph at its buckets.
                optimize_ddp=False,
            ),
            inductor.patch(
                # A net that draws numbers of its own then draws the same ones as in a plain run.
                fallback_random=True,
                # The nets are channels-last already, and a padding's gradient fails if it is moved.
                layout_optimization=False,
            ),
        ):
            yield

    def run(
        self,
        part: PartName,
        function: Callable[..., ResultT],
        *arguments: Any,
        is_compilable: bool = True,
    ) -> ResultT:
        if not is_compilable or not (self._task.has_steady_shapes or part == "attack"):
            return function(*arguments)
        # Each attack leaves another layout in memory, and each layout would need its own graph.
        arguments = tree_map_only(Tensor, Tensor.contiguous, arguments)
        replays = self.replays
        if part == "rnet" and len(self._rnet_sizes) > 1:
            arguments = _of_any_size(arguments[0]), *arguments[1:]
            replays = replays and len(self._rnet_sizes) <= _MOST_REPLAYED_SIZES
        if (function, replays) not in self._compiled:
            mode = "reduce-overhead" if replays else None
            self._compiled[function, replays] = torch.compile(function, dynamic=False, mode=mode)
        result: ResultT = self._compiled[function, replays](*arguments)
        return result


def _keep_convolution_gradients_general() -> None:
    """Leaves them to ATen. torch 2.14 ends up there too, but first ties the graph to one size."""
    from torch._inductor import lowering

    operation = torch.ops.aten.convolution_backward.default
    lowering.lowerings[operation] = lowering.fallback_handler(operation)


def _of_any_size(images: Tensor) -> Tensor:
    """Lets one graph serve all heights and widths. A canvas would change what Rnet computes."""
    images = images.clone()  # A view would tie the graph to the size of its base.
    torch._dynamo.maybe_mark_dynamic(images, [2, 3])
    return images
