"""Two things that anyone can try with containers and their covers, whatever made them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from stego.attacks.base import Attacked
from stego.errors import InputError
from stego.formats.coder import Strength
from stego.images.arrays import Array, image_of_levels
from stego.images.finding import Photo
from stego.images.geometry import Size
from stego.lab.data.holdout import Example, read_example
from stego.lab.tasks.base import Outcome, Task, Trial

COPIED, AVERAGED = "copied", "averaged"
TESTS = {"copy": COPIED, "average": AVERAGED}
_MOST_AVERAGED = 20


def checked_tests(names: Sequence[str]) -> list[str]:
    for name in (name for name in names if name not in TESTS):
        raise InputError(f"--tamper takes {' and '.join(TESTS)}, not {name!r}")
    return [TESTS[name] for name in names]


class Tampering:
    def __init__(
        self,
        tests: Sequence[str],
        task: Task[Any],
        photos: Sequence[Photo],
        size: int,
        strength: Strength,
    ) -> None:
        self._tests, self._task, self._photos = tests, task, photos
        self._size, self._strength = size, strength
        self._mean_change = lru_cache(4)(self._mean_change_of)

    def added_to(self, trial: Trial, photo: Example, number: int) -> Trial:
        """`photo` is the trial's secret, if it hides one."""
        outcomes, number = dict(trial.outcomes), number % len(self._photos)
        # First, for a method that remembers what it has hidden last.
        if COPIED in self._tests:
            other = self._fitted(number + 1, trial.cover.image.size)
            if trial.secret_is_photo and other.name == photo.name and len(self._photos) > 2:
                other = self._fitted(number + 2, trial.cover.image.size)
            outcomes[COPIED] = _read(trial, np.asarray(other.image) + _change(trial))
        if AVERAGED in self._tests:
            mean = self._mean_change(1 - number % 2, trial.cover.image.size)
            own = self._with_one_secret(trial.cover)
            outcomes[AVERAGED] = _read(own, np.asarray(own.container) - mean)
        return replace(trial, outcomes=outcomes)

    def _mean_change_of(self, parity: int, size: Size) -> Array:
        """Of every second photo, so that the one under test is not among them."""
        numbers = range(parity, len(self._photos), 2)[:_MOST_AVERAGED]
        changes = (_change(self._with_one_secret(self._fitted(n, size))) for n in numbers)
        mean: Array = sum(changes, np.float32(0)) / np.full(3, len(numbers), np.float32)
        return mean

    def _with_one_secret(self, cover: Example) -> Trial:
        secret = read_example(self._photos[0], self._size)
        return self._task.trial(cover, secret, {}, self._strength, seed=0)

    def _fitted(self, number: int, size: Size) -> Example:
        example = read_example(self._photos[number % len(self._photos)], self._size)
        return replace(example, image=ImageOps.fit(example.image, size, Image.Resampling.LANCZOS))


def _change(trial: Trial) -> Array:
    change: Array = np.asarray(trial.container, np.float32) - np.asarray(trial.cover.image)
    return change


def _read(trial: Trial, levels: Array) -> Outcome:
    return trial.outcome_of(Attacked(image_of_levels(levels)))
