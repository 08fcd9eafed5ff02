"""Failures inside torch that a user can mend, turned from tracebacks into advice."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from stego.errors import StegoError
from stego.memory import is_out_of_memory


@contextmanager
def explaining_failures() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if advice := _advice(error):
            raise StegoError(advice) from error
        raise


def _advice(error: Exception) -> str | None:
    text = str(error).strip()
    first_line = text.partition("\n")[0].rstrip(". ")
    if is_out_of_memory(error):
        return (
            "out of memory; lower data.batch_size and raise train.accumulate to make up for it, "
            "or lower data.image_size or data.val_size"
        )
    if "DataLoader worker" in first_line:
        last_line = text.rpartition("\n")[2].rstrip(". ")
        return (
            f"a process that reads photos failed ({last_line}); it may have run out of memory "
            "or of shared memory, so lower data.workers"
        )
    if re.search("gloo|NCCL", text):
        return f"lost touch with another process, whose own message says why ({first_line})"
    if type(error).__module__.startswith(("torch._dynamo", "torch._inductor")):
        return f"torch.compile failed ({first_line}); set train.compile=false"
    return None
