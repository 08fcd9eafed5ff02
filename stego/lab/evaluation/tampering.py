"""Two things that anyone can try with containers and their covers, whatever made them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np
from PIL import Image, ImageOps

from stego.attacks.base import Attacked
from stego.errors import InputError
from stego.formats.base import Strength
from stego.images.arrays import Array, image_of_levels
from stego.images.finding import Photo
from stego.images.geometry import Size
from stego.lab.data.holdout import Example, read_example
from stego.lab.scorers.base import Outcome, Scorer, Trial
from stego.lab.seeding import seeded
from stego.system.files import digest_of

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
        scorer: Scorer,
        photos: Sequence[Photo],
        size: int,
        strength: Strength,
    ) -> None:
        self._tests, self._scorer, self._photos = tests, scorer, photos
        self._size, self._strength = size, strength
        self._mean_change = lru_cache(4)(self._mean_change_of)
        self._digest = cache(digest_of)

    def sources(self, number: int) -> list[tuple[str, str | None]]:
        """Returns the path and the digest of each other photo that this one's tests may read."""
        numbers: list[int] = []
        if COPIED in self._tests:
            numbers += [number + 1, number + 2]
        if AVERAGED in self._tests:
            numbers += [0, *self._averaged_for(number)]
        return [(str(photo.path), self._digest(photo)) for photo in map(self._photo, numbers)]

    def added_to(self, trial: Trial, photo: Example, number: int) -> Trial:
        """Adds the tests' outcomes. `photo` is the trial's secret, if it hides one.

        A test has no outcome if `hide` refuses the covers whose change it would copy or average.
        """
        outcomes = dict(trial.outcomes)
        # First, for a method that remembers what it has hidden last.
        if COPIED in self._tests and not trial.is_refused:
            other = self._fitted(number + 1, trial.cover.image.size)
            if trial.secret_is_photo and other.name == photo.name and len(self._photos) > 2:
                other = self._fitted(number + 2, trial.cover.image.size)
            outcomes[COPIED] = _read(trial, np.asarray(other.image) + _change(trial))
        if AVERAGED in self._tests:
            mean = self._mean_change(self._averaged_for(number), trial.cover.image.size)
            if mean is not None:
                own = self._with_one_secret(trial.cover)
                outcomes[AVERAGED] = _read(own, np.asarray(own.container) - mean)
        return replace(trial, outcomes=outcomes)

    def _averaged_for(self, number: int) -> range:
        """Returns every second photo's number, so that the one under test is not among them."""
        count = len(self._photos)
        return range(1 - number % count % 2, count, 2)[:_MOST_AVERAGED]

    def _mean_change_of(self, numbers: range, size: Size) -> Array | None:
        total, count = np.zeros((size[1], size[0], 3), np.float32), 0
        for number in numbers:
            # The mean is cached. A method's random draws must neither depend on which photo has
            # asked for it first, nor use up that photo's numbers.
            with seeded(number):
                trial = self._with_one_secret(self._fitted(number, size))
            if not trial.is_refused:
                total += _change(trial)
                count += 1
        return total / count if count else None

    def _photo(self, number: int) -> Photo:
        return self._photos[number % len(self._photos)]

    def _with_one_secret(self, cover: Example) -> Trial:
        secret = read_example(self._photos[0], self._size)
        return self._scorer.trial(cover, secret, {}, self._strength, seed=0)

    def _fitted(self, number: int, size: Size) -> Example:
        example = read_example(self._photo(number), self._size)
        return replace(example, image=ImageOps.fit(example.image, size, Image.Resampling.LANCZOS))


def _change(trial: Trial) -> Array:
    change: Array = np.asarray(trial.container, np.float32) - np.asarray(trial.cover.image)
    return change


def _read(trial: Trial, levels: Array) -> Outcome:
    return trial.outcome_of(Attacked(image_of_levels(levels)))
