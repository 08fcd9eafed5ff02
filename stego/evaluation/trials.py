"""A trial takes one cover and one secret along the way that a user's file goes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from PIL import Image

from stego.attacks.base import Attack, Picture
from stego.codec.model import Model
from stego.data.finding import Photo
from stego.data.holdout import Example, read_example
from stego.data.settings import MAX_SIDE, MIN_SIDE
from stego.errors import InputError, NothingFound, naming
from stego.images.pixels import MID_GREY


@dataclass(frozen=True)
class Trial:
    cover: Example
    secret: Example
    container: Image.Image
    attacked: dict[str, Image.Image]
    revealed: dict[str, Image.Image]
    """By attack, at the secret's own size. It is mid-grey where nothing was found."""
    found: set[str]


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
    model.coder.check(strength, None)
    for cover, secret in pairs:
        with naming(cover.name):
            container = model.hide(cover.image, secret.image, strength)
        attacked, revealed, found = {}, {}, set()
        for spec, attack in attacks.items():
            received = attack.on_picture(container, cover.image)
            attacked[spec] = received.image
            try:
                revealed[spec] = reveal_to_score(model, received, secret.image.size, container.size)
                found.add(spec)
            except NothingFound:
                revealed[spec] = Image.new("RGB", secret.image.size, MID_GREY)
        yield Trial(cover, secret, container, attacked, revealed, found)


def reveal_to_score(
    model: Model,
    received: Picture,
    secret_size: tuple[int, int],
    cover_size: tuple[int, int],
    key: str | None = None,
) -> Image.Image:
    """The secret's part of the revealed picture, at the secret's size: padding earns no credit."""
    left, top, right, bottom = map(round, received.margins)
    revealed = model.reveal(received.image, key)
    part = model.coder.secret_part(revealed, secret_size, cover_size, (left, top, right, bottom))
    return part.resize(secret_size, Image.Resampling.BICUBIC)
