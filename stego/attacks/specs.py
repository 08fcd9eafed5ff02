"""Real attacks on 8-bit pictures, written as text: `resize:0.5+jpeg:70`."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass

from PIL import Image

from stego.attacks.jpeg.libjpeg import check_subsampling, round_trip
from stego.errors import InputError
from stego.images import decode, encode, parse_quality

Operation = Callable[[Image.Image], Image.Image]

_MAX_SCALE = 4
_FILTERS = {resampling.name.lower(): resampling for resampling in Image.Resampling}


@dataclass(frozen=True)
class RealAttack:
    spec: str
    operations: tuple[Operation, ...]

    def __call__(self, image: Image.Image) -> Image.Image:
        for operation in self.operations:
            image = operation(image)
        return image


def parse_attack(spec: str) -> RealAttack:
    try:
        return RealAttack(spec, tuple(_operation(part) for part in spec.lower().split("+")))
    except InputError as error:
        raise InputError(f"attack {spec!r}: {error}") from None


def _operation(text: str) -> Operation:
    name, _, rest = text.strip().partition(":")
    if name not in _ATTACKS:
        forms = ", ".join(form for form, _ in _ATTACKS.values())
        raise InputError(f"there is no attack {name!r}; choose from {forms}, chained with +")
    form, build = _ATTACKS[name]
    signature = inspect.signature(build)
    # The last argument keeps its colons, as in jpeg:80:4:4:4.
    arguments = rest.split(":", len(signature.parameters) - 1) if rest else []
    try:
        signature.bind(*arguments)
    except TypeError:
        raise InputError(f"write it as {form}") from None
    return build(*arguments)


def _none() -> Operation:
    return lambda image: image


def _jpeg(quality: str, subsampling: str = "4:2:0") -> Operation:
    level, layout = parse_quality(quality), check_subsampling(subsampling)
    return lambda image: round_trip(image, level, layout)


def _webp(quality: str) -> Operation:
    level = parse_quality(quality)
    return lambda image: decode(encode(image, "WEBP", quality=level))


def _resize(scale: str, filter_name: str = "bicubic") -> Operation:
    try:
        factor = float(scale)
    except ValueError:
        factor = 0
    if not 0 < factor <= _MAX_SCALE:
        raise InputError(f"the scale should be above 0 and at most {_MAX_SCALE}, not {scale!r}")
    if filter_name not in _FILTERS:
        raise InputError(f"the filter should be one of {', '.join(_FILTERS)}, not {filter_name!r}")

    def resize(image: Image.Image) -> Image.Image:
        width, height = (max(1, round(side * factor)) for side in image.size)
        return image.resize((width, height), _FILTERS[filter_name])

    return resize


_ATTACKS: dict[str, tuple[str, Callable[..., Operation]]] = {
    "none": ("none", _none),
    "jpeg": ("jpeg:QUALITY[:420|422|444]", _jpeg),
    "webp": ("webp:QUALITY", _webp),
    "resize": ("resize:SCALE[:FILTER]", _resize),
}
