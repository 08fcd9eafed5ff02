"""The signals that ask a run to stop. The trainer acts on them, and its workers ignore them."""

import signal


def _present(*names: str) -> list[signal.Signals]:
    """Returns those of the named signals that this system has."""
    return [each for each in signal.Signals if each.name in names]


REQUESTS = _present("SIGINT", "SIGBREAK", "SIGTERM", "SIGHUP")
"""Ctrl-C, Ctrl-Break on Windows, a scheduler's request, and the closing of the terminal."""

WARNINGS = _present("SIGUSR1", "SIGUSR2", "SIGXCPU")
"""What schedulers and the kernel send shortly before a job's time is up."""

STOP_SIGNALS = [*REQUESTS, *WARNINGS]
