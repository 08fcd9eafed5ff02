"""Turning off TF32, whose 10 bits CUDA's convolutions use by default. Phases need all 23."""

import warnings
from collections.abc import Callable
from typing import Any

import torch

from stego.system.sharing import SharedSetting

# torch 2.9 says this of the older switches.
warnings.filterwarnings("ignore", "Please use the new API settings to control TF32")


def _turn_off() -> Callable[[], None]:
    """Uses torch's older switches as well as its newer ones, since it raises if they disagree."""
    backends: Any = torch.backends
    cudnn, cuda, cpu = backends.cudnn, backends.cuda, backends.mkldnn
    operations = [cudnn.conv, cudnn.rnn, cuda.matmul, cpu.matmul, cpu.conv]
    before = [each.fp32_precision for each in operations]

    def switch(precisions: list[str]) -> None:
        convolutions, _, on_cuda, on_cpu, _ = precisions
        cudnn.allow_tf32 = convolutions == "tf32"
        torch.set_float32_matmul_precision(
            "medium" if on_cpu == "bf16" else "high" if on_cuda == "tf32" else "highest"
        )
        for operation, precision in zip(operations, precisions, strict=True):
            operation.fp32_precision = precision

    switch(["ieee"] * len(operations))
    return lambda: switch(before)


TRUE_FP32 = SharedSetting(_turn_off)
