"""How well a classifier tells a model's containers from covers that were saved the same way."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from tqdm import tqdm

from stego.attacks.chain import parse_attacks
from stego.errors import InputError
from stego.formats.base import Strength
from stego.images.finding import Photo
from stego.images.geometry import BLOCK, middle
from stego.lab.data.holdout import ScoredPairs
from stego.lab.devices import pick_device
from stego.lab.evaluation.detector import DEFAULT_DETECTOR, MAX_SIDE, Detector, Pair
from stego.lab.evaluation.workers import JobRunner
from stego.lab.scorers.base import Scorer

MIN_PHOTOS = 8
DEFAULT_SAVINGS = ("none", "jpeg:80")

# This bounds the memory to about 1 GB for each way of saving: 500 photos of the largest side.
_MOST_PIXELS = 500 * MAX_SIDE**2
_NO_FIGURES = dict.fromkeys(["accuracy", "interval", "auc", "roc"])


class Steganalysis:
    """Trains a detector for each way of saving. Half of the photos train it, and half test it."""

    def __init__(self, savings: Sequence[str], detector: str, device: str) -> None:
        self._savings = parse_attacks(savings)
        self._detector = Detector.parse(detector)
        self._device = pick_device(device)

    @classmethod
    def asked_for(
        cls, savings: Sequence[str], detector: str | None, device: str = "auto"
    ) -> "Steganalysis | None":
        """Returns None if neither is given, and otherwise fills in the default of the other."""
        if not savings and detector is None:
            return None
        spec = DEFAULT_DETECTOR if detector is None else detector
        return cls(savings or DEFAULT_SAVINGS, spec, device)

    @staticmethod
    def check_enough(photos: Sequence[Photo]) -> None:
        count = len({photo.path for photo in photos})
        if count < MIN_PHOTOS:
            raise InputError(
                f"detectability needs at least {MIN_PHOTOS} photos, and hundreds to mean much; "
                f"there are {count}"
            )

    def figures(
        self,
        scorer: Scorer,
        strength: Strength,
        photos: Sequence[Photo],
        secrets: Sequence[Photo],
        size: int,
        run_jobs: JobRunner,
    ) -> dict[str, Any]:
        """Returns a result's `detector` and `detectability`.

        A cover that `hide` refuses is left out, since it would count as a container that cannot be
        detected. If too few are left, the figures are None.
        """
        chosen = list({photo.path: photo for photo in photos}.values())
        random.Random(0).shuffle(chosen)
        del chosen[_MOST_PIXELS // min(size or MAX_SIDE, MAX_SIDE) ** 2 :]

        def saved_pairs(half: Sequence[Photo]) -> list[dict[str, Pair]]:
            pairs = ScoredPairs(half, size, secrets[: len(half)], scorer.scheme.picture_count)
            saved = run_jobs(
                lambda number: self._saved(scorer, strength, pairs, number), len(half), pairs.pixels
            )
            return list(filter(None, saved))

        training, testing = saved_pairs(chosen[::2]), saved_pairs(chosen[1::2])
        counts = {"training_images": len(training), "test_images": len(testing)}
        specs, detector = list(self._savings), self._detector

        def tested(number: int) -> dict[str, Any]:
            if min(counts.values()) < MIN_PHOTOS // 2:
                return _NO_FIGURES
            spec = specs[number]
            with _one_thread():
                return detector.tested(
                    [pairs[spec] for pairs in training],
                    [pairs[spec] for pairs in testing],
                    self._device,
                )

        tests = run_jobs(tested, len(specs), pixels=16 * detector.crop**2 + MAX_SIDE**2)
        progress = tqdm(tests, "Detecting", len(specs), leave=False, disable=None)
        return {
            "detector": {
                "name": detector.name,
                "steps": detector.steps,
                "crop": detector.crop,
                "least_photos": detector.least_photos,
            },
            "detectability": {x: y | counts for x, y in zip(specs, progress, strict=True)},
        }

    def _saved(
        self, scorer: Scorer, strength: Strength, pairs: ScoredPairs, number: int
    ) -> dict[str, Pair]:
        """Returns a cover and its container after each way of saving. A refused cover has none."""
        trial = scorer.trial(*pairs[number], {}, strength)
        if trial.is_refused:
            return {}
        cover, saved = trial.cover.image, {}
        for spec, attack in self._savings.items():
            plain, marked = (attack.on_image(x, cover).image for x in (cover, trial.container))
            if min(plain.size) < BLOCK:
                raise InputError(f"{spec} leaves too little of {trial.cover.name} to classify")
            saved[spec] = middle(plain, MAX_SIDE), middle(marked, MAX_SIDE)
        return saved


@contextmanager
def _one_thread() -> Iterator[None]:
    """Training magnifies rounding, which differs with the number of threads that share a sum."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
