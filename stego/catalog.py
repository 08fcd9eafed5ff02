"""The shipped models. Each has a card, weights, and a folder of graphs, all of one name."""

import hashlib
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

from stego.errors import StegoError
from stego.formats.coder import Coder, coder_for
from stego.runtime.onnx_runtime import CPU_DEVICES, CPU_PROVIDERS, OnnxRuntime
from stego.system import bundled

_BY_RANK = attrgetter("rank")


@dataclass(frozen=True, eq=False)
class Card:
    path: Path
    format: str
    hides: Sequence[str]
    """Kinds of secret."""
    rank: int
    """Revealing tries models in this order. Hiding tries the last, which shows least, first."""
    graphs: Sequence[str]
    """The stages that its coder calls. The first is opened at once."""
    only_when_named: bool = False
    """If true, it hides nothing unasked."""

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def family(self) -> str:
        return self.name.rpartition("-")[0]

    @property
    def weights(self) -> Path:
        return self.path.with_suffix(".safetensors")

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.weights.read_bytes()).hexdigest()


@cache
def cards() -> list[Card]:
    """The oldest version of a family comes first."""
    paths = sorted(bundled.MODELS.glob("*.toml"), key=lambda path: (len(path.name), path.name))
    return [Card(path, **tomllib.loads(path.read_text("utf-8"))) for path in paths]


def model_names() -> list[str]:
    return list(dict.fromkeys(name for card in cards() for name in (card.family, card.name)))


def versions_of(model: object) -> list[Card]:
    """Returns the cards that a shipped model's name means, newest last. A `Path` is no name."""
    return [card for card in cards() if model in (card.name, card.family)]


def writers(kind: str, device: str) -> Iterator[Coder[Any]]:
    """Yields the models that hide such a secret when none is named: each family's newest."""
    for card in sorted({card.family: card for card in cards()}.values(), key=_BY_RANK)[::-1]:
        if kind in card.hides and not card.only_when_named:
            yield coder_of(card, device)


def readers(device: str) -> list[Coder[Any]]:
    return [coder_of(card, device) for card in sorted(cards(), key=_BY_RANK)]


def coder_of(card: Card, device: str) -> Coder[Any]:
    """Opens a model once a process: its graphs for a CPU, and its weights for any other device."""
    return _on_graphs(card) if device in CPU_DEVICES else _on_device(card, device)


@cache
def _on_graphs(card: Card) -> Coder[Any]:
    runtime = OnnxRuntime(card.path.with_suffix(""), CPU_PROVIDERS, card.graphs[0])
    made_from = runtime.description.model_sha256, runtime.rnet_contract.format
    if made_from != (card.sha256, card.format):
        raise StegoError(
            f"the graphs of {card.name} are not of its weights and format; install stego again"
        )
    return coder_for(runtime, card.name)


def on_torch(card: Card, device: str) -> Coder[Any]:
    from stego.lab.runtime import torch_runtime, weights

    return torch_runtime.coder_of(weights.load_nets(card.weights, device)[0], card.name)


_on_device = cache(on_torch)
