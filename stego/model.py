"""Python's door: opening a model, and hiding and revealing with pictures in memory."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike
from PIL import Image

from stego import catalog
from stego.attacks.app_chains import CHAT, MILDER_THAN_CHAT
from stego.attacks.channel import Channel
from stego.errors import InputError, listed, naming
from stego.formats.base import DEFAULT_STRENGTH, ReceivedPhoto, Scheme, Strength, scheme_for
from stego.formats.bits import is_uncoded, repeated, voted
from stego.formats.chosen_bits import (
    check_carries_bits,
    check_uncoded,
    checked_bits,
    checked_count,
    secret_of_bits,
    the_bits_in,
)
from stego.formats.mark_text import checked_mark
from stego.formats.requirements import Destination
from stego.hiding import Hiding, PreparedCover, Unverified
from stego.images.batches import BatchT, alike, batch_like, images_of
from stego.images.pixels import checked_image
from stego.registry import METHODS
from stego.revealing import Readers, Revealed, Search
from stego.runtime.contract import Runtime
from stego.runtime.onnx_folder import WHOLE_NETS, is_onnx_folder
from stego.runtime.onnx_runtime import CPU_PROVIDERS, OnnxRuntime, providers_for
from stego.secrets import Value, secret_from
from stego.signal.code import Bits
from stego.system.bundled import BEST, LAST
from stego.system.terminal import counted

if TYPE_CHECKING:
    from torch import nn

PathLike = str | os.PathLike[str]


class Model:
    """A trained Hnet and Rnet. Get one from `stego.load`."""

    def __init__(
        self, scheme: Scheme, sha256: str | None = None, secret_kind: str | None = None
    ) -> None:
        if not isinstance(scheme, Scheme):
            raise InputError(
                "get a model from stego.load; for nets of your own, "
                "from stego.load(run, hnet=..., rnet=...)"
            )
        self.scheme = scheme
        self.name = scheme.name
        self.sha256 = sha256
        self.older_versions: Readers = ()
        self.secret_kind = secret_kind
        """The `secret.kind` that it was trained with, if that has pictures of its own."""

    @property
    def hnet(self) -> Any:
        """The torch module, or an exported model's ONNX Runtime session."""
        return self._runtime.net("hnet")

    @property
    def rnet(self) -> Any:
        return self._runtime.net("rnet")

    @cached_property
    def _runtime(self) -> Runtime:
        return self.scheme.runtime

    def hide(
        self,
        cover: Image.Image,
        secret: Value,
        strength: Strength = DEFAULT_STRENGTH,
        key: str | None = None,
        *,
        survive: str | None = None,
    ) -> Image.Image:
        """Returns the container: the cover, upright, with its size, transparency and profile.

        The secret is read back first: with `survive`, an attack's spec, after that attack.
        """
        hiding = Hiding.checked(secret_from(secret), strength, key, survive, self.scheme)
        return _hidden(hiding, _prepared(cover))

    def hide_many(
        self,
        covers: BatchT,
        secrets: Value | Iterable[Value],
        key: str | None = None,
        *,
        strength: Strength = DEFAULT_STRENGTH,
        survive: str | None = None,
    ) -> BatchT:
        """Hides one secret in all covers, or one in each. A cover that repeats is analysed once.

        `covers` is a list of pictures, a uint8 NHWC array or a float NCHW tensor, as the result is.
        """
        if isinstance(secrets, Mapping | Set):
            raise InputError(
                f"a {type(secrets).__name__} does not say which secret goes into which cover; "
                "give a list, in the covers' order"
            )
        images, types = images_of(covers), (str, bytes, bytearray, memoryview, Image.Image)
        values = listed(secrets, types, "secrets are given as bytes, str or PIL images")
        if not isinstance(secrets, types) and len(values) != len(images):
            counts = f"{counted(len(values), 'secret')} for {counted(len(images), 'cover')}"
            raise InputError(f"there are {counts}; give one for all, or one each")
        hidings = [
            Hiding.checked(secret_from(x), strength, key, survive, self.scheme) for x in values
        ]
        containers = list(images)
        for numbers in alike(images):
            cover = None
            for n in numbers:
                with naming(f"cover {n}"):
                    cover = cover or _prepared(images[n])
                    containers[n] = _hidden(hidings[n % len(hidings)], cover)
        return batch_like(covers, containers)

    def reveal(self, container: Image.Image, key: str | None = None) -> Value:
        """Returns the secret. A model that can tell raises `NothingFound` if there is none."""
        return _search(self, container, key).the_one()

    def hide_bits(
        self,
        cover: Image.Image,
        bits: ArrayLike,
        strength: Strength = DEFAULT_STRENGTH,
        key: str | None = None,
    ) -> Image.Image:
        """Hides 0s and 1s. A model without a code repeats too few, and does not read them back."""
        check_carries_bits(scheme := self.scheme)
        if not is_uncoded(scheme):
            secret = secret_of_bits(scheme, checked_bits(bits), key)
            return _hidden(Hiding.checked(secret, strength, key, None, scheme), _prepared(cover))
        check_uncoded(scheme, strength, key)
        channel = Channel(checked_image(cover, "cover"))
        raw_bits = repeated(checked_bits(bits), scheme.modem.bits)
        container = next(iter(scheme.modem.modulate(channel.cover, raw_bits, strength)))
        return _with_profile(channel.saved(container).container)

    def reveal_bits(
        self, container: Image.Image, key: str | None = None, *, count: int | None = None
    ) -> Bits:
        """Returns 0s and 1s: with `count`, so many. A model with a code raises `NothingFound`."""
        check_carries_bits(scheme := self.scheme)
        if not is_uncoded(scheme):
            bits = the_bits_in([x.typed for x in _search(self, container, key).at_least_one()])
            return bits[: checked_count(count, len(bits))]
        check_uncoded(scheme, DEFAULT_STRENGTH, key)
        logits = next(scheme.modem.demodulate(ReceivedPhoto(checked_image(container, "container"))))
        return voted(logits, checked_count(count, len(logits)))


