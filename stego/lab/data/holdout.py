"""The photos that are scored: reading them, choosing them, and keeping them out of training."""

import functools
import hashlib
import heapq
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import TypeVar

from PIL import Image

from stego.errors import InputError
from stego.images.finding import Photo
from stego.images.geometry import centre_square
from stego.images.reading import UnreadableImage, read_image
from stego.lab.data.photo_set import Skipped
from stego.lab.data.settings import MAX_SIDE, MIN_SIDE
from stego.system.files import digest_of, size_of

_HELD_OUT_SHARE = 0.1
_HEAD_BYTES = 8192

ItemT = TypeVar("ItemT")


@dataclass(frozen=True)
class Example:
    """A picture as it is scored."""

    name: str
    label: str
    image: Image.Image
    further: tuple["Example", ...] = ()
    """The secrets that go into the same cover as this one, for nets that hide several."""

    def each(self) -> tuple["Example", ...]:
        return self, *self.further

    @property
    def has_label(self) -> bool:
        """A photo in no subfolder has the label `.`, and a sampler's secret may have none."""
        return self.label not in ("", ".")


def together(secrets: Sequence[Example]) -> Example:
    """Returns the first of one cover's secrets, with the others as its `further` ones."""
    first, *further = secrets
    return first if first.further else replace(first, further=tuple(further))


def read_example(photo: Photo, size: int) -> Example:
    return Example(str(photo.path), photo.label, centre_square(read_image(photo.path), size))


class ScoredPairs:
    """Covers with their secrets, as `paired` has them. A pair is read when it is asked for."""

    def __init__(
        self, photos: Sequence[Photo], size: int, secrets: Sequence[Photo] = (), per_cover: int = 1
    ) -> None:
        if size and not MIN_SIDE <= size <= MAX_SIDE:
            raise InputError(f"the size should be 0, or from {MIN_SIDE} to {MAX_SIDE}, not {size}")
        self._pairs = list(paired(photos, secrets, per_cover))
        # Each secret is the next cover, unless they are apart.
        read = functools.partial(_read_to_score, size=size)
        self._read = functools.lru_cache(1 + per_cover)(read)

    def __len__(self) -> int:
        return len(self._pairs)

    def __getitem__(self, number: int) -> tuple[Example, Example]:
        cover, secrets = self._pairs[number]
        return self._read(cover), together(list(map(self._read, secrets)))

    @property
    def pixels(self) -> int:
        """The first cover's number of pixels."""
        return math.prod(self[0][0].image.size)


def paired(
    covers: Sequence[ItemT], secrets: Sequence[ItemT], per_cover: int = 1
) -> Iterator[tuple[ItemT, list[ItemT]]]:
    """Gives cover i the secrets from i + 1 on, the shorter list repeating.

    If there are no secrets, the covers serve.
    """
    secrets = secrets or covers
    for number in range(max(len(covers), len(secrets))):
        places = range(number + 1, number + 1 + per_cover)
        yield covers[number % len(covers)], [secrets[place % len(secrets)] for place in places]


def _read_to_score(photo: Photo, size: int) -> Example:
    example = read_example(photo, size)
    image = example.image
    if min(image.size) < MIN_SIDE:
        raise InputError(
            f"{photo.path} is {image.width}x{image.height}, and scoring needs {MIN_SIDE} pixels "
            "a side; leave it out, or give a size"
        )
    return example


def holdout_count(photos: int, labels: int = 1) -> int:
    """Returns a tenth: but two, so one can hide the other, and one per label, up to half."""
    wanted = max(2, math.ceil(photos * _HELD_OUT_SHARE), min(labels, photos // 2))
    return min(wanted, photos - 1)


def choose_examples(
    photos: Sequence[Photo], count: int, size: int, skipped: Skipped
) -> list[Example]:
    """`count` readable photos, spread over the labels, in the order that they were given."""
    chosen: dict[Photo, Example] = {}
    for photo in _holdout_order(photos):
        if len(chosen) == count:
            break
        try:
            chosen[photo] = read_example(photo, size)
        except UnreadableImage as error:
            skipped.add(str(error))
    return [chosen[photo] for photo in photos if photo in chosen]


def _holdout_order(photos: Sequence[Photo]) -> Iterator[Photo]:
    # By a hash of the name, not by the seed: runs are then compared on the same photos, wherever
    # the folder lies.
    by_label = defaultdict(list)
    for photo in sorted(photos, key=lambda photo: hashlib.sha256(os.fsencode(photo.name)).digest()):
        by_label[photo.label].append(photo)

    def placed(group: list[Photo]) -> Iterator[tuple[float, Photo]]:
        # Every label's first photo comes first, unless it is the label's only one.
        for rank, photo in enumerate(group):
            yield rank / len(group) if len(group) > 1 else 1.0, photo

    return (photo for _, photo in heapq.merge(*map(placed, by_label.values()), key=itemgetter(0)))


def without(photos: Sequence[Photo], held_out: Iterable[os.PathLike[str]]) -> list[Photo]:
    """Returns `photos`, less the held-out files and any copies of them or links to them."""
    by_size = defaultdict(list)
    for path in held_out:
        by_size[size_of(path)].append(path)
    by_size.pop(None, None)

    @functools.cache
    def held_out_digests(size: int | None, length: int) -> set[str | None]:
        return {digest_of(path, length) for path in by_size[size]} - {None}

    def is_held_out(photo: Photo) -> bool:
        size = size_of(photo)
        # Only files of equal size are opened, and only those that start alike are read whole.
        return size in by_size and all(
            digest_of(photo, length) in held_out_digests(size, length)
            for length in (_HEAD_BYTES, -1)
        )

    return [photo for photo in photos if not is_held_out(photo)]
