"""Opening a model, and hiding and revealing with it. Torch is imported only for torch's models."""

import os
import warnings
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from stego.api.hiding import Choice, Hiding
from stego.api.journeys import check_spec
from stego.api.revealing import NamedCoder, Revealed, search
from stego.apps import CHAT
from stego.bundled import (
    BEST,
    FILE_MODEL,
    LAST,
    MARK_MODEL,
    MESSAGE_MODEL,
    PICTURE_MODEL,
    shipped_weights,
)
from stego.errors import InputError, StegoError, naming
from stego.images.pixels import checked_image
from stego.models.coders import DEFAULT_STRENGTH, Coder, Secret, Strength, as_strength, coder_for
from stego.models.contract import Runtime
from stego.models.journeys import MILDER_THAN_CHAT, Journey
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

        The secret is read back first: with `survive`, an attack's spec, after that attack.
        """
        return _hidden(named(self), cover, secret, strength, key, survive)

    def reveal(self, container: Image.Image, key: str | None = None) -> Secret:
        """Returns the secret. A model that can tell raises `NothingFound` if there is none."""
        return search(readers_of([self]), container, key).the_one()


ModelLike = PathLike | Model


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
    with naming(folder):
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
    model: ModelLike | None = None,
    survive: str | None = None,
) -> Image.Image:
    """Hides with `model`. Without one or `survive`, the container is made for a chat app."""
    choice = load_for_hiding(model, secret, as_strength(strength), key, survive)
    return _hidden(choice, cover, secret, strength, key, survive)


def _hidden(
    choice: Choice,
    cover: Image.Image,
    secret: Secret,
    strength: Strength,
    key: str | None,
    survive: str | None,
) -> Image.Image:
    (name, coder), strength = choice.models[0], as_strength(strength)
    coder.check(strength, key)
    is_promised = bool(survive or shipped_weights(name) or coder.fits_journey)
    saving = Journey(is_saved_by_caller=is_promised)
    hiding = Hiding(checked_image(cover, "cover"), secret, strength, key, saving)
    try:
        hidden = hiding.verified(choice, survive)
    except StegoError as error:
        if is_promised or isinstance(error, InputError):
            raise
        # A researcher may want to see what half-trained nets make.
        container = hiding.unverified(coder)
        warnings.warn(str(error), stacklevel=3)
        return container
    if survive is None and hidden.outlasts in MILDER_THAN_CHAT:
        warnings.warn(f"it has room only to outlast {hidden.outlasts}, not {CHAT}", stacklevel=3)
    # Pillow's JPEG and WebP writers look for the profile here, and not in `info`.
    hidden.container.encoderinfo = dict(hidden.container.info)
    return hidden.container


def reveal(
    container: Image.Image, key: str | None = None, *, model: ModelLike | None = None
) -> Secret:
    """Returns the first secret that `reveal_all` would. It raises if another is of its kind."""
    return search(readers_of(load_for_revealing(model)), container, key).the_one()


def reveal_all(
    container: Image.Image, key: str | None = None, *, model: ModelLike | None = None
) -> list[Revealed]:
    """Returns all that `model`, or else any shipped one, can read with this key."""
    return search(readers_of(load_for_revealing(model)), container, key).found


def load_for_hiding(
    model: ModelLike | None,
    secret: Secret,
    strength: Strength,
    key: str | None,
    survive: str | None,
    device: str = "auto",
    *,
    as_mark: bool = False,
) -> Choice:
    """Returns `model`, or the shipped ones for the secret's kind, all of which encrypt.

    What it cannot honour is refused here, before any cover is read.
    """
    check_spec(survive)
    if model is not None:
        choice = named(_loaded(model, device))
    else:
        models = (
            [load(MARK_MODEL, device=device)]
            if as_mark
            else _shipped_for(secret, key, survive, device)
        )
        choice = Choice([NamedCoder(each.name, each.coder) for each in models], is_named=False)
    name, coder = choice.models[0]
    if as_mark and coder.kind != "mark":
        raise InputError(f"{name} hides no marks; drop --model, or use another flag")
    coder.check(strength, key)
    coder.checked(secret, key)
    return choice


def named(model: Model) -> Choice:
    return Choice([NamedCoder(model.name, model.coder)])


def _shipped_for(secret: Secret, key: str | None, survive: str | None, device: str) -> list[Model]:
    if isinstance(secret, str):
        message = load(MESSAGE_MODEL, device=device)
        if len(utf8_of(secret)) <= capacity(message.rnet.bits, key is not None):
            if survive not in (None, CHAT):
                return [message]
            # On a screenshot, a resize loses the first one's text, and often not the second's.
            return [message, load(FILE_MODEL, device=device)]
    return [load(FILE_MODEL, device=device)]


def load_for_revealing(model: ModelLike | None, device: str = "auto") -> list[Model]:
    names = [MESSAGE_MODEL, FILE_MODEL, PICTURE_MODEL, MARK_MODEL] if model is None else [model]
    return [_loaded(name, device) for name in names]


def _loaded(model: ModelLike, device: str) -> Model:
    return model if isinstance(model, Model) else load(model, device=device)


def lookouts_for(choice: Choice, device: str = "auto") -> list[NamedCoder]:
    """Returns the models that look for what a cover holds already, when `choice` hides in it."""
    own = choice.models[0]
    # The shipped ones need torch, which an ONNX folder's user may not have.
    if isinstance(getattr(own.coder, "runtime", None), OnnxRuntime):
        return [own]
    shipped = readers_of(load_for_revealing(None, device))
    return shipped if shipped_weights(own.name) else [*shipped, own]


def readers_of(models: Sequence[Model]) -> list[NamedCoder]:
    versions = (each for model in models for each in (*model.older_versions, model))
    return [NamedCoder(each.name, each.coder) for each in versions]


def checked_model(model: object) -> Model:
    if not isinstance(model, Model):
        raise InputError(f"the model must come from stego.load, not be a {type(model).__name__}")
    return model
