"""Timing that holds up on a busy machine."""

import time
from collections.abc import Callable, Mapping
from typing import TypeVar

import torch

KeyT = TypeVar("KeyT")

TURN_SECONDS = 0.25
"""Long enough for a quick job to run mostly in caches that the job before it has not emptied."""
ROUNDS = 8
_MIN_ROUNDS = 3
_MAX_SECONDS = 20


def time_jobs(
    jobs: Mapping[KeyT, Callable[[], object]], device: torch.device
) -> dict[KeyT, list[float]]:
    """The seconds of each call after a warm-up. Jobs take turns, so a slow spell hits them all."""
    for job in jobs.values():
        _turn(job, device)
    times: dict[KeyT, list[float]] = {name: [] for name in jobs}
    for number in range(ROUNDS):
        if number >= _MIN_ROUNDS and sum(map(sum, times.values())) > _MAX_SECONDS:
            break
        for name, job in jobs.items():
            times[name] += _turn(job, device)
    return times


def _turn(job: Callable[[], object], device: torch.device) -> list[float]:
    times: list[float] = []
    while not times or sum(times) < TURN_SECONDS:
        began = time.perf_counter()
        job()
        if device.type != "cpu":
            torch.accelerator.synchronize(device)
        times.append(time.perf_counter() - began)
    return times
