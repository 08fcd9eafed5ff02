"""How a step computes: its floating-point type, its loss scale and its memory layout."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from pydantic import BaseModel
from torch import Tensor, nn

from stego.errors import InputError

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_FIRST_SCALE, _MIN_SCALE, _MAX_SCALE = 2.0**16, 1.0, 2.0**24
STEPS_TO_GROW = 2000


class Precision:
    """fp32, bf16 and fp16 behind one face, so that the step has no branches for them."""

    def __init__(self, setting: str, device: torch.device) -> None:
        self.name, self.reason = (
            _fastest_sound(device) if setting == "auto" else (setting, "as set")
        )
        self.device = device
        if (
            self.name == "bf16"
            and device.type == "cuda"
            and not torch.cuda.is_bf16_supported(including_emulation=False)
        ):
            raise InputError(
                f"{device} has no bf16 of its own; set precision to fp16, fp32 or auto"
            )
        # For Muon's iteration, which fp16's range is too narrow for.
        self.matrix_dtype = torch.bfloat16 if self.name == "bf16" else torch.float32

    def autocast(self) -> torch.autocast:
        if self.name == "fp32":
            return torch.autocast(self.device.type, enabled=False)
        return torch.autocast(self.device.type, _DTYPES[self.name])


def _fastest_sound(device: torch.device) -> tuple[str, str]:
    if device.type == "cuda":
        generation, _ = torch.cuda.get_device_capability(device)
        if generation >= 8:
            return "bf16", "native on this GPU"
        if generation == 7:
            return "fp16", "this GPU has tensor cores but no native bf16"
    if device.type == "cpu" and _cpu_has_bf16():
        return "bf16", "native on this CPU"
    return "fp32", "half precision is not known to be faster here"


def _cpu_has_bf16() -> bool:
    # Emulated bf16 is slower than fp32. torch 2.9 has no public way to ask.
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return bool(torch.cpu._is_avx512_bf16_supported())


class LossScale(BaseModel):
    """The factor on the loss that keeps fp16 gradients from vanishing. One serves both nets.

    torch's GradScaler decides for each optimizer apart, has no floor, and tells its scale only by
    waiting for the device.
    """

    value: float
    dynamic: bool
    good_steps: int = 0

    @classmethod
    def for_precision(cls, precision: str, setting: float | str) -> "LossScale":
        if precision != "fp16":
            return cls(value=1, dynamic=False)
        if isinstance(setting, str):
            return cls(value=_FIRST_SCALE, dynamic=True)
        return cls(value=setting, dynamic=False)

    @property
    def halvings(self) -> float:
        """How many steps it has cost to find this scale."""
        return max(0, math.log2(_FIRST_SCALE / self.value)) if self.dynamic else 0

    def update(self, overflowed: bool) -> None:
        if not self.dynamic:
            return
        self.good_steps += 1
        if overflowed:
            self.value, self.good_steps = max(_MIN_SCALE, self.value / 2), 0
        elif self.good_steps == STEPS_TO_GROW:
            self.value, self.good_steps = min(_MAX_SCALE, self.value * 2), 0


def use_channels_last(nets: nn.Module) -> None:
    """Not with batch norm on MPS, whose backward pass is wrong for it (pytorch#175189)."""
    norms = [x for x in nets.modules() if isinstance(x, nn.BatchNorm2d)]
    if norms and any(weight.is_mps for weight in nets.parameters()):
        for norm in norms:
            norm.register_forward_pre_hook(_contiguous)
        return
    # Not `nets.to(...)`, which fails on a 3D convolution and rearranges any other 4D weight.
    for module in nets.modules():
        if isinstance(module, nn.Conv2d | nn.ConvTranspose2d):
            module.to(memory_format=torch.channels_last)


def _contiguous(norm: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return tuple(each.contiguous() for each in inputs)


@contextmanager
def fastest_convolutions() -> Iterator[None]:
    """Lets cuDNN time its algorithms, once for each shape."""
    before = torch.backends.cudnn.benchmark
    torch.backends.cudnn.benchmark = True
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = before
