"""Requests to stop, put off until the step has ended and the run is saved."""

import os
import signal
import threading
import time
from contextlib import ExitStack
from typing import NoReturn

from stego.lab.data.stop_signals import STOP_SIGNALS, WARNINGS
from stego.system.terminal import reader_left

# A second Ctrl-C insists, unless it comes so soon that a launcher has passed on the first.
_ECHO_SECONDS = 1
# These are numbers, since Windows has neither signal.
_SIGHUP = 1
_SIGPIPE = 13


class StopSignals(ExitStack):
    """Notes the first request to stop, and puts the earlier handlers back when it is closed.

    `launcher` is the process ID of the torchrun that started this process, if one did.
    """

    def __init__(self, launcher: int | None = None) -> None:
        super().__init__()
        self._number, self._when = 0, 0.0
        self._launcher = launcher
        self.callback(reader_left.clear)
        if threading.current_thread() is threading.main_thread():
            for number in filter(_may_take_over, STOP_SIGNALS):
                self.callback(signal.signal, number, signal.signal(number, self._note))

    @property
    def received(self) -> int:
        """The signal's number, or 0 if nothing has asked the run to stop."""
        if self._number:
            return self._number
        # torchrun dies of a scheduler's warning without passing it on, which counts as a hang-up.
        if self._launcher not in (None, os.getppid()):
            return _SIGHUP
        # Python turns SIGPIPE into an error, which printing notes.
        return _SIGPIPE if reader_left.is_set() else 0

    def _note(self, number: int, _: object) -> None:
        if not self._number:
            self._number, self._when = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - self._when > _ECHO_SECONDS:
            raise KeyboardInterrupt


def _may_take_over(number: signal.Signals) -> bool:
    handler = signal.getsignal(number)
    if number in WARNINGS:
        # A program that handles one of these has given it a meaning of its own.
        return handler == signal.SIG_DFL
    return handler not in (signal.SIG_IGN, None)


def exit_for(number: int) -> NoReturn:
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)
