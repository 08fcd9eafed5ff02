"""The shipped models. Each has a card in data/models/, which points to its weights and graphs."""

import hashlib
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from operator import attrgetter
from pathlib import Path

from stego.errors import StegoError
from stego.formats.base import Scheme
from stego.registry import FORMATS
from stego.runtime.onnx_runtime import CPU_DEVICES, CPU_PROVIDERS, OnnxRuntime
from stego.system import bundled

_BY_RANK = attrgetter("rank")


@dataclass(frozen=True, eq=False)
class Card:
    """A shipped model's TOML file. The fields after `path` are its keys."""

    path: Path
    format: str
    """Its entry in `FORMATS`."""
    weights: str
    """The name of its .safetensors file and of its folder of graphs. Cards may share them."""
    hides: Sequence[str]
    """Kinds of secret."""
    rank: int
    """Revealing tries models in this order. Hiding tries the last, which shows least, first."""
    graphs: Sequence[str]
    """The stages that its scheme calls. The first is opened at once."""
    only_when_named: bool = False
    """If true, it hides nothing unasked."""
    kind: str | None = None
    """The `model.kind` of its nets, if the weights were stored for another format's."""

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def family(self) -> str:
        return self.name.rpartition("-")[0]

    @property
    def weights_file(self) -> Path:
        return self.path.with_name(f"{self.weights}.safetensors")

    @property
    def graph_folder(self) -> Path:
        return self.path.with_name(self.weights)

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.weights_file.read_bytes()).hexdigest()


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


def writers(kind: str, device: str) -> Iterator[Scheme]:
    """Yields the models that hide such a secret when none is named: each family's newest."""
    for card in sorted({card.family: card for card in cards()}.values(), key=_BY_RANK)[::-1]:
        if kind in card.hides and not card.only_when_named:
            yield scheme_of(card, device)


def readers(device: str) -> list[Scheme]:
    return [scheme_of(card, device) for card in sorted(cards(), key=_BY_RANK)]


def scheme_of(card: Card, device: str) -> Scheme:
    """Opens a model once a process: its graphs for a CPU, and its weights for any other device."""
    return _on_graphs(card) if device in CPU_DEVICES else _on_device(card, device)


@cache
def _on_graphs(card: Card) -> Scheme:
    runtime = OnnxRuntime(card.graph_folder, CPU_PROVIDERS, card.graphs[0])
    is_other_format = card.kind is None and runtime.rnet_contract.format != card.format
    if runtime.description.model_sha256 != card.sha256 or is_other_format:
        raise StegoError(
            f"the graphs of {card.name} are not of its weights and format; install stego again"
        )
    return FORMATS[card.format](runtime, card.name)


def on_torch(card: Card, device: str) -> Scheme:
    from stego.lab.runtime import torch_runtime, weights

    nets, _, _ = weights.load_nets(card.weights_file, device, kind=card.kind)
    return torch_runtime.scheme_of(nets, card.name)


_on_device = cache(on_torch)
