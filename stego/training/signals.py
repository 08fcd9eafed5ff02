"""Ctrl-C and SIGTERM, put off until the step has ended and the run is saved."""

import signal
import threading
import time
from contextlib import ExitStack
from typing import NoReturn

# A second Ctrl-C insists, unless it comes so soon that a launcher has passed on the first.
_ECHO_SECONDS = 1


class StopSignals(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.received = 0
        """The signal's number, or 0."""
        self._when = 0.0
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                before = signal.getsignal(number)
                if before not in (signal.SIG_IGN, None):
                    signal.signal(number, self._note)
                    self.callback(signal.signal, number, before)

    def _note(self, number: int, _: object) -> None:
        if not self.received:
            self.received, self._when = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - self._when > _ECHO_SECONDS:
            raise KeyboardInterrupt


def exit_for(number: int) -> NoReturn:
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)