class _ShippedModel(Model):
    def __init__(self, versions: Sequence[catalog.Card], device: str) -> None:
        *older, newest = (catalog.scheme_of(card, device) for card in versions)
        super().__init__(newest, versions[-1].sha256)
        self.older_versions, self._card, self._device = older, versions[-1], device

    @cached_property
    def _runtime(self) -> Runtime:
        """Its caller may change the modules, so they are its own, and it hides with them after."""
        self.scheme = catalog.on_torch(self._card, self._device)
        return self.scheme.runtime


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
    has_own_nets, shipped = hnet is not None or rnet is not None, catalog.versions_of(model)
    if shipped and not has_own_nets:
        return _ShippedModel(shipped, device)
    if is_method(model):
        if has_own_nets:
            raise InputError(f"{model} is a method, so it takes no hnet or rnet")

        from stego.formats.methods import method_scheme

        return Model(method_scheme(str(model)))
    path = shipped[-1].weights_file if shipped else Path(model).expanduser()
    if is_onnx_folder(path) and not any(os.path.isfile(path / name) for name in (BEST, LAST)):
        if has_own_nets:
            raise InputError(f"{path} is an ONNX folder, so it takes no hnet or rnet")
        return load_onnx(path, providers=providers_for(device))
    weights = find_weights(path)

    from stego.lab.runtime.torch_runtime import scheme_of
    from stego.lab.runtime.weights import load_nets

    nets, sha256, secret_kind = load_nets(weights, device, hnet, rnet)
    return Model(scheme_of(nets, shipped[-1].name if shipped else str(path)), sha256, secret_kind)


def is_method(model: PathLike) -> bool:
    """As with a shipped model, the name wins over a path, and a `Path` is never one."""
    return isinstance(model, str) and model.partition(":")[0] in METHODS


def find_weights(model: Path) -> Path:
    """Returns the file that a MODEL argument means."""
    try:
        if model.is_file():
            return model
        for name in (BEST, LAST):
            if (model / name).is_file():
                return model / name
    except OSError as error:
        raise InputError(f"cannot read {model}: {error.strerror}") from None
    kinds = ["a run folder", "a .safetensors file", *catalog.model_names(), *METHODS]
    problem = f"holds no {BEST} or {LAST}" if model.is_dir() else "does not exist"
    is_name = len(model.parts) == 1 and not model.suffix and not model.is_dir()
    own = "; for a method of your own, add --plugin" * is_name
    raise InputError(f"model {model} {problem}; give one of: {', '.join(kinds)}{own}")


