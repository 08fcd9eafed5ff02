"""Covers from any dataset: an object with `__len__` and `__getitem__`, whose items are pictures."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from PIL import Image
from torch import Tensor

from stego.errors import InputError, StegoError, describe_failure
from stego.images.arrays import Array, quantised
from stego.images.geometry import scale_to_short_side
from stego.images.pixels import as_shown, normalised
from stego.images.reading import UnreadableImage
from stego.lab.data.photo_set import Pixels
from stego.lab.seeding import seeded

_CHANNEL_COUNTS = (3, 1, 4)
# Resizing with a sharp filter leaves floats a little outside 0 to 1. Normalising goes far beyond.
_OVERSHOOT = 0.25
_WANTED = (
    "a PIL image, an array or a tensor, or a tuple that starts with one, or a mapping with one "
    "under 'image'"
)


class Dataset(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Any: ...


class Fingerprint(NamedTuple):
    """Tells a picture from all others."""

    pixels: int
    sha256: str

    @classmethod
    def of(cls, image: Image.Image) -> "Fingerprint":
        return cls(image.width * image.height, hashlib.sha256(image.tobytes()).hexdigest())


class DatasetCovers:
    """A dataset's items, less the held-out ones, scaled as a `PhotoSet` scales its photos."""

    in_memory = False
    """Items are read anew each time, since a dataset may transform them by chance."""

    def __init__(
        self,
        dataset: Dataset,
        held_out: Mapping[int, Fingerprint],
        crop: int,
        short_side: int | None,
    ) -> None:
        self.labels = [""]
        self._dataset = dataset
        self._indices = np.delete(np.arange(len(dataset)), list(held_out))
        self._held_out = set(held_out.values())
        self._crop = crop
        self._short_side = short_side

    def __len__(self) -> int:
        return len(self._indices)

    def item(self, index: int, seed: Sequence[int]) -> tuple[Pixels, str] | None:
        image = read_item(self._dataset, int(self._indices[index]), seed)
        if fingerprint_among(image, self._held_out):
            return None
        side = max(self._crop, min(*image.size, self._short_side or max(image.size)))
        return np.asarray(
            image if side == min(image.size) else scale_to_short_side(image, side)
        ), ""


def fingerprint_among(image: Image.Image, known: Collection[Fingerprint]) -> Fingerprint | None:
    """Returns a picture's fingerprint if it is known. One of an unknown size is not hashed."""
    if all(each.pixels != image.width * image.height for each in known):
        return None
    fingerprint = Fingerprint.of(image)
    return fingerprint if fingerprint in known else None


def checked_dataset(dataset: Any) -> Dataset:
    has_methods = all(hasattr(type(dataset), name) for name in ("__len__", "__getitem__"))
    if not has_methods or isinstance(dataset, str | bytes):
        raise InputError(
            f"the covers should be a dataset, with __len__ and __getitem__, not a "
            f"{type(dataset).__name__}; a folder goes in data.train, and a stream cannot be resumed"
        )
    if not len(dataset):
        raise InputError("the dataset of covers is empty")
    checked: Dataset = dataset
    return checked


def read_item(dataset: Dataset, index: int, seed: Sequence[int] = (0,)) -> Image.Image:
    """Returns an item as a viewer would show it, in sRGB on white. `seed` decides any chance."""
    name = f"item {index} of the dataset"
    try:
        with seeded(int(np.random.SeedSequence(seed).generate_state(1)[0])):
            item = dataset[index]
        return as_shown(normalised(_image_of(item, name)))
    except InputError:
        raise
    except OSError as error:
        raise UnreadableImage(f"cannot read {name}: {describe_failure(error)}") from None
    except Exception as error:
        raise StegoError(f"reading {name} failed: {describe_failure(error)}") from error


def _image_of(item: object, name: str) -> Image.Image:
    picture, found = item, f"a {type(item).__name__}"
    if isinstance(item, Mapping):
        picture = item.get("image")
        found += f" with the keys {', '.join(map(repr, item))}"
        if "image" in item:
            found = f"a mapping whose 'image' is a {type(picture).__name__}"
    elif isinstance(item, tuple | list) and item:
        picture = item[0]
        found += f" that starts with a {type(picture).__name__}"
    if isinstance(picture, Tensor):
        values = picture.float() if picture.is_floating_point() else picture
        picture = _image_of_array(values.numpy(force=True), name, prefers_planes=True)
    elif isinstance(picture, np.ndarray):
        picture = _image_of_array(picture, name, prefers_planes=False)
    if not isinstance(picture, Image.Image):
        raise InputError(f"{name} should be {_WANTED}, not {found}")
    if 0 in picture.size:
        raise InputError(f"{name} has no pixels")
    return picture


def _image_of_array(values: Array, name: str, prefers_planes: bool) -> Image.Image:
    """Takes (H, W), (H, W, C) or (C, H, W). `prefers_planes` picks the last where both fit."""
    planes = values[..., None] if values.ndim == 2 else values
    axes = (0, -1) if prefers_planes and values.ndim == 3 else (-1, 0)
    channels = [x for x in axes if planes.ndim == 3 and planes.shape[x] in _CHANNEL_COUNTS]
    if not channels or not values.size:
        raise InputError(
            f"{name} should have the shape (H, W), (H, W, C) or (C, H, W), with 1, 3 or 4 "
            f"channels, not {values.shape}"
        )
    pixels = _in_8_bits(np.moveaxis(planes, channels[0], -1), name)
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)


def _in_8_bits(values: Array, name: str) -> Array:
    if values.dtype == np.uint8:
        return values
    if values.dtype == np.uint16:
        return quantised(values / (2**16 - 1))
    low, high = (values.min(), values.max()) if values.dtype.kind in "iuf" else (np.nan, np.nan)
    if values.dtype.kind == "f" and low >= -_OVERSHOOT and high <= 1 + _OVERSHOOT:
        return quantised(values.astype(np.float32))
    if values.dtype.kind in "iu" and low >= 0 and high <= 255:
        return values.astype(np.uint8)
    raise InputError(
        f"{name} should hold floats from 0 to 1 or whole numbers from 0 to 255, not {values.dtype} "
        f"from {low:g} to {high:g}; leave out any normalising"
    )
