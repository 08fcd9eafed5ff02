"""Batches in order, read ahead by worker processes and moved to the device."""

import itertools
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from stego.lab.data.crops import CropBatches, Crops
from stego.lab.data.photo_set import Skipped
from stego.lab.data.stop_signals import STOP_SIGNALS
from stego.lab.tensors import from_bytes, sent_to
from stego.system.sharing import usable_cores

_MAX_AUTO_WORKERS = 8


class CropStream:
    """Batches from `first_step` on, as (images, labels). Close it to end its workers."""

    def __init__(
        self,
        batches: CropBatches,
        first_step: int,
        workers: int | str,
        skipped: Skipped,
        device: torch.device,
    ) -> None:
        if isinstance(workers, str):
            workers = 0 if batches.photos.in_memory else _spare_cores()
        loader = DataLoader(
            batches,
            batch_size=None,
            sampler=itertools.count(first_step),
            num_workers=workers,
            collate_fn=_in_shared_memory if workers else None,
            pin_memory=device.type == "cuda",
            worker_init_fn=_start_worker,
            # Its own, so that starting to read does not move the global generator.
            generator=torch.Generator(),
        )
        self._batches: Iterator[Crops] = iter(loader)
        self._skipped = skipped
        self._device = device
        self.latest = (torch.empty(0), torch.empty(0))

    def next(self) -> tuple[Tensor, Tensor]:
        crops = next(self._batches)
        if crops.failure is not None:
            raise crops.failure
        for problem in crops.problems:
            self._skipped.add(problem)
        # Sent as bytes, a quarter of the floats' size.
        images = from_bytes(sent_to(crops.pixels, self._device))
        # In planes, as the attacks' results are: mixing layouts slows every later operation.
        self.latest = (images.contiguous(), crops.labels)
        return self.latest

    def close(self) -> None:
        # Python's own clean-up at exit would wait for ever on workers that ignore SIGTERM.
        if shut_down := getattr(self._batches, "_shutdown_workers", None):
            shut_down()


def _in_shared_memory(crops: Any) -> Any:
    # Left to the queue's thread, a lack of shared memory would drop the batch and hang the run.
    return crops._replace(pixels=crops.pixels.share_memory_(), labels=crops.labels.share_memory_())


def _spare_cores() -> int:
    sharing = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    return min(_MAX_AUTO_WORKERS, usable_cores() // (2 * sharing))


def _start_worker(_: int) -> None:
    # A terminal or a job scheduler signals the workers too, and a dead one would fail the save.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with_the_trainer, daemon=True).start()


def _end_with_the_trainer() -> None:
    # torch watches the worker's parent, which may be a fork server that outlives the trainer.
    if trainer := multiprocessing.parent_process():
        trainer.join()
        os._exit(1)