def load_onnx(folder: PathLike, *, providers: Sequence[Any] = CPU_PROVIDERS) -> Model:
    """Opens what `stego export onnx` wrote. `providers` go to ONNX Runtime."""
    runtime = OnnxRuntime(path := Path(folder).expanduser(), providers)
    for name in WHOLE_NETS:
        runtime.net(name)  # So that a damaged file is refused at once.
    with naming(path):
        return Model(scheme_for(runtime, str(path)), runtime.description.model_sha256)


def export_onnx(model: Model, folder: PathLike, *, force: bool = False) -> None:
    """Writes `hnet.onnx`, `rnet.onnx` and the stages of the model's scheme: all, or none."""
    if isinstance(checked_model(model)._runtime, OnnxRuntime):
        raise InputError(f"{model.name} is an ONNX folder already; give the weights it came from")

    from stego.lab.nets.base import Nets
    from stego.lab.runtime.onnx_export import write_onnx

    write_onnx(Nets(model.hnet, model.rnet), model.sha256, Path(folder).expanduser(), force)


def hide(
    cover: Image.Image,
    secret: Value,
    strength: Strength = DEFAULT_STRENGTH,
    key: str | None = None,
    *,
    model: ModelLike | None = None,
    survive: str | None = None,
) -> Image.Image:
    """Hides with `model`. Without one or `survive`, the container is made for a chat app."""
    named = None if model is None else readers_of(model)[-1]
    return _hidden(
        Hiding.checked(secret_from(secret), strength, key, survive, named), _prepared(cover)
    )


def _prepared(cover: Image.Image) -> PreparedCover:
    return PreparedCover(Destination(checked_image(cover, "cover"), is_saved_by_caller=True))


def _hidden(hiding: Hiding, cover: PreparedCover) -> Image.Image:
    """Returns the container, and gives its remarks as warnings."""
    try:
        hidden = hiding.into(cover)
    except Unverified as error:
        # A researcher may want to see what half-trained nets make.
        warnings.warn(str(error), stacklevel=3)
        return _with_profile(error.container)
    if hiding.survive is None and hidden.outlasts in MILDER_THAN_CHAT:
        warnings.warn(f"it has room only to outlast {hidden.outlasts}, not {CHAT}", stacklevel=3)
    for caveat in hidden.caveats():
        warnings.warn(caveat, stacklevel=3)
    return _with_profile(hidden.saved.container)


def _with_profile(container: Image.Image) -> Image.Image:
    # Pillow's JPEG and WebP writers look for the profile here, and not in `info`.
    container.encoderinfo = dict(container.info)
    return container


def reveal(container: Image.Image, key: str | None = None, model: ModelLike | None = None) -> Value:
    """Returns the first secret that `reveal_all` would. It raises if another is of its kind."""
    return _search(model, container, key).the_one()


def reveal_all(
    container: Image.Image,
    key: str | None = None,
    model: ModelLike | None = None,
    among: Iterable[str] | None = None,
) -> list[Revealed]:
    """Returns all that `model`, or else any shipped one, can read with this key.

    A mark of `among` gets a p-value, and is named even if it is too damaged to decode.
    """
    marks = tuple(listed(() if among is None else among, (str,), "among takes marks as str"))
    for mark in marks:
        with naming(f"among {mark!r}"):
            checked_mark(mark)
    return _search(model, container, key, marks).found


def _search(
    model: ModelLike | None, container: Image.Image, key: str | None, among: tuple[str, ...] = ()
) -> Search:
    return Search(readers_of(model), checked_image(container, "container"), key, among)


def readers_of(model: ModelLike | None, device: str = "auto") -> Readers:
    """Returns all shipped models, or else each version of this one, the newest last."""
    if model is None:
        return catalog.readers(device)
    loaded = model if isinstance(model, Model) else load(model, device=device)
    return [*loaded.older_versions, loaded.scheme]


def checked_model(model: object) -> Model:
    if not isinstance(model, Model):
        raise InputError(f"the model must come from stego.load, not be a {type(model).__name__}")
    return model
