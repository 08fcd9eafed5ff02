"""Pillow's codecs on a batch of tensors, across threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from stego.images.arrays import quantised
from stego.lab.tensors import empty_floats_like

# On a smaller picture most of the time is spent in Python, where threads only take turns.
_MIN_PIXELS_FOR_THREADS = 128 * 128
# Smaller pictures are converted several at a time.
_GROUP_PIXELS = 256 * 256


def on_host(
    codec: Callable[[Image.Image, int], Image.Image], images: Tensor, qualities: Sequence[int]
) -> Tensor:
    """Applies `codec(picture, quality)` to each of float (N, 3, H, W), rounded to 8 bits."""
    # The compiler would try to trace NumPy and Pillow. A decorator would import it for everyone.
    if torch.compiler.is_compiling():
        result: Tensor = torch.compiler.disable(on_host)(codec, images, qualities)
        return result
    host_images = images.detach().cpu()
    results = empty_floats_like(host_images)
    sources, targets = host_images.numpy(), results.numpy()

    # NumPy, not torch: each group stays in one core's cache, and starts no threads of its own.
    def work(groups: Iterator[slice]) -> None:
        for group in groups:
            pixels = np.stack(list(quantised(sources[group]).swapaxes(0, 1)), axis=-1)
            for index, picture in enumerate(pixels, group.start):
                picture[:] = codec(Image.fromarray(picture), qualities[index])
            np.divide(pixels.transpose(0, 3, 1, 2), np.float32(255), out=targets[group])

    area = images.shape[-2:].numel()
    is_large = area >= _MIN_PIXELS_FOR_THREADS
    length = 1 if is_large else _GROUP_PIXELS // area
    queue = iter([slice(start, start + length) for start in range(0, len(images), length)])
    threads = min(torch.get_num_threads(), len(images)) if is_large else 1
    # A pool for each call: one that lived on would hang in a forked data loader.
    with ThreadPoolExecutor(threads) as pool:
        helpers = [pool.submit(work, queue) for _ in range(threads - 1)]
        work(queue)
        for helper in helpers:
            helper.result()
    return results.to(images.device)
