"""Requests to stop, put off until the step has ended and the run is saved."""

import signal
import threading
import time
from contextlib import ExitStack
from typing import NoReturn

from stego.system.terminal import STOP_SIGNALS, reader_left

# A second Ctrl-C insists, unless it comes so soon that a launcher has passed on the first.
_ECHO_SECONDS = 1
_SIGPIPE = 13


class StopSignals(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._number, self._when = 0, 0.0
        self.callback(reader_left.clear)
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                before = signal.getsignal(number)
                if before not in (signal.SIG_IGN, None):
                    signal.signal(number, self._note)
                    self.callback(signal.signal, number, before)

    @property
    def received(self) -> int:
        """The signal's number, or 0. Python turns SIGPIPE into an error, which printing notes."""
        return self._number or _SIGPIPE * reader_left.is_set()

    def _note(self, number: int, _: object) -> None:
        if not self._number:
            self._number, self._when = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - self._when > _ECHO_SECONDS:
            raise KeyboardInterrupt


def exit_for(number: int) -> NoReturn:
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)
