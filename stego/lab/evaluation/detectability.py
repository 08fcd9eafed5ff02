"""How well a classifier tells a model's containers from covers that were saved the same way."""

import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tqdm import tqdm

from stego.attacks.base import Attack
from stego.errors import InputError
from stego.formats.base import Strength
from stego.images.finding import Photo
from stego.images.geometry import BLOCK, middle
from stego.lab.data.holdout import Example, read_pairs
from stego.lab.evaluation.detector import Pair, detect
from stego.lab.scorers.base import Scorer

MIN_PHOTOS = 8
# With the next, it bounds the memory: 1.5 MB for each photo and attack.
_MAX_PHOTOS = 500
_MAX_SIDE = 512


def check_enough(photos: Sequence[Photo]) -> None:
    count = len({photo.path for photo in photos})
    if count < MIN_PHOTOS:
        raise InputError(
            f"detectability needs at least {MIN_PHOTOS} photos, and hundreds to mean much; "
            f"there are {count}"
        )


def detectability(
    scorer: Scorer,
    photos: Sequence[Photo],
    attacks: Mapping[str, Attack],
    strength: Strength,
    size: int,
    secrets: Sequence[Photo] = (),
) -> dict[str, dict[str, Any]]:
    """Tests each way of saving. Half of the photos train the classifier, and half test it.

    A cover that `hide` refuses is left out, since it would count as a container that cannot be
    detected. If too few are left, the figures are None.
    """
    chosen = list({photo.path: photo for photo in photos}.values())
    random.Random(0).shuffle(chosen)
    del chosen[_MAX_PHOTOS:]
    training, testing = (
        _saved_pairs(scorer, read_pairs(half, size, secrets[: len(half)]), attacks, strength)
        for half in (chosen[::2], chosen[1::2])
    )
    first = next(iter(attacks))
    counts = {"training_images": len(training[first]), "test_images": len(testing[first])}
    if min(counts.values()) < MIN_PHOTOS // 2:
        return {x: {"accuracy": None, "interval": None, "auc": None, **counts} for x in attacks}
    specs = tqdm(attacks, "Detecting", leave=False, disable=None)
    return {spec: {**detect(training[spec], testing[spec]), **counts} for spec in specs}


def _saved_pairs(
    scorer: Scorer,
    examples: Iterable[tuple[Example, Example]],
    attacks: Mapping[str, Attack],
    strength: Strength,
) -> dict[str, list[Pair]]:
    pairs: dict[str, list[Pair]] = {spec: [] for spec in attacks}
    for trial in (scorer.trial(*pair, {}, strength) for pair in examples):
        if trial.is_refused:
            continue
        cover = trial.cover.image
        for spec, attack in attacks.items():
            saved = [attack.on_image(each, cover).image for each in (cover, trial.container)]
            if min(saved[0].size) < BLOCK:
                raise InputError(f"{spec} leaves too little of {trial.cover.name} to classify")
            pairs[spec].append((middle(saved[0], _MAX_SIDE), middle(saved[1], _MAX_SIDE)))
    return pairs
