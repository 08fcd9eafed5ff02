"""Ctrl-C and SIGTERM, put off until the step has ended and the run is saved."""

import signal
import threading
from contextlib import ExitStack
from typing import NoReturn


class StopSignals(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.received = 0
        """The signal's number, or 0."""
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                before = signal.getsignal(number)
                if before not in (signal.SIG_IGN, None):
                    signal.signal(number, self._note)
                    self.callback(signal.signal, number, before)

    def _note(self, number: int, _: object) -> None:
        # A second Ctrl-C insists. A second SIGTERM is only the launcher passing on the first.
        if number == self.received == signal.SIGINT:
            raise KeyboardInterrupt
        self.received = number


def exit_for(number: int) -> NoReturn:
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)
