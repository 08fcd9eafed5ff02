"""What only the page asks of a photo: how much room it has, and what an edit does to its secret."""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from PIL import Image

from stego import catalog
from stego.attacks.channel import Channel
from stego.formats.base import Strength
from stego.formats.payload import picture_within, secret_of
from stego.formats.requirements import Destination, resolve_requirements
from stego.hiding import MIN_PICTURE_PSNR, fitting
from stego.images.difference import psnr
from stego.revealing import Revealed, Schemes, Search
from stego.secrets import File, Picture, Secret


def room_in(
    cover: Image.Image,
    encode: Callable[[Image.Image], bytes],
    strength: Strength,
    spec: str,
    device: str,
) -> list[int]:
    """Estimates the bytes that each default model holds with a key, the faintest model first."""
    [requirements] = resolve_requirements(File(b""), Destination(cover, encode), spec)
    schemes = fitting(list(catalog.writers(File.kind, device)), cover.size)
    return [each.writer(requirements, strength, "any key").estimated_room() for each in schemes]


def fits_clearly(picture: Picture, room: int) -> bool:
    """Returns whether so many bytes leave enough of the picture for `hide` to accept it."""
    payload = picture_within(picture.value, room, MIN_PICTURE_PSNR)
    if payload is None or not isinstance(compressed := secret_of(payload), Picture):
        return False
    enlarged = compressed.value.resize(picture.value.size, Image.Resampling.BICUBIC)
    return psnr(enlarged, picture.value) >= MIN_PICTURE_PSNR


class Arrival(NamedTuple):
    """A container after an attack."""

    image: Image.Image
    found: list[Revealed]
    has_secret: bool


class Trial:
    """Puts a container through a spec, and reads it as a receiver does."""

    def __init__(
        self, readers: Schemes, container: Image.Image, spec: str, secret: Secret, key: str | None
    ) -> None:
        self._readers = readers
        self._channel = Channel(container, spec)
        self._saved = self._channel.saved(container)
        self._reader = readers[-1].reader
        self._secret = secret
        self._as_hidden = readers[-1].as_named(secret)
        self._key = key

    def first_arrival(self) -> Arrival:
        return self._read(next(self._channel.arrivals(self._saved)))

    def worst_arrival(self) -> Arrival:
        """Returns an arrival that has lost the secret, or else the first.

        A spec can stand for several ways, as `chat` does for each app, and a crop for each place.
        """
        first = self.first_arrival()
        if first.has_secret:
            for image in islice(self._channel.arrivals(self._saved), 1, None):
                forms = (self._secret, self._as_hidden)
                if not any(self._reader.read_back(image, each, self._key) for each in forms):
                    return Arrival(image, [], has_secret=False)
        return first

    def _read(self, image: Image.Image) -> Arrival:
        found = Search(self._readers, image, self._key).found
        has_secret = any(
            self._reader.recovery(each.typed, sent, image.size)
            for each in found
            for sent in (self._secret, self._as_hidden)
        )
        return Arrival(image, found, has_secret)
