"""The device to run on: choosing it, naming it, and what is fastest on it."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor, nn

from stego.errors import InputError
from stego.system.terminal import counted, remark


def pick_device(name: str) -> torch.device:
    """Returns the device called `name`, or the fastest one here for `auto`."""
    present = _present_devices()
    if name == "auto":
        return torch.device(_first_that_works(tuple(present)))
    exact = {"cuda": "cuda:0", "cpu:0": "cpu", "mps:0": "mps"}.get(name, name)
    if exact not in present:
        choices = ", ".join(["auto", *present])
        raise InputError(f"device {name!r} is not on this machine; choose from {choices}")
    if problem := _problem_with(exact):
        raise InputError(f"{problem}; install a torch that suits it, or choose cpu")
    return torch.device(exact)


@cache
def _first_that_works(names: tuple[str, ...]) -> str:
    if problem := _problem_with(names[0]):
        other = _first_that_works(names[1:])
        remark(f"{problem}; using {other}")
        return other
    return names[0]


def _problem_with(name: str) -> str | None:
    """Tries one operation: torch lists a GPU even if it was built with no kernels for it."""
    try:
        torch.ones(1, device=name).add(1).item()
    except RuntimeError as error:
        return f"this torch cannot run on {name} ({str(error).strip().splitlines()[0]})"
    return None


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    if device.type == "cpu":
        # torch 2.9 does not know the processor's name.
        known = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
        details = [known.get("cpu_name"), counted(torch.get_num_threads(), "thread")]
        return f"cpu ({', '.join(filter(None, details))})"
    return str(device)


def _present_devices() -> list[str]:
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    apple = ["mps"] if torch.backends.mps.is_available() else []
    return [*(f"cuda:{index}" for index in range(gpus)), *apple, "cpu"]


def fastest_precision(device: torch.device) -> tuple[str, str]:
    """Returns the name of one that is sound there, and the reason."""
    if device.type == "cuda":
        generation, _ = torch.cuda.get_device_capability(device)
        if generation >= 8:
            return "bf16", "native on this GPU"
        if generation == 7:
            return "fp16", "this GPU has tensor cores but no native bf16"
    if device.type == "cpu" and _cpu_has_bf16():
        return "bf16", "native on this CPU"
    return "fp32", "half precision is not known to be faster here"


def is_emulated_on_cpu(precision: str) -> bool:
    """Whether torch's convolutions lack this CPU's own instructions for `fp16` or `bf16`."""
    if precision == "fp32":
        return False
    if not torch.backends.mkldnn.is_available():
        return True
    if precision == "fp16":
        return not torch.ops.mkldnn._is_mkldnn_fp16_supported()
    # On x86, oneDNN also says that it supports bf16 where it only emulates it.
    if platform.machine().lower() in ("x86_64", "amd64"):
        return not _cpu_has_bf16()
    return not torch.ops.mkldnn._is_mkldnn_bf16_supported()


def _cpu_has_bf16() -> bool:
    # Emulated bf16 is slower than fp32. torch 2.9 has no public way to ask.
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return bool(torch.cpu._is_avx512_bf16_supported())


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


def wait_for(device: torch.device) -> None:
    """Returns once the device has done all that it was given, so that a clock can be read."""
    if device.type != "cpu":
        torch.accelerator.synchronize(device)
