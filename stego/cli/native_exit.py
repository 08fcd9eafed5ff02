"""Gives a command the status of a failure when a C library ends the process.

OpenBLAS and OpenMP call C's `exit(1)` when a limit such as `ulimit -v` leaves them no memory.
Python cannot catch that, and a script would take the 1 for "nothing found".
"""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

from stego.errors import StegoError


@contextmanager
def native_exit_as_failure() -> Iterator[None]:
    """Replaces the status of any call of C's `exit` that is made inside the block."""
    # Only glibc is known to let an exit handler be taken back.
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    is_running = True

    def fail_if_running(_: object) -> None:
        if is_running:
            os._exit(StegoError.exit_status)

    on_exit = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(fail_if_running)
    # The handler's own address serves as the key by which it is taken back.
    libc = ctypes.CDLL(None)
    libc["__cxa_atexit"](on_exit, None, on_exit)
    try:
        yield
    finally:
        # This runs the handler and removes it. At the real exit, Python would be gone.
        is_running = False
        libc["__cxa_finalize"](on_exit)
