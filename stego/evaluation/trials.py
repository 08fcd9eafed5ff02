"""A trial takes one cover and one secret along the way that a user's file goes."""

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from PIL import Image

from stego.attacks.base import Attack, Picture
from stego.codec.bits import BitCoder
from stego.codec.model import Model
from stego.data.finding import Photo
from stego.data.holdout import Example, read_example
from stego.data.settings import MAX_SIDE, MIN_SIDE
from stego.errors import InputError, NothingFound, naming
from stego.evaluation.grids import bit_mosaic
from stego.images.pixels import MID_GREY
from stego.metrics import BitQuality, SecretQuality, compare
from stego.payload.text import capacity, decode_text, encode_text
from stego.terminal import counted

_TEXT_BYTES = 64


@dataclass(frozen=True)
class Outcome:
    """What one attack left."""

    attacked: Image.Image
    revealed: Image.Image
    """At the secret's own size, and mid-grey where nothing was found. Bits are a mosaic."""
    is_found: bool
    bits: BitQuality | None = None


@dataclass(frozen=True)
class Trial:
    cover: Example
    secret: Example
    container: Image.Image
    outcomes: dict[str, Outcome]

    def quality(self, spec: str) -> SecretQuality:
        outcome = self.outcomes[spec]
        return outcome.bits or compare(outcome.revealed, self.secret.image)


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
    """A model of bits hides a text or bits of its own in place of each secret."""
    model.check(strength, None)
    for cover, secret in pairs:
        with naming(cover.name):
            if isinstance(model.coder, BitCoder):
                trial = _bit_trial(model.coder, cover, attacks, strength)
            else:
                trial = _picture_trial(model, cover, secret, attacks, strength)
        yield trial


def _picture_trial(
    model: Model, cover: Example, secret: Example, attacks: Mapping[str, Attack], strength: str
) -> Trial:
    container, outcomes = model.hide(cover.image, secret.image, strength), {}
    for spec, attack in attacks.items():
        received = attack.on_picture(container, cover.image)
        try:
            revealed = reveal_to_score(model, received, secret.image.size, container.size)
            outcomes[spec] = Outcome(received.image, revealed, True)
        except NothingFound:
            grey = Image.new("RGB", secret.image.size, MID_GREY)
            outcomes[spec] = Outcome(received.image, grey, False)
    return Trial(cover, secret, container, outcomes)


def _bit_trial(
    coder: BitCoder, cover: Example, attacks: Mapping[str, Attack], strength: str
) -> Trial:
    """The bits are those of a random text, which are as good as random. The cover decides it."""
    random = np.random.default_rng(zlib.crc32(cover.image.tobytes()))
    text = "".join(map(chr, random.integers(128, size=text_bytes(coder))))
    bits = encode_text(text, coder.bits) if text else random.integers(2, size=coder.bits, dtype="B")
    container, outcomes = coder.write_bits(cover.image, bits, strength), {}
    side = min(cover.image.size)
    for spec, attack in attacks.items():
        attacked = attack.on_picture(container, cover.image).image
        logits, revealed = coder.read_bits(attacked), None
        if text:
            with suppress(NothingFound):
                revealed = decode_text(logits)
        quality = BitQuality(
            float(((logits > 0) == bits).mean()), revealed == text if text else None
        )
        mosaic = bit_mosaic(logits > 0, bits, side)
        outcomes[spec] = Outcome(attacked, mosaic, revealed is not None or not text, quality)
    secret = Example(counted(coder.bits, "bit"), "", bit_mosaic(bits, bits, side))
    return Trial(cover, secret, container, outcomes)


def text_bytes(coder: BitCoder) -> int:
    """The length of the texts that are scored: 0 for a model too small for any."""
    return min(_TEXT_BYTES, capacity(coder.bits, is_keyed=False))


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
    assert isinstance(revealed, Image.Image)
    assert not isinstance(model.coder, BitCoder)
    part = model.coder.secret_part(revealed, secret_size, cover_size, (left, top, right, bottom))
    return part.resize(secret_size, Image.Resampling.BICUBIC)
