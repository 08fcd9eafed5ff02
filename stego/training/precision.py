"""fp32, bf16 and fp16 behind one face, so that the step has no branches for them."""

import torch

from stego.errors import InputError

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class Precision:
    def __init__(self, setting: str, device: torch.device) -> None:
        self.name, self.reason = (
            _fastest_sound(device) if setting == "auto" else (setting, "as set")
        )
        self.device = device
        if self.name == "bf16" and device.type == "cuda" and not torch.cuda.is_bf16_supported():
            raise InputError(f"precision bf16 does not run on {device}; choose fp16, fp32 or auto")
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
