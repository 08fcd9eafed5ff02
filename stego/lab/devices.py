"""The device to run on: choosing it and naming it."""

from functools import cache

import torch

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
