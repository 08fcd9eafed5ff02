"""How well a classifier tells a model's containers from covers that were saved the same way."""

import random
from collections.abc import Mapping, Sequence
from typing import Any

from PIL import Image
from tqdm import tqdm

from stego.api.model import Model
from stego.attacks.base import Attack
from stego.data.finding import Photo
from stego.data.holdout import read_pairs
from stego.errors import InputError
from stego.evaluation.detector import Pair, detect
from stego.images.geometry import BLOCK
from stego.models.coders import Strength
from stego.tasks.base import task_for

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
    model: Model,
    photos: Sequence[Photo],
    attacks: Mapping[str, Attack],
    strength: Strength,
    size: int,
) -> dict[str, dict[str, Any]]:
    """Tests each way of saving. Half of the photos train the classifier, and half test it."""
    chosen = list({photo.path: photo for photo in photos}.values())
    random.Random(0).shuffle(chosen)
    del chosen[_MAX_PHOTOS:]
    training, testing = (
        _saved_pairs(model, half, attacks, strength, size) for half in (chosen[::2], chosen[1::2])
    )
    counts = {"training_images": len(chosen[::2]), "test_images": len(chosen[1::2])}
    specs = tqdm(attacks, "Detecting", leave=False, disable=None)
    return {spec: {**detect(training[spec], testing[spec]), **counts} for spec in specs}


def _saved_pairs(
    model: Model,
    photos: Sequence[Photo],
    attacks: Mapping[str, Attack],
    strength: Strength,
    size: int,
) -> dict[str, list[Pair]]:
    pairs: dict[str, list[Pair]] = {spec: [] for spec in attacks}
    for trial in task_for(model.coder).trials(read_pairs(photos, size), {}, strength):
        cover = trial.cover.image
        for spec, attack in attacks.items():
            saved = [attack.on_image(each, cover).image for each in (cover, trial.container)]
            if min(saved[0].size) < BLOCK:
                raise InputError(f"{spec} leaves too little of {trial.cover.name} to classify")
            pairs[spec].append((_middle(saved[0]), _middle(saved[1])))
    return pairs


def _middle(image: Image.Image) -> Image.Image:
    """Crops the middle, on JPEG's grid."""
    width, height = (min(side, _MAX_SIDE) for side in image.size)
    left, top = (max(0, side - _MAX_SIDE) // (2 * BLOCK) * BLOCK for side in image.size)
    return image.crop((left, top, left + width, top + height))
