"""A file that one process holds at a time. The slim install has no filelock."""

import io
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from stego.errors import StegoError
from stego.system.files import identity
from stego.system.terminal import remark

_POLL_SECONDS = 0.1

if sys.platform == "win32":
    import msvcrt

    def _try_lock(file: io.FileIO) -> None:
        file.seek(0)
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)

    def _close_and_remove(file: io.FileIO, path: Path) -> None:
        file.close()
        with suppress(PermissionError):  # The next holder has it open already.
            path.unlink(missing_ok=True)

else:
    import fcntl

    def _try_lock(file: io.FileIO) -> None:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _close_and_remove(file: io.FileIO, path: Path) -> None:
        path.unlink(missing_ok=True)
        file.close()


@contextmanager
def locked(path: Path, mode: int, while_waiting: str) -> Iterator[io.FileIO]:
    """Opens `path` for reading and appending, once no other process holds it.

    A new file gets the permissions `mode`, and one that is left empty is removed. The system frees
    the lock of a process that is killed. `while_waiting` is said once if there is a wait.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = _opened_if_free(path, mode)
        if file is None:
            remark(while_waiting)
        while file is None:
            time.sleep(_POLL_SECONDS)
            file = _opened_if_free(path, mode)
    except OSError as error:
        raise StegoError(f"cannot write {path}: {error.strerror}") from None
    with file:
        try:
            yield file
        finally:
            if os.fstat(file.fileno()).st_size == 0:
                _close_and_remove(file, path)


def _opened_if_free(path: Path, mode: int) -> io.FileIO | None:
    file = io.FileIO(path, "a+", opener=lambda name, flags: os.open(name, flags, mode))
    try:
        _try_lock(file)
    except OSError as error:
        file.close()
        if isinstance(error, BlockingIOError | PermissionError):
            return None
        raise
    status = os.fstat(file.fileno())
    if identity(path) != (status.st_dev, status.st_ino):
        # The last holder removed the file between our opening and our locking it.
        file.close()
        return None
    return file
