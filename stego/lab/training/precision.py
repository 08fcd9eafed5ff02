"""How a step computes: its floating-point type, and its loss scale."""

import math

import torch
from pydantic import BaseModel

from stego.errors import InputError
from stego.lab.devices import fastest_precision, is_emulated_on_cpu

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_FIRST_SCALE, _MIN_SCALE, _MAX_SCALE = 2.0**16, 1.0, 2.0**24
STEPS_TO_GROW = 2000


class Precision:
    """fp32, bf16 and fp16 behind one face, so that the step has no branches for them."""

    def __init__(self, setting: str, device: torch.device) -> None:
        self.name, self.reason = (
            fastest_precision(device) if setting == "auto" else (setting, "as set")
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

    @property
    def caveat(self) -> str | None:
        """A remark for the user, if the precision that was set makes training slower."""
        if self.device.type != "cpu" or not is_emulated_on_cpu(self.name):
            return None
        return (
            f"torch only emulates {self.name} on this CPU, which can make training many times "
            "slower than fp32; set precision=auto for the fastest"
        )

    def autocast(self) -> torch.autocast:
        if self.name == "fp32":
            return torch.autocast(self.device.type, enabled=False)
        return torch.autocast(self.device.type, _DTYPES[self.name])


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
