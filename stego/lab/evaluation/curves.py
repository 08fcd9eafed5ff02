"""Curves as they are asked for: `jpeg=90,70,50`."""

import math
from collections.abc import Iterable

from stego.errors import InputError

PSNR = "psnr"
"""The curve of the containers' PSNR, which is no attack."""

_PLACE = "{}"


def parse_curves(texts: Iterable[str]) -> dict[str, dict[float, str]]:
    """Returns each curve's values, with their attacks' specs."""
    curves = {}
    for text in texts:
        name, _, values = (part.strip() for part in text.rpartition("="))
        spec = name if _PLACE in name else f"{name}:{_PLACE}"
        try:
            points = {float(x): spec.replace(_PLACE, x.strip()) for x in values.split(",")}
        except ValueError:
            points = {}
        if not (name and points and all(map(math.isfinite, points))):
            raise InputError(
                f"--curve {text}: write ATTACK=V1,V2 with numbers, as in jpeg=90,70,50"
            )
        if name in curves:
            raise InputError(f"--curve has {name} twice; list all its values once")
        curves[name] = points
    return curves
