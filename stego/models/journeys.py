"""What will happen to a container: it is saved, and then attacked."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from PIL import Image

from stego.apps import CHAT, CHAT_CHAINS
from stego.images.geometry import scaled_size
from stego.images.pixels import on_white
from stego.images.reading import decode
from stego.images.resampling import bilinear_sampling, box_averaging, halving
from stego.images.writing import encode

Edit = Callable[[Image.Image], Image.Image]

LOSSLESS = "none"
MILDER_THAN_CHAT = ("jpeg:70", "jpeg:80", "jpeg:90", "jpeg:95", LOSSLESS)
THUMBNAIL = "fit:640+jpeg:60"

_PILLOWS_QUALITY = 75


def _unchanged(image: Image.Image) -> Image.Image:
    return image


@dataclass(frozen=True)
class Journey:
    spec: str | None = None
    attacks: tuple[Edit, ...] = (_unchanged,)
    """A secret must outlast each. A coder plans for the first."""
    save: Edit = _unchanged
    is_saved_by_caller: bool = False
    """If so, that may be with Pillow's plain `save`, which writes JPEG 75."""
    enough_psnr: float = math.inf
    """For a trial: a picture that comes back so well is not worth the search for a better one."""

    def __call__(self, container: Image.Image) -> Image.Image:
        return next(self.arrivals(container))

    def arrivals(self, container: Image.Image) -> Iterator[Image.Image]:
        """Yields each picture that a receiver may get, and last the saved one itself."""
        saved = self.save(container)
        # An app lays a transparent picture on white, and so loses the signal in its clear parts.
        sent = [saved if self.spec == LOSSLESS else on_white(saved)]
        if self.is_saved_by_caller and not _is_milder_than_plain_save(self.spec):
            sent.insert(0, _jpeg(sent[0], _PILLOWS_QUALITY))
        if self.attacks != (_unchanged,):
            yield from (attack(sent[0]) for attack in self.attacks)
            yield from map(self.attacks[0], sent[1:])
        yield from (each for each in sent if each is not saved)
        yield saved


def stock_attacks(spec: str | None) -> tuple[Edit, ...] | None:
    """Returns what `hide` tries unasked, which must need no torch. None for any other spec."""
    if spec in (None, LOSSLESS):
        return (_unchanged,)
    if spec in (THUMBNAIL, *MILDER_THAN_CHAT):
        return (partial(_through, spec),)
    return tuple(partial(_through, each) for each in CHAT_CHAINS.values()) if spec == CHAT else None


def _is_milder_than_plain_save(spec: str | None) -> bool:
    """Such a spec says how the caller will save the container."""
    quality = re.fullmatch(r"jpeg:(\d+)[:\d]*", spec or "")
    return spec == LOSSLESS or bool(quality and int(quality[1]) > _PILLOWS_QUALITY)


def _through(chain: str, image: Image.Image) -> Image.Image:
    for step in chain.split("+"):
        kind, number, *options = step.split(":")
        image = _STEPS[kind](image, int(number), *options)
    return image


def _jpeg(image: Image.Image, quality: int) -> Image.Image:
    return decode(encode(image, "JPEG", quality=quality))


def _fitted(image: Image.Image, side: int, name: str = "bicubic") -> Image.Image:
    size = scaled_size(image.size, min(1, side / max(image.size)))
    return image.resize(size, Image.Resampling[name.upper()])


def _sampled(image: Image.Image, side: int, factors: str = "one") -> Image.Image:
    return bilinear_sampling(image.size, side, factors == "one")(image)


_STEPS: dict[str, Callable[..., Image.Image]] = {
    "jpeg": _jpeg,
    "fit": _fitted,
    "app-sample": _sampled,
    "app-halve": lambda image, side: halving(image.size, side)(image),
    "app-boxes": lambda image, side: box_averaging(image.size, side)(image),
}
