"""The photos that training crops from: small sets in memory, large ones read as needed."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from stego.images.finding import Photo
from stego.images.geometry import scale_to_short_side
from stego.images.reading import UnreadableImage, read_image
from stego.system.terminal import remark

CHECKED_UP_TO = 2000

Pixels = NDArray[np.uint8]


class CropSource(Protocol):
    """What training crops from: files, or a dataset."""

    labels: list[str]

    def __len__(self) -> int: ...

    @property
    def in_memory(self) -> bool: ...

    def item(self, index: int, seed: Sequence[int]) -> tuple[Pixels, str] | None:
        """Returns pixels (H, W, 3) and a label, or None for a copy of a held-out picture.

        It raises UnreadableImage for one that is to be skipped. `seed` decides any chance in it.
        """


class Skipped:
    """Names each unreadable photo once, and counts them."""

    def __init__(self) -> None:
        self._problems: set[str] = set()

    def add(self, problem: str) -> None:
        if problem not in self._problems:
            self._problems.add(problem)
            remark(f"Skipped: {problem}")

    def __len__(self) -> int:
        return len(self._problems)


class PhotoSet:
    """Photos scaled to a short side between `crop` and `short_side`.

    A set of up to CHECKED_UP_TO files is decoded at once, so its unreadable files are known and
    left out before training starts. In a larger set they turn up as they are read.
    """

    def __init__(
        self,
        photos: Sequence[Photo],
        crop: int,
        short_side: int | None,
        cache_bytes: float,
        skipped: Skipped,
    ) -> None:
        self.unused_cache_bytes = cache_bytes
        self._crop = crop
        self._short_side = short_side
        self._cache: dict[Photo, Pixels] = {}
        self.photos = self._readable(photos, skipped) if len(photos) <= CHECKED_UP_TO else photos
        self.labels = sorted({photo.label for photo in self.photos})

    def __len__(self) -> int:
        return len(self.photos)

    def __getstate__(self) -> dict[str, Any]:
        # A worker that is spawned, not forked, would hold its own copy of the cache.
        return {**vars(self), "_cache": {}}

    @property
    def in_memory(self) -> bool:
        return len(self._cache) == len(self)

    def item(self, index: int, seed: Sequence[int]) -> tuple[Pixels, str]:
        photo = self.photos[index]
        return self.pixels(photo), photo.label

    def pixels(self, photo: Photo, *, quiet: bool = True) -> Pixels:
        """Returns (H, W, 3), or raises UnreadableImage."""
        if photo in self._cache:
            return self._cache[photo]
        image = read_image(photo.path, self._short_side, quiet=quiet)
        if min(image.size) < self._crop:
            image = scale_to_short_side(image, self._crop)
        return np.asarray(image)

    def _readable(self, photos: Sequence[Photo], skipped: Skipped) -> list[Photo]:
        readable = []
        pool = ThreadPoolExecutor(min(4, torch.get_num_threads()))
        try:
            results = pool.map(self._pixels_or_problem, photos)
            bar = tqdm(results, "Reading photos", len(photos), leave=False, delay=2, disable=None)
            for photo, result in zip(photos, bar, strict=True):
                if isinstance(result, str):
                    skipped.add(result)
                    continue
                readable.append(photo)
                if result.nbytes <= self.unused_cache_bytes:
                    self._cache[photo] = result
                    self.unused_cache_bytes -= result.nbytes
        finally:
            pool.shutdown(cancel_futures=True)
        return readable

    def _pixels_or_problem(self, photo: Photo) -> Pixels | str:
        try:
            return self.pixels(photo, quiet=False)
        except UnreadableImage as error:
            return str(error)
