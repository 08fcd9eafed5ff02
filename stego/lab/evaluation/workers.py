"""How `stego evaluate` shares its work among the cores, with the same results as on one."""

from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

import torch

from stego.lab.memory import held, obtainable
from stego.lab.seeding import seeded
from stego.system.processes import in_processes, most_workers

ResultT = TypeVar("ResultT")

# A generous estimate of a worker's memory: a fixed part, and a part for each pixel that it scores.
_WORKER_BYTES = 400 * 10**6
_BYTES_PER_PIXEL = 300


class JobRunner(Protocol):
    def __call__(self, job: Callable[[int], ResultT], count: int, pixels: int) -> Iterator[ResultT]:
        """Yields `job(0)` to `job(count - 1)`. A job holds about so many `pixels` at a time."""


def on_all_cores(job: Callable[[int], ResultT], count: int, pixels: int) -> Iterator[ResultT]:
    """Does the jobs in as many processes as the cores and the memory allow.

    This forks, so it is for a command and not for a caller's process.
    """
    cpu = torch.device("cpu")
    fit_in_memory = (obtainable(cpu) - held(cpu)) // (_WORKER_BYTES + _BYTES_PER_PIXEL * pixels)
    # A forked process cannot use its parent's GPU.
    workers = 1 if torch.cuda.is_initialized() else min(most_workers(), fit_in_memory)

    def seeded_job(number: int) -> ResultT:
        """What a user's net or method draws must not depend on which worker gets the photo."""
        with seeded(number):
            return job(number)

    return in_processes(seeded_job, count, workers)


def in_turn(job: Callable[[int], ResultT], count: int, pixels: int) -> Iterator[ResultT]:
    """Does the jobs one after another, in this process."""
    return map(job, range(count))
