"""The JPEG layer's back ends beside kornia's layer."""

from collections.abc import Callable, Sequence
from itertools import cycle, islice
from statistics import median
from typing import Any

import torch
from PIL import Image

from stego.attacks.jpeg.layer import JPEG
from stego.bench.timing import time_jobs
from stego.tensors import to_tensor

BATCH = 8
LARGE_BATCH = 10 * BATCH
_QUALITY = 80


def time_jpeg(photos: Sequence[Image.Image], device: torch.device) -> dict[str, Any]:
    """Forward and backward, on photos: libjpeg's time depends on what a picture shows."""

    def job(backend: str, count: int) -> Callable[[], object]:
        batch = torch.cat([to_tensor(photo) for photo in islice(cycle(photos), count)])
        images = batch.contiguous().to(device).requires_grad_()
        layer, gradient = JPEG(backend=backend), torch.ones_like(images)
        return lambda: torch.autograd.grad(layer(images, _QUALITY), images, gradient)

    # kornia's layer would need gigabytes for the large batch.
    exact = ("libjpeg", "tensor")
    cases = [("kornia", BATCH), *((name, n) for n in (BATCH, LARGE_BATCH) for name in exact)]
    times = time_jobs({case: job(*case) for case in cases}, device)
    seconds = {case: median(each) for case, each in times.items()}
    backends = {
        name: {"ms": 1000 * time, "speedup": seconds["kornia", BATCH] / time}
        for (name, count), time in seconds.items()
        if count == BATCH
    }
    for name in exact:
        large = seconds[name, LARGE_BATCH]
        backends[name] |= {"large_batch_ms": 1000 * large, "growth": large / seconds[name, BATCH]}
    shape = [BATCH, 3, photos[0].height, photos[0].width]
    return {"shape": shape, "large_batch": LARGE_BATCH, "quality": _QUALITY, "backends": backends}
