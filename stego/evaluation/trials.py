"""A trial takes one cover and one secret along the way that a user's file goes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from PIL import Image, ImageOps

from stego.attacks.base import Attack, Picture
from stego.codec import Model, secret_box
from stego.data.finding import Photo
from stego.data.holdout import Example, read_example
from stego.data.settings import MAX_SIDE, MIN_SIDE
from stego.errors import InputError
from stego.images import MID_GREY


@dataclass(frozen=True)
class Trial:
    cover: Example
    secret: Example
    container: Image.Image
    attacked: dict[str, Image.Image]
    revealed: dict[str, Image.Image]
    """By attack, at the secret's own size."""


def read_pairs(photos: Sequence[Photo], size: int) -> Iterator[tuple[Example, Example]]:
    """Image i as the cover with image i + 1 as its secret; the last takes the first."""
    if size and not MIN_SIDE <= size <= MAX_SIDE:
        raise InputError(f"the size should be 0, or from {MIN_SIDE} to {MAX_SIDE}, not {size}")
    first = cover = _read(photos[0], size)
    for photo in photos[1:]:
        secret = _read(photo, size)
        yield cover, secret
        cover = secret
    yield cover, first


def _read(photo: Photo, size: int) -> Example:
    example = read_example(photo, size)
    image = example.image
    if min(image.size) < MIN_SIDE:
        raise InputError(
            f"{photo.path} is {image.width}x{image.height}, and scoring needs {MIN_SIDE} pixels "
            "a side; leave it out, or give a size"
        )
    return example


def run_trials(
    model: Model,
    pairs: Iterable[tuple[Example, Example]],
    attacks: Mapping[str, Attack],
    strength: str,
) -> Iterator[Trial]:
    for cover, secret in pairs:
        container = model.hide(cover.image, secret.image, strength)
        attacked, revealed = {}, {}
        for spec, attack in attacks.items():
            received = attack.on_picture(container, cover.image)
            attacked[spec] = received.image
            whole = _reveal_in_place(model, received, container.size)
            revealed[spec] = align_with_secret(whole, secret.image.size)
        yield Trial(cover, secret, container, attacked, revealed)


def _reveal_in_place(model: Model, received: Picture, size: tuple[int, int]) -> Image.Image:
    """At the container's `size`. What a crop took is mid-grey, like anything else not found."""
    left, top, right, bottom = map(round, received.margins)
    whole = ImageOps.expand(model.reveal(received.image), (left, top, right, bottom), MID_GREY)
    return whole.resize(size, Image.Resampling.BICUBIC)


def align_with_secret(revealed: Image.Image, secret_size: tuple[int, int]) -> Image.Image:
    """The secret's part of a revealed picture, at the secret's size: padding earns no credit."""
    part = revealed.crop(secret_box(secret_size, revealed.size))
    return part.resize(secret_size, Image.Resampling.BICUBIC)
