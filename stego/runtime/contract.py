"""What a net declares about itself, and what a scheme may ask of whatever runs it."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

from stego.errors import InputError
from stego.images.arrays import Array

_MINIMA = {"size_multiple": 1, "min_side": 1, "fixed_side": 1, "reach": 0, "bits": 0, "secrets": 1}


@dataclass(frozen=True)
class Contract:
    """A net's `contract` attribute. A net without one gets these defaults."""

    size_multiple: int = 1
    """What the sides of its pictures must be multiples of. Other sizes are padded."""
    min_side: int = 1
    """The shortest side of a cover that Hnet takes."""
    fixed_side: int | None = None
    """The side of the only square that it takes. Other sizes are scaled."""
    reach: int | None = None
    """How many pixels away an input can change an output. With it, big photos run in tiles."""
    bits: int = 0
    """How many logits Rnet gives, or 0 if it gives a picture."""
    format: str | None = None
    """Its entry in `FORMATS`. Unless both nets name the same, they are served as plain nets."""
    secrets: int = 1
    """How many pictures Rnet gives, stacked along the channels."""

    def __post_init__(self) -> None:
        for name, minimum in _MINIMA.items():
            value = getattr(self, name)
            if value is None and getattr(Contract, name) is None:
                continue
            if not hasattr(value, "__index__") or operator.index(value) < minimum:
                raise InputError(
                    f"a net's {name} should be a whole number from {minimum}, not {value!r}"
                )
        if self.fixed_side and self.fixed_side % self.size_multiple:
            raise InputError("a net's fixed_side should be a multiple of its size_multiple")
        if self.bits and self.secrets > 1:
            raise InputError("a net of bits has one secret; drop its bits or its secrets")


def contract_of(net: object) -> Contract:
    """Returns `net.contract`, or one made of plain attributes such as `net.size_multiple`."""
    if isinstance(declared := getattr(net, "contract", None), Contract):
        return declared
    given = {name: getattr(net, name, None) for name in _MINIMA}
    numbers: dict[str, Any] = {key: math.ceil(x) for key, x in given.items() if isinstance(x, Real)}
    return Contract(**numbers)


class Runtime(ABC):
    """Runs a model's stages, which are pure tensor functions, on NumPy arrays.

    Every model has the stages `hnet` and `rnet`, and a family's nets may add more.
    """

    hnet_contract: Contract
    rnet_contract: Contract
    max_untiled_pixels = math.inf
    """The largest photo for nets of bits that must see all of it at once."""
    tile_reach: int | None = None
    """If set, each stage runs on one core, so a scheme should run it in tiles, side by side.

    A tile then needs a margin of this many blocks.
    """

    @abstractmethod
    def run(self, stage: str, *inputs: Array) -> list[Array]:
        """Returns the stage's outputs."""

    @abstractmethod
    def constants(self) -> Mapping[str, Any]:
        """Returns what the nets tell their scheme beyond their contracts."""

    @abstractmethod
    def net(self, name: str) -> Any:
        """Returns this runtime's own object for `hnet` or `rnet`."""

    def save(self, path: Path, replace: bool) -> None:
        """Writes the nets as a weights file."""
        raise InputError("a method or an ONNX folder has no weights to save; load torch nets")
