"""Doing the page's jobs in a process of their own, which is ended when a job is cancelled.

A thread could not be stopped inside a net or an image codec. One job runs at a time, since two
would be no faster and would need twice the memory.
"""

import multiprocessing
import signal
import socket
import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any


class Cancelled(Exception):
    """The browser no longer waits for the answer."""


class WorkerDied(Exception):
    """The process ended during a job, as when the system runs out of memory."""


class Worker:
    def __init__(self, prepare: Callable[[], object]) -> None:
        """Each new process calls `prepare` before its first job. None starts until it is needed."""
        self._prepare = prepare
        self._lock = threading.Lock()
        self._process: multiprocessing.process.BaseProcess | None = None

    def start(self) -> None:
        """Starts the process without waiting for it."""
        # A forked child would inherit the locks of ONNX Runtime's threads, but not the threads.
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, self._prepare), daemon=True)
        self._process.start()
        self._is_ready = False
        theirs.close()

    def close(self) -> None:
        """Ends the process, even during a job, whose thread then holds the lock."""
        if process := self._process:
            process.kill()

    def _stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()
            self._pipe.close()
            self._process = None

    def run(self, job: Callable[[], Any], browser: socket.socket | None = None) -> Any:
        """Returns the job's result, unless the browser closes its connection first.

        A browser does so when the page drops a request, and when the page is closed or reloaded.
        It has sent its whole request by now, so its socket is readable only once it is closed.
        """
        watched = [browser] if browser else []
        with self._lock:
            if not (self._process and self._process.is_alive()):
                self._restart()
            try:
                self._wait_until_ready(watched)
                self._pipe.send(job)
                if self._pipe in wait([self._pipe, *watched]):
                    return self._pipe.recv()
            except (EOFError, OSError):
                self._stop()
                raise WorkerDied from None
            self._restart()
            raise Cancelled

    def _wait_until_ready(self, watched: Sequence[socket.socket]) -> None:
        """A job that is dropped before it has begun costs no new process."""
        if not self._is_ready and self._pipe in wait([self._pipe, *watched]):
            self._is_ready = self._pipe.recv()
        if watched and wait(watched, timeout=0):
            raise Cancelled

    def _restart(self) -> None:
        self._stop()
        self.start()


def _serve(pipe: Connection, prepare: Callable[[], object]) -> None:
    # Ctrl-C reaches the server too, which then ends this process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Pillow warns of odd metadata in files that it reads well.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    prepare()
    with suppress(EOFError, ConnectionError):  # The server has gone.
        pipe.send(True)
        while True:
            pipe.send(pipe.recv()())
