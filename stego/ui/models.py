"""The models that the page offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

from stego import catalog
from stego.formats.base import Scheme
from stego.model import Model, load, schemes_of
from stego.revealing import Schemes


@dataclass(frozen=True)
class Models:
    """Holds only names, so that another process can open the same models."""

    own: dict[str, str]
    """For each of the user's own models, its name and what `load` takes."""
    device: str

    @classmethod
    def opened(cls, own: Sequence[str], device: str) -> Self:
        """Refuses a wrong model or device at once."""
        catalog.readers(device)
        return cls({_loaded(each, device).name: each for each in own}, device)

    def offers(self, name: str) -> bool:
        return name in ("", *self.own, *catalog.model_names())

    def readers(self, name: str) -> Schemes:
        """An empty name means all shipped models."""
        model = _loaded(self.own.get(name, name), self.device) if name else None
        return schemes_of(model, self.device)

    def writer(self, name: str, kind: str) -> Scheme:
        """Returns the scheme that is tried first for this kind of secret."""
        return self.readers(name)[-1] if name else next(catalog.writers(kind, self.device))


@cache
def _loaded(model: str, device: str) -> Model:
    return load(model, device=device)
