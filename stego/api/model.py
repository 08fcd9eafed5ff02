"""Opening a model, and hiding and revealing with it. Torch is imported only for torch's models."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from stego.bundled import BEST, LAST, MARK_MODEL, MESSAGE_MODEL, PICTURE_MODEL, shipped_weights
from stego.errors import InputError, Locked, NothingFound
from stego.images.pixels import checked_image
from stego.models.coders import DEFAULT_STRENGTH, Coder, Strength, coder_for
from stego.models.contract import Runtime
from stego.registry import METHODS
from stego.runtime.onnx_folder import WHOLE_NETS, is_onnx_folder
from stego.runtime.onnx_runtime import CPU_PROVIDERS, OnnxRuntime, providers_for

if TYPE_CHECKING:
    from torch import nn

    from stego.models.nets import Nets

Secret = Image.Image | str
PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Revealed:
    secret: Secret
    kind: str
    model: str
    """The name of the model that found it."""


class Model:
    """A trained Hnet and Rnet. Get one from `stego.load`."""

    def __init__(
        self,
        nets: "Nets | Runtime | Coder[Any]",
        sha256: str | None = None,
        older_versions: Sequence["Model"] = (),
        name: str = "",
        secret_kind: str | None = None,
    ) -> None:
        if not isinstance(nets, Runtime | Coder):
            from stego.runtime.torch_runtime import TorchRuntime

            nets = TorchRuntime(nets)
        self.coder = nets if isinstance(nets, Coder) else coder_for(nets)
        self.sha256 = sha256
        self.older_versions = older_versions
        self.name = name
        self.secret_kind = secret_kind
        """The `secret.kind` that it was trained with, if that has pictures of its own."""

    @cached_property
    def hnet(self) -> Any:
        """The torch module, or an exported model's ONNX Runtime session."""
        return self._runtime.net("hnet")

    @cached_property
    def rnet(self) -> Any:
        return self._runtime.net("rnet")

    @property
    def _runtime(self) -> Runtime:
        if not hasattr(self.coder, "runtime"):
            raise InputError(f"{self.name} is a method, and has no nets")
        return self.coder.runtime

    def hide(
        self,
        cover: Image.Image,
        secret: Secret,
        strength: Strength = DEFAULT_STRENGTH,
        key: str | None = None,
    ) -> Image.Image:
        """Returns the container: the cover, upright, with its size, transparency and profile."""
        self.coder.check(strength, key)
        secret = self.coder.checked(secret, key)
        cover = checked_image(cover, "cover")
        container = self.coder.hide(cover, secret, strength, key)
        if cover.mode == "RGBA":
            container.putalpha(cover.getchannel("A"))
        container.info = cover.info
        return container

    def reveal(self, container: Image.Image, key: str | None = None) -> Secret:
        """Returns the secret. A model that can tell raises `NothingFound` if there is none."""
        return reveal_with([self], container, key).secret


def load(
    model: PathLike,
    *,
    device: str = "auto",
    hnet: "nn.Module | None" = None,
    rnet: "nn.Module | None" = None,
) -> Model:
    """Opens a shipped model, a run folder, weights, a checkpoint, an ONNX folder or a method.

    For nets of your own, pass new instances as `hnet` and `rnet`: they receive the weights.
    """
    if is_method(model):
        if hnet is not None or rnet is not None:
            raise InputError(f"{model} is a method, so it takes no hnet or rnet")

        from stego.models.methods import MethodCoder

        return Model(MethodCoder(str(model)), name=str(model))
    shipped = shipped_weights(model)
    *older, path = shipped or [Path(model).expanduser()]
    if is_onnx_folder(path) and not any(os.path.isfile(path / name) for name in (BEST, LAST)):
        if hnet is not None or rnet is not None:
            raise InputError(f"{path} is an ONNX folder, so it takes no hnet or rnet")
        return _exported(path, providers_for(device))

    from stego.runtime.weights import load_nets

    older_versions = [load(each.stem, device=device) for each in older]
    nets, sha256, secret_kind = load_nets(path, device, hnet, rnet)
    return Model(nets, sha256, older_versions, path.stem if shipped else str(path), secret_kind)


def is_method(model: PathLike) -> bool:
    """As with a shipped model, the name wins over a path, and a `Path` is never one."""
    return isinstance(model, str) and model.partition(":")[0] in METHODS


def load_onnx(folder: PathLike, *, providers: Sequence[Any] = CPU_PROVIDERS) -> Model:
    """Opens what `stego export onnx` wrote. `providers` go to ONNX Runtime."""
    model = _exported(Path(folder).expanduser(), providers)
    for name in WHOLE_NETS:
        model.coder.runtime.net(name)  # So that a damaged file is refused at once.
    return model


def _exported(folder: Path, providers: Sequence[Any]) -> Model:
    runtime = OnnxRuntime(folder, providers)
    return Model(runtime, runtime.description.model_sha256, name=str(folder))


def export_onnx(model: Model, folder: PathLike, *, force: bool = False) -> None:
    """Writes `hnet.onnx`, `rnet.onnx` and the stages of the model's coder: all, or none."""
    if isinstance(model._runtime, OnnxRuntime):
        raise InputError(f"{model.name} is an ONNX folder already; give the weights it came from")

    from stego.models.nets import Nets
    from stego.runtime.onnx_export import write_onnx

    write_onnx(Nets(model.hnet, model.rnet), model.sha256, Path(folder).expanduser(), force)


def hide(
    cover: Image.Image,
    secret: Secret,
    strength: Strength = DEFAULT_STRENGTH,
    key: str | None = None,
    *,
    model: PathLike | None = None,
) -> Image.Image:
    """Loads `model` and hides with it. The default is the shipped one for the secret's kind."""
    return load_for_hiding(model, secret).hide(cover, secret, strength, key)


def reveal(
    container: Image.Image, key: str | None = None, *, model: PathLike | None = None
) -> Secret:
    """Loads `model` and reveals with it. Without one, every shipped model is tried."""
    return reveal_with(load_for_revealing(model), container, key).secret


def load_for_hiding(model: PathLike | None, secret: Secret, device: str = "auto") -> Model:
    shipped = MESSAGE_MODEL if isinstance(secret, str) else PICTURE_MODEL
    return load(shipped if model is None else model, device=device)


def load_for_revealing(model: PathLike | None, device: str = "auto") -> list[Model]:
    # Texts first: a picture outlasts a text that is hidden over it, but not the other way round.
    # Marks last: they outlast both, and take the longest to look for.
    names = [MESSAGE_MODEL, PICTURE_MODEL, MARK_MODEL] if model is None else [model]
    return [load(name, device=device) for name in names]


def reveal_with(models: Sequence[Model], container: Image.Image, key: str | None) -> Revealed:
    """Returns what the first of `models`, or of their older versions, finds."""
    for model in models:
        model.coder.check(DEFAULT_STRENGTH, key)
    container, failures = checked_image(container, "container"), []
    for each in (each for model in models for each in (*model.older_versions, model)):
        try:
            return Revealed(each.coder.reveal(container, key), each.coder.kind, each.name)
        except NothingFound as error:
            failures.append(error)
    if locked := [error for error in failures if isinstance(error, Locked)]:
        raise locked[0]
    if len(models) == 1:
        raise failures[-1]
    raise NothingFound(
        "nothing found: the photo holds no text, picture or mark, "
        f"{'its picture needs a key' if key is None else 'the key is wrong'}, "
        "or it was cropped, resized or compressed too hard"
    )
