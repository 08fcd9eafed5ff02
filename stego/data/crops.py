"""Random crops and flips. A batch depends only on the seed and the step, so resuming is exact."""

import itertools
import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from stego.data.finding import Photo
from stego.data.photo_set import PhotoSet, Pixels, Skipped
from stego.errors import StegoError
from stego.images import UnreadableImage
from stego.tensors import from_bytes

_SHUFFLE, _CROP = range(2)


class Crops(NamedTuple):
    pixels: Tensor
    labels: Tensor
    problems: list[str]


class CropBatches(Dataset[Crops]):
    """Item `step` is that step's batch. Each pass shows every photo once, in a new order."""

    def __init__(self, photos: PhotoSet, batch_size: int, flip: bool, seed: tuple[int, ...]):
        self.photos = photos
        self._batch_size = batch_size
        self._flip = flip
        self._seed = seed
        self._label_numbers = {label: number for number, label in enumerate(photos.labels)}
        self._order_of_pass: dict[int, list[int]] = {}

    def __getitem__(self, step: int) -> Crops:
        random = np.random.default_rng([*self._seed, _CROP, step])
        crops, labels = [], []
        problems: list[str] = []
        for position in range(step * self._batch_size, (step + 1) * self._batch_size):
            photo, pixels = self._first_readable(self._index_at(position), problems)
            crops.append(self._crop(pixels, random))
            labels.append(self._label_numbers[photo.label])
        return Crops(torch.from_numpy(np.stack(crops)), torch.tensor(labels), problems)

    def _index_at(self, position: int) -> int:
        pass_number, offset = divmod(position, len(self.photos))
        if pass_number not in self._order_of_pass:
            random = np.random.default_rng([*self._seed, _SHUFFLE, pass_number])
            self._order_of_pass = {pass_number: random.permutation(len(self.photos)).tolist()}
        return self._order_of_pass[pass_number][offset]

    def _first_readable(self, index: int, problems: list[str]) -> tuple[Photo, Pixels]:
        for offset in range(len(self.photos)):
            photo = self.photos.photos[(index + offset) % len(self.photos)]
            try:
                return photo, self.photos.pixels(photo)
            except UnreadableImage as error:
                problems.append(str(error))
        raise StegoError(f"no training photo can be read any more: {problems[-1]}")

    def _crop(self, pixels: Pixels, random: np.random.Generator) -> Pixels:
        size = self.photos.crop
        top, left = (random.integers(side - size + 1) for side in pixels.shape[:2])
        crop = pixels[top : top + size, left : left + size]
        return crop[:, ::-1] if self._flip and random.random() < 0.5 else crop


class CropStream:
    """Batches in order from `first_step`, as (images, labels), read ahead by any workers."""

    def __init__(
        self, batches: CropBatches, first_step: int, workers: int | str, skipped: Skipped
    ) -> None:
        if isinstance(workers, str):
            workers = 0 if batches.photos.in_memory else min(8, (os.cpu_count() or 1) // 2)
        loader = DataLoader(
            batches,
            batch_size=None,
            sampler=itertools.count(first_step),
            num_workers=workers,
            # Its own, so that starting to read does not move the global generator.
            generator=torch.Generator(),
        )
        self._batches: Iterator[Crops] = iter(loader)
        self._skipped = skipped
        self.latest = (torch.empty(0), torch.empty(0))

    def next(self) -> tuple[Tensor, Tensor]:
        crops = next(self._batches)
        for problem in crops.problems:
            self._skipped.add(problem)
        self.latest = (from_bytes(crops.pixels), crops.labels)
        return self.latest
