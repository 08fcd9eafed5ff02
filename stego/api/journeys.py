"""`survive`: what will happen to a container, and choosing the model that outlasts it best."""

import math
from collections.abc import Callable, Iterable
from typing import TypeVar

from PIL import Image

from stego.errors import InputError, StegoError
from stego.images.pixels import on_white
from stego.models.coders import Journey

ModelT = TypeVar("ModelT")
ResultT = TypeVar("ResultT")


def check_spec(survive: str | None) -> None:
    journey_for(survive, Image.new("RGB", (1, 1)))


def journey_for(survive: str | None, cover: Image.Image) -> Journey:
    if survive is None:
        return Journey()
    if not isinstance(survive, str):
        raise InputError(f"survive must be a spec such as 'chat', not a {type(survive).__name__}")

    from stego.attacks.chain import parse_attack

    attack, flat = parse_attack(survive), on_white(cover)
    return Journey(survive, lambda image: attack.on_image(on_white(image), flat).image)


def best_of(
    models: Iterable[ModelT],
    attempt: Callable[[ModelT], ResultT],
    psnr_of: Callable[[ResultT], float | None],
) -> ResultT:
    """Returns the result with the best secret. If all fail, the first one's error is raised."""
    results, errors = [], []
    for model in models:
        try:
            results.append(attempt(model))
        except StegoError as error:
            errors.append(error)
    if not results:
        raise errors[0]
    return max(results, key=lambda result: psnr_of(result) or math.inf)
