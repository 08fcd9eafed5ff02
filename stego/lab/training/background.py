"""Writing files off the training thread."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

_MAX_WAITING = 4


class Background:
    """Does jobs in order. After a failure it does no more, so no file gets ahead of another."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1, "stego-writer")
        self._jobs: deque[Future[None]] = deque()
        self._has_failed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._pool.shutdown()
        if error_type is None:
            self.check()

    def submit(self, job: Callable[[], object]) -> Future[None]:
        """Waits if the disk has fallen behind, so that memory does not fill up."""
        if len(self._jobs) >= _MAX_WAITING:
            self._jobs.popleft().result()
        self._jobs.append(self._pool.submit(self._run, job))
        return self._jobs[-1]

    def check(self) -> None:
        """Raises the error of a job that has failed."""
        while self._jobs and self._jobs[0].done():
            self._jobs.popleft().result()

    def _run(self, job: Callable[[], object]) -> None:
        if not self._has_failed:
            self._has_failed = True
            job()
            self._has_failed = False
