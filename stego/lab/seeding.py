"""Random numbers that neither depend on the caller's nor disturb them."""

import random
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

_DRAWING = {"rand", "randn", "randint", "randperm", "uniform_", "normal_", "bernoulli_"}


def keeping_generators() -> AbstractContextManager[None]:
    """Puts torch's generators back afterwards. It wakes no GPU to ask for its state."""
    gpus = torch.cuda.device_count() if torch.cuda.is_initialized() else 0
    kept: AbstractContextManager[None] = torch.random.fork_rng(range(gpus), device_type="cuda")
    return kept


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Starts the CPU's global generators from `seed`, and puts them back after. For any code."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            random.seed(seed)
            np.random.seed(seed % 2**32)
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


class OwnGenerator(TorchFunctionMode):
    """Draws what `seeded` would, and leaves other threads' numbers alone. For the built-in nets."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._generator = torch.Generator().manual_seed(seed)

    def __torch_function__(
        self, function: Callable[..., Any], types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        is_drawing = "generator" in kwargs or function.__name__ in _DRAWING
        if is_drawing and kwargs.get("generator") is None:
            kwargs = {**kwargs, "generator": self._generator}
        return function(*args, **kwargs)
