"""The catalogue of shipped models, which are the pretrained models that come with stego.

Each model has a *card*: a TOML file in data/models/ that points to its weights and its ONNX graphs.
A model's name, such as `mark-2`, is its *family* (`mark`) followed by its version.
"""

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
    """A shipped model's TOML file. The fields after `path` are the file's keys."""

    path: Path
    format: str
    """The model's format, as a key of `FORMATS`."""
    weights: str
    """The name of the .safetensors file and of the folder of graphs. Cards may share them."""
    hides: Sequence[str]
    """The kinds of secret that the model hides."""
    rank: int
    """Revealing tries the lowest rank first. Hiding starts with the highest, which shows least."""
    graphs: Sequence[str]
    """The stages of the nets that the scheme calls, one ONNX graph each.

    The first graph is opened as soon as the model is.
    """
    only_when_named: bool = False
    """Whether the model hides a secret only if the user asks for it by name."""
    kind: str | None = None
    """The `model.kind` of the nets, if the weights were stored for the nets of another format."""
    tile_reach: int | None = None
    """How many blocks away an input can change an output, if the graphs are to run in tiles."""

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def family(self) -> str:
        """The model's name without its version."""
        return self.name.rpartition("-")[0]

    @property
    def weights_file(self) -> Path:
        return self.path.with_name(f"{self.weights}.safetensors")

    @property
    def graph_folder(self) -> Path:
        return self.path.with_name(self.weights)

    @cached_property
    def sha256(self) -> str:
        """The digest of the weights file."""
        return hashlib.sha256(self.weights_file.read_bytes()).hexdigest()


@cache
def cards() -> list[Card]:
    """Returns the cards of all shipped models. Within a family, the oldest version comes first."""
    # Sorting by length first puts version 9 before version 10.
    paths = sorted(bundled.MODELS.glob("*.toml"), key=lambda path: (len(path.name), path.name))
    return [Card(path, **tomllib.loads(path.read_text("utf-8"))) for path in paths]


def model_names() -> list[str]:
    """Returns every name that means a shipped model: the families, and each of their versions."""
    names = []
    for card in cards():
        names += [card.family, card.name]
    return list(dict.fromkeys(names))


def versions_of(model: object) -> list[Card]:
    """Returns the cards that the name of a shipped model or of a family means, the newest last.

    The list is empty for anything else. A `Path` never counts as a name.
    """
    return [card for card in cards() if model in (card.name, card.family)]


def writers(kind: str, device: str) -> Iterator[Scheme]:
    """Yields the schemes that hide this kind of secret when the user names no model.

    Only the newest version of each family is used. The scheme that shows least comes first.
    """
    # A later version overwrites an earlier one here.
    newest_of_family = {card.family: card for card in cards()}
    ranked = sorted(newest_of_family.values(), key=_BY_RANK)
    for card in reversed(ranked):
        if kind in card.hides and not card.only_when_named:
            yield scheme_of(card, device)


def readers(device: str) -> list[Scheme]:
    """Returns the schemes of all shipped models, in the order in which revealing tries them."""
    return [scheme_of(card, device) for card in sorted(cards(), key=_BY_RANK)]


def scheme_of(card: Card, device: str) -> Scheme:
    """Returns a model's scheme, which is opened once in each process and then shared.

    On a CPU the scheme runs the model's ONNX graphs. On any other device it runs in torch.
    """
    if device in CPU_DEVICES:
        return _shared_on_onnx(card)
    return _shared_on_torch(card, device)


@cache
def _shared_on_onnx(card: Card) -> Scheme:
    """Opens a model's graphs, and checks that they were exported from its weights."""
    runtime = OnnxRuntime(card.graph_folder, CPU_PROVIDERS, card.graphs[0], card.tile_reach)
    # A card with a `kind` borrows another format's graphs, so those may name that format.
    has_wrong_format = card.kind is None and runtime.rnet_contract.format != card.format
    if runtime.description.model_sha256 != card.sha256 or has_wrong_format:
        raise StegoError(
            f"the graphs of {card.name} are not of its weights and format; install stego again"
        )
    return FORMATS[card.format](runtime, card.name)


def on_torch(card: Card, device: str) -> Scheme:
    """Loads a model's weights into new torch modules, and returns a scheme that runs them."""
    from stego.lab.runtime import torch_runtime, weights

    loaded = weights.load_nets(card.weights_file, device, kind=card.kind)
    return torch_runtime.scheme_of(loaded.nets, card.name, loaded.description)


_shared_on_torch = cache(on_torch)
