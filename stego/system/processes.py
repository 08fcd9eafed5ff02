"""Spreads numbered jobs over the cores, in forked worker processes.

A forked worker starts at once, with the models and plug-ins that its parent has loaded. The pools
of the standard library are not used, because they either hang when a worker is killed, or cannot
stop their workers on Ctrl-C.
"""

import multiprocessing
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import TypeVar

from stego.system.sharing import asked_threads, usable_cores

ResultT = TypeVar("ResultT")


def most_workers() -> int:
    """Returns how many workers may run at once. 1 means that the caller does the work itself."""
    # Windows cannot fork, and the system libraries of macOS may crash in a forked child.
    if sys.platform != "linux":
        return 1
    return asked_threads() or usable_cores()


def in_processes(job: Callable[[int], ResultT], count: int, workers: int) -> Iterator[ResultT]:
    """Yields `job(0)` to `job(count - 1)`, in that order. Each worker uses a single thread.

    Once a worker fails, this process does the jobs that remain. An error is therefore raised here,
    with its own traceback, and a job that cannot run in a worker still gets done.
    """
    finished: dict[int, ResultT] = {}
    next_number = 0
    if min(workers, count) > 1:
        for number, result in _as_workers_finish(job, count, min(workers, count)):
            finished[number] = result
            while next_number in finished:
                yield finished.pop(next_number)
                next_number += 1
    for number in range(next_number, count):
        yield finished.pop(number) if number in finished else job(number)


def _as_workers_finish(
    job: Callable[[int], ResultT], count: int, workers: int
) -> Iterator[tuple[int, ResultT]]:
    """Yields each job's number and result. It ends early if a worker fails or cannot start."""
    numbers = iter(range(count))
    with suppress(EOFError, OSError), _started(job, workers) as connections:
        running = dict(zip(connections, numbers, strict=False))
        for connection, number in running.items():
            connection.send(number)
        while running:
            ready = wait(list(running))
            connection = next(each for each in running if each in ready)
            number, result = running.pop(connection), connection.recv()
            if (following := next(numbers, None)) is not None:
                connection.send(following)
                running[connection] = following
            yield number, result


@contextmanager
def _started(job: Callable[[int], object], workers: int) -> Iterator[list[Connection]]:
    """Starts the workers, and gives a connection to each. They are killed afterwards."""
    context = multiprocessing.get_context("fork")
    connections: list[Connection] = []
    processes = []
    try:
        for _ in range(workers):
            ours, theirs = context.Pipe()
            connections.append(ours)
            process = context.Process(target=_serve, args=(job, theirs, connections))
            # Python warns because the libraries have idle threads, which no worker needs.
            with theirs, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                process.start()
            processes.append(process)
        yield connections
    finally:
        for process in processes:
            process.kill()
        for process in processes:
            process.join()
        for connection in connections:
            connection.close()


def _serve(
    job: Callable[[int], object], parent: Connection, inherited: Sequence[Connection]
) -> None:
    """Runs in a worker: answers each number with its job's result, until anything fails."""
    # Ctrl-C reaches every process of the command, and the parent acts on it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # With these ends open, a worker would not notice that its parent has been killed.
    for connection in inherited:
        connection.close()
    # The parent repeats a job that fails, and reports the error.
    with suppress(BaseException):
        _keep_to_one_thread()
        while True:
            result = job(parent.recv())
            # A worker is killed without warning, which would lose what a plug-in has printed.
            sys.stdout.flush()
            parent.send(result)


def _keep_to_one_thread() -> None:
    """The other cores have workers too, and OpenMP would wait for threads that were not forked."""
    from threadpoolctl import threadpool_limits

    os.environ["OMP_NUM_THREADS"] = "1"
    threadpool_limits(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
