"""A caller's batch of pictures: a list, a uint8 NHWC array or a float NCHW tensor."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from stego.errors import InputError
from stego.images.arrays import to_floats, to_pixels
from stego.images.pixels import checked_image

BatchT = TypeVar("BatchT")

_RULE = "covers are a list of PIL images, a uint8 (N, H, W, 3) array or a float (N, 3, H, W) tensor"


def images_of(batch: Any) -> list[Image.Image]:
    if isinstance(batch, list | tuple):
        return [checked_image(each, "cover") for each in batch]
    if not isinstance(batch, np.ndarray) and not hasattr(batch, "is_floating_point"):
        raise InputError(f"{_RULE}, not a {type(batch).__name__}")
    is_array = isinstance(batch, np.ndarray)
    has_type = batch.dtype == np.uint8 if is_array else batch.is_floating_point()
    if not has_type or batch.ndim != 4 or batch.shape[3 if is_array else 1] != 3:
        raise InputError(f"{_RULE}, not {batch.dtype} {tuple(batch.shape)}")
    if not is_array:
        floats = batch.float().numpy(force=True)
        if not (np.abs(floats - 0.5) < 0.502).all():
            raise InputError("a tensor of covers has values from 0 to 1; scale it")
        batch = to_pixels(floats)
    return list(map(Image.fromarray, batch))


def batch_like(batch: BatchT, images: Sequence[Image.Image]) -> BatchT:
    given: Any = batch
    if isinstance(given, list | tuple):
        made: Any = list(images) if isinstance(given, list) else tuple(images)
    elif isinstance(given, np.ndarray):
        made = np.array(images, np.uint8).reshape(given.shape)
    else:
        pixels = np.array(images, np.uint8).reshape(given.permute(0, 2, 3, 1).shape)
        made = given.new_tensor(np.ascontiguousarray(to_floats(pixels)))
    result: BatchT = made
    return result


def alike(images: Sequence[Image.Image]) -> Iterable[list[int]]:
    """Returns the numbers of the pictures, in groups that have the same pixels and profile."""
    groups = defaultdict[object, list[int]](list)
    for number, image in enumerate(images):
        digest = hashlib.sha256(image.tobytes()).digest()
        groups[image.size, digest, image.info.get("icc_profile")].append(number)
    return groups.values()
