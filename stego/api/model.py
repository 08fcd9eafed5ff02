"""Opening a model, and hiding and revealing with it. Torch is imported only for torch's models."""

import math
import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from stego.api.journeys import best_of, check_spec, journey_for
from stego.api.revealing import Reader, Revealed, search
from stego.bundled import (
    BEST,
    FILE_MODEL,
    LAST,
    MARK_MODEL,
    MESSAGE_MODEL,
    PICTURE_MODEL,
    shipped_weights,
)
from stego.errors import InputError, StegoError
from stego.images.pixels import checked_image
from stego.models.coders import (
    DEFAULT_STRENGTH,
    STRENGTHS,
    Coder,
    Hidden,
    Journey,
    Secret,
    Strength,
    coder_for,
)
from stego.models.contract import Runtime
from stego.payload.text import capacity, utf8_of
from stego.registry import METHODS
from stego.runtime.onnx_folder import WHOLE_NETS, is_onnx_folder
from stego.runtime.onnx_runtime import CPU_PROVIDERS, OnnxRuntime, providers_for

if TYPE_CHECKING:
    from torch import nn

    from stego.models.nets import Nets

PathLike = str | os.PathLike[str]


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
            from stego.models.nets import Nets
            from stego.runtime.torch_runtime import TorchRuntime

            if not isinstance(nets, Nets):
                raise InputError(
                    "get a model from stego.load; for nets of your own, "
                    "from stego.load(run, hnet=..., rnet=...)"
                )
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
        *,
        survive: str | None = None,
    ) -> Image.Image:
        """Returns the container: the cover, upright, with its size, transparency and profile.

        With `survive`, an attack's spec, it fails unless the secret comes back after that.
        """
        return _surviving([self], cover, secret, strength, key, survive)

    def reveal(self, container: Image.Image, key: str | None = None) -> Secret:
        """Returns the secret. A model that can tell raises `NothingFound` if there is none."""
        return search(readers_of([self]), container, key, for_all=False).at_least_one()[0].secret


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
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"the model must be a name or a path, not a {type(model).__name__}")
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
    if isinstance(checked_model(model)._runtime, OnnxRuntime):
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
    survive: str | None = None,
) -> Image.Image:
    """Loads `model` and hides with it. The default is the shipped one for the secret's kind."""
    models = load_for_hiding(model, secret, strength, key, survive)
    return _surviving(models, cover, secret, strength, key, survive)


def _surviving(
    models: Sequence[Model],
    cover: Image.Image,
    secret: Secret,
    strength: Strength,
    key: str | None,
    survive: str | None,
) -> Image.Image:
    def attempt(model: Model) -> tuple[Image.Image, float | None]:
        checked = model.coder.checked(secret, key)
        container = hide_in(model, cover, checked, strength, key, journey).container
        if survive is None:
            return container, None
        if recovery := model.coder.read_back(journey(container), checked, key):
            return container, recovery.psnr
        raise StegoError(does_not_outlast(model, survive))

    for model in models:
        model.coder.check(strength, key)
    cover = checked_image(cover, "cover")
    journey = journey_for(survive, cover)
    return best_of(worth_trying(models, cover, journey), attempt, itemgetter(1))[0]


def hide_in(
    model: Model,
    cover: Image.Image,
    secret: Secret,
    strength: Strength,
    key: str | None,
    journey: Journey,
) -> Hidden:
    """Takes a normalised cover and a checked secret."""

    def dressed(container: Image.Image) -> Image.Image:
        if cover.mode == "RGBA":
            container = container.convert("RGBA")
            container.putalpha(cover.getchannel("A"))
        container.info = dict(cover.info)
        return container

    as_dressed = replace(journey, save=lambda container: journey.save(dressed(container)))
    container, outlasts = model.coder.hide_for(cover, secret, strength, key, as_dressed)
    return Hidden(dressed(container), outlasts)


def worth_trying(models: Sequence[Model], cover: Image.Image, journey: Journey) -> Sequence[Model]:
    """Of `file` and `picture`, only the first outlasts a smaller frame."""
    is_shrunk = len(models) > 1 and math.prod(journey.attack(cover).size) < math.prod(cover.size)
    return models[:1] if is_shrunk else models


def does_not_outlast(model: Model, survive: str) -> str:
    return (
        f"the secret does not come back after {survive}; try a stronger strength, "
        f"{model.coder.remedy}, or another kind: a mark outlasts the most"
    )


def reveal(
    container: Image.Image, key: str | None = None, *, model: PathLike | None = None
) -> Secret:
    """Returns the first secret that `reveal_all` would, and warns if there are more."""
    found = search(readers_of(load_for_revealing(model)), container, key).at_least_one()
    if len(found) > 1:
        kinds = " and ".join(f"a {each.kind}" for each in found)
        warnings.warn(f"the photo holds {kinds}; stego.reveal_all gives each", stacklevel=2)
    return found[0].secret


def reveal_all(
    container: Image.Image, key: str | None = None, *, model: PathLike | None = None
) -> list[Revealed]:
    """Returns all that `model`, or else any shipped one, can read with this key."""
    return search(readers_of(load_for_revealing(model)), container, key).found


def load_for_hiding(
    model: PathLike | None,
    secret: Secret,
    strength: Strength,
    key: str | None,
    survive: str | None,
    device: str = "auto",
    *,
    as_mark: bool = False,
) -> list[Model]:
    """Returns the model for the secret's kind, or the two that compete for a picture.

    What it cannot honour is refused here, before any cover is read.
    """
    check_spec(survive)
    if model is None and not as_mark:
        models = _shipped_for(secret, strength, key, survive, device)
    else:
        models = [load(MARK_MODEL if model is None else model, device=device)]
    if as_mark and models[0].coder.kind != "mark":
        raise InputError(f"{models[0].name} hides no marks; drop --model, or use another flag")
    models[0].coder.check(strength, key)
    models[0].coder.checked(secret, key)
    return models


def _shipped_for(
    secret: Secret, strength: Strength, key: str | None, survive: str | None, device: str
) -> list[Model]:
    if isinstance(secret, str):
        message = load(MESSAGE_MODEL, device=device)
        if len(utf8_of(secret)) <= capacity(message.rnet.bits, key is not None):
            return [message]
    elif not isinstance(secret, bytes | bytearray | memoryview):
        if survive is None:
            return [load(PICTURE_MODEL, device=device)]
        if strength in STRENGTHS:
            return [load(name, device=device) for name in (FILE_MODEL, PICTURE_MODEL)]
    return [load(FILE_MODEL, device=device)]


def load_for_revealing(model: PathLike | None, device: str = "auto") -> list[Model]:
    names = [MESSAGE_MODEL, FILE_MODEL, PICTURE_MODEL, MARK_MODEL] if model is None else [model]
    return [load(name, device=device) for name in names]


def lookouts_for(model: Model, device: str = "auto") -> list[Model]:
    """Returns the models that look for what a cover holds already, when `model` hides in it."""
    # The shipped ones need torch, which an ONNX folder's user may not have.
    if isinstance(getattr(model.coder, "runtime", None), OnnxRuntime):
        return [model]
    shipped = load_for_revealing(None, device)
    return shipped if model.sha256 in (each.sha256 for each in shipped) else [*shipped, model]


def readers_of(models: Sequence[Model]) -> list[Reader]:
    return [Reader(x.name, x.coder) for model in models for x in (*model.older_versions, model)]


def checked_model(model: object) -> Model:
    if not isinstance(model, Model):
        raise InputError(f"the model must come from stego.load, not be a {type(model).__name__}")
    return model
