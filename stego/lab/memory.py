"""How much memory the host and the device have, and how much this process holds."""

import re
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil
import torch

GB = 10**9

_SAMPLE_SECONDS = 0.002
# glibc adapts to freed blocks of up to 32 MiB.
_LARGE_BLOCK = 31 * 2**20


def in_gb(count: float) -> str:
    return f"{count / GB:,.2f} GB"


def held(device: torch.device) -> int:
    """Returns the bytes that this process holds there now."""
    if device.type == "cuda":
        return torch.cuda.memory_reserved(device)
    if device.type == "mps":
        return torch.mps.driver_allocated_memory()
    return int(psutil.Process().memory_info().rss)


def obtainable(device: torch.device, sharing: int = 1) -> int:
    """What this process holds there, and its part of what is free for `sharing` processes."""
    if device.type == "cuda":
        return held(device) + torch.cuda.mem_get_info(device)[0]
    if device.type == "mps":
        return torch.mps.recommended_max_memory()
    free = held(device) + int(psutil.virtual_memory().available) // sharing
    return min([free, *(limit // sharing for limit in _container_limits())])


def start_afresh(device: torch.device) -> None:
    """Hands a GPU's spare memory back, and forgets its peak."""
    if device.type == "mps":
        torch.mps.empty_cache()
    if device.type == "cuda":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats(device)


def keep_freed_pages() -> None:
    """Stops glibc from handing a small step's memory back, only to fault it in at the next.

    It keeps twice as much as the largest block that it has seen freed. This one is never touched.
    """
    torch.empty(_LARGE_BLOCK, dtype=torch.uint8)


def peak_during(work: Callable[[], object], device: torch.device) -> int:
    """Returns the most bytes that this process holds there while `work` runs."""
    start_afresh(device)
    if device.type == "cuda":
        work()
        return torch.cuda.max_memory_reserved(device)
    # Sampled, because the system's own peak may be an earlier one.
    peak, finished = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not finished.wait(_SAMPLE_SECONDS):
            peak = max(peak, held(device))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        work()
    finally:
        finished.set()
        watcher.join()
    return max(peak, held(device))


def peak_memory(device: torch.device) -> dict[str, int | None]:
    """Returns the most bytes that this process has held. Only CUDA devices tell."""
    on_device = torch.cuda.max_memory_reserved(device) if device.type == "cuda" else None
    return {"host": _peak_resident_bytes(), "device": on_device}


def describe_peaks(peaks: dict[str, int | None]) -> str:
    known = [f"{in_gb(peak)} {place}" for place, peak in peaks.items() if peak]
    return ", ".join(known) or "not known on this system"


def _peak_resident_bytes() -> int | None:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, getrusage starts from the peak of the process that launched this one.
    found = re.search(r"VmHWM:\s*(\d+) kB", _text_or_nothing(Path("/proc/self/status")))
    return int(found[1]) * 1024 if found else None


def _container_limits() -> Iterator[int]:
    """Returns the limits that Docker or a job scheduler set, in cgroups of version 2 or 1."""
    files = {"": "memory.max", "memory": "memory.limit_in_bytes"}
    for line in _text_or_nothing(Path("/proc/self/cgroup")).splitlines():
        _, controller, group = line.split(":", 2)
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents) if controller in files else ():
            limit = _text_or_nothing(Path("/sys/fs/cgroup", controller, folder, files[controller]))
            if limit.strip().isdecimal():
                yield int(limit)


def _text_or_nothing(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
