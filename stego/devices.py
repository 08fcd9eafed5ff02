"""Choosing the device to run on."""

import torch

from stego.errors import InputError


def pick_device(name: str) -> torch.device:
    """The device called `name`, or the fastest one here for `auto`."""
    present = _present_devices()
    if name == "auto":
        return torch.device(present[0])
    exact = {"cuda": "cuda:0", "cpu:0": "cpu", "mps:0": "mps"}.get(name, name)
    if exact not in present:
        choices = ", ".join(["auto", *present])
        raise InputError(f"device {name!r} is not on this machine; choose from {choices}")
    return torch.device(exact)


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    if device.type == "cpu":
        return f"cpu ({torch.get_num_threads()} threads)"
    return str(device)


def _present_devices() -> list[str]:
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    apple = ["mps"] if torch.backends.mps.is_available() else []
    return [*(f"cuda:{index}" for index in range(gpus)), *apple, "cpu"]
