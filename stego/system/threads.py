"""Spreads the parts of one job over the cores, in threads.

That pays because Pillow, NumPy and ONNX Runtime release Python's lock while they compute. A caller
never waits for a part that no thread has begun, but does it itself. So these functions may be
nested, and with one core they run everything in the caller's thread.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from typing import Generic, TypeVar

from threadpoolctl import ThreadpoolController

from stego.system.sharing import SharedSetting, thread_count

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")

# `ahead` holds at most this many results, each of which may be a large picture.
_MOST_AHEAD = 3
_THREAD_NAME = "stego-pool"


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


WITHOUT_BLAS_THREADS = SharedSetting(lambda: _blas().limit(limits=1).restore_original_limits)
"""A job that uses these functions runs within this, or NumPy's threads would halve its speed."""


class Background(Generic[ResultT]):
    """A job that starts on another core, if there is one, while the caller does something else."""

    def __init__(self, job: Callable[[], ResultT], is_early: bool = True) -> None:
        """Unless `is_early`, the job is left to whoever asks for its result."""
        self._job = job
        self._future: Future[ResultT] | None = None
        if is_early and (threads := thread_count()) > 1:
            try:
                self._future = _pool(os.getpid(), threads).submit(job)
            except RuntimeError:
                # Python is ending. A job that was left behind, as after a Ctrl-C, stops here.
                if threading.current_thread().name.startswith(_THREAD_NAME):
                    raise

    def result(self) -> ResultT:
        """Returns the job's result, or raises its error."""
        if self._future is None or self._future.cancel():
            result = self._job()
            self._future = Future()
            self._future.set_result(result)
        return self._future.result()

    def cancel(self) -> None:
        """Drops the job, unless it has begun."""
        if self._future:
            self._future.cancel()


def in_threads(function: Callable[[ItemT], ResultT], items: Iterable[ItemT]) -> list[ResultT]:
    """Returns `function(item)` for each item, in order. Each core takes the next item in turn."""
    waiting = deque(enumerate(items))
    results: dict[int, ResultT] = {}

    def work() -> None:
        try:
            while True:
                try:
                    number, item = waiting.popleft()
                except IndexError:
                    return
                results[number] = function(item)
        finally:
            waiting.clear()  # After an error or a Ctrl-C, the other threads stop too.

    helpers = [Background(work) for _ in range(min(thread_count(), len(waiting)) - 1)]
    work()
    for helper in helpers:
        helper.result()
    return [results[number] for number in range(len(results))]


def ahead(function: Callable[[ItemT], ResultT], items: Iterable[ItemT]) -> Iterator[ResultT]:
    """Works as `map`, but other cores prepare the next results while the caller uses one.

    That suits a caller who may stop early, or results that are too large to hold all at once.
    """
    started = deque[Background[ResultT]]()
    try:
        for item in items:
            started.append(Background(partial(function, item)))
            if len(started) >= min(thread_count(), _MOST_AHEAD):
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        for job in started:
            job.cancel()


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """Each process has its own pool, since a forked child lacks the threads of its parent's."""
    return ThreadPoolExecutor(threads, _THREAD_NAME)
