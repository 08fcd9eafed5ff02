"""Living beside others: a host program's settings, and other programs on the same cores."""

import os
import threading
from collections.abc import Callable
from contextlib import ContextDecorator

# The nets are too small to keep more busy.
_MOST_THREADS = 8


class SharedSetting(ContextDecorator):
    """Changes a setting of the whole process, only for as long as any thread is inside."""

    def __init__(self, change: Callable[[], Callable[[], None]]) -> None:
        """`change` returns what undoes it."""
        self._change, self._lock, self._inside = change, threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._undo = self._change()
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._undo()


def configure_libraries() -> None:
    """Sets what they read when they are first imported."""
    # ONNX Runtime's official builds report each use to Microsoft, and store a device ID.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    # Idle threads spin by default, which takes the core from the one that they wait for.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # NumPy's, as a power of 2 in cycles.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
        # GNU's can spin briefly first, which spares most wake-ups between small operations.
        os.environ.setdefault("GOMP_SPINCOUNT", "1500")


def thread_count() -> int:
    """ONNX Runtime's own count would overlook the user's limit, and a job scheduler's."""
    return asked_threads() or min(usable_cores(), _MOST_THREADS)


def asked_threads() -> int | None:
    """Returns the limit that the user has set in `OMP_NUM_THREADS`, if any."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() else None


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
