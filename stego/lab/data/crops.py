"""Random crops. A batch depends only on the seed and the step, so resuming is exact."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset

from stego.errors import StegoError
from stego.images.reading import UnreadableImage
from stego.lab.data.photo_set import CropSource, Pixels
from stego.lab.data.shards import ShardSchedule

_SHUFFLE, _CROP, _READ = range(3)


class Crops(NamedTuple):
    pixels: Tensor
    labels: Tensor
    problems: list[str]
    """The photos that were skipped."""
    failure: StegoError | None = None
    """Why there are no crops. Raised in a worker, it would arrive with its traceback."""


class CropBatches(Dataset[Crops]):
    """Item `step` is that step's crops. Each pass shows every photo once, in a new order."""

    def __init__(
        self,
        photos: CropSource,
        shards: ShardSchedule,
        flip: bool,
        seed: tuple[int, ...],
        augment: bool = False,
    ) -> None:
        self.photos = photos
        self._shards = shards
        self._flip = flip
        self._augment = augment
        self._seed = seed
        self._label_numbers = {label: number for number, label in enumerate(photos.labels)}
        self._order_of_pass: dict[int, NDArray[np.int64]] = {}

    def __getitem__(self, step: int) -> Crops:
        random = np.random.default_rng([*self._seed, _CROP, step, self._shards.rank])
        size = self._shards.shape_at(step).image_size
        places = self._shards.places(step)
        # Filled as it goes: a view of each crop would keep its whole photo in memory.
        crops = np.empty((len(places), size, size, 3), np.uint8)
        labels = []
        problems: list[str] = []
        for crop, place in zip(crops, places, strict=True):
            try:
                pixels, label = self._first_readable(place, problems)
            except StegoError as error:
                return Crops(torch.empty(0), torch.empty(0), [], error)
            # A colour at a time: NumPy is slow at copying a mirrored or turned crop in threes.
            for number, plane in enumerate(self._planes(pixels, size, random)):
                crop[..., number] = plane
            labels.append(self._label_numbers[label])
        return Crops(torch.from_numpy(crops), torch.tensor(labels), problems)

    def _index_at(self, place: int) -> int:
        pass_number, offset = divmod(place, len(self.photos))
        if pass_number not in self._order_of_pass:
            random = np.random.default_rng([*self._seed, _SHUFFLE, pass_number])
            self._order_of_pass = {pass_number: random.permutation(len(self.photos))}
        return int(self._order_of_pass[pass_number][offset])

    def _first_readable(self, place: int, problems: list[str]) -> tuple[Pixels, str]:
        index, count = self._index_at(place), len(self.photos)
        for offset in range(count):
            try:
                if item := self.photos.item((index + offset) % count, [*self._seed, _READ, place]):
                    return item
            except UnreadableImage as error:
                problems.append(str(error))
        cause = problems[-1] if problems else "all are copies of validation photos"
        raise StegoError(f"no training photo can be read any more: {cause}")

    def _planes(self, pixels: Pixels, size: int, random: np.random.Generator) -> list[Pixels]:
        """Returns a random crop's three colours."""
        top, left = (random.integers(side - size + 1) for side in pixels.shape[:2])
        crop = pixels[top : top + size, left : left + size]
        if self._flip and random.random() < 0.5:
            crop = crop[:, ::-1]
        colours = [0, 1, 2]
        if self._augment:
            crop = np.rot90(crop, int(random.integers(4)))
            # Half keep their colours, since real ones are what a model will meet.
            if random.random() < 0.5:
                colours = random.permutation(3).tolist()
        return [crop[..., colour] for colour in colours]
