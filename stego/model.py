"""The Python entry point: loading a model, and hiding and revealing with pictures in memory.

docs/python.md is the reference for the public names. A `Model` wraps a *scheme*, which is a
container format with the nets that serve it.
"""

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
from stego.revealing import Revealed, Schemes, Search
from stego.runtime.contract import Runtime
from stego.runtime.onnx_folder import WHOLE_NETS, is_onnx_folder
from stego.runtime.onnx_runtime import CPU_PROVIDERS, OnnxRuntime, providers_for
from stego.secrets import Value, secret_from
from stego.signal.code import Bits
from stego.system.bundled import BEST, LAST
from stego.system.files import check_writable_file
from stego.system.terminal import counted

if TYPE_CHECKING:
    from torch import nn

PathLike = str | os.PathLike[str]

# A value of one of these types is one secret, even though most of them can be iterated over.
_SECRET_TYPES = (str, bytes, bytearray, memoryview, Image.Image)


class Model:
    """A trained encoder (Hnet) and decoder (Rnet), which hide and reveal secrets.

    Get one from `stego.load`. Several threads may share it.
    """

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
        """The digest of the weights file, if the model has one."""
        self.older_versions: Schemes = ()
        """The schemes of a shipped family's earlier versions, which are only used to reveal."""
        self.secret_kind = secret_kind
        """The `secret.kind` of the model's training, if that had pictures of its own as secrets."""

    @property
    def hnet(self) -> Any:
        """The encoder as a torch module, or as an ONNX Runtime session for an ONNX folder.

        `hnet(covers, secrets)` returns the containers. Images are float RGB tensors in NCHW order,
        with values in [0, 1]. Bits are floats of 0 or 1, with the shape (N, bits).
        """
        return self._runtime.net("hnet")

    @property
    def rnet(self) -> Any:
        """The decoder as a torch module, or as an ONNX Runtime session for an ONNX folder.

        `rnet(images)` returns the secrets: images like those of `hnet`, or the logits of the bits.
        """
        return self._runtime.net("rnet")

    @property
    def mark_bytes(self) -> int:
        """The longest mark that the model hides, in bytes of UTF-8. It is 0 if it hides none."""
        return self.scheme.mark_bytes

    @cached_property
    def _runtime(self) -> Runtime:
        """The runtime whose nets are handed to the caller."""
        return self.scheme.runtime

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Writes the nets, with any change that you have made to their weights, as a weights file.

        Args:
            path: The file to write, usually with the suffix `.safetensors`.
            force: Whether to replace a file that exists.

        Raises:
            InputError: The file exists or cannot be written, or the model has no torch nets.
        """
        target = Path(path).expanduser()
        check_writable_file(target, replace=force)
        self._runtime.save(target, replace=force)

    def hide(
        self,
        cover: Image.Image,
        secret: Value,
        strength: Strength = DEFAULT_STRENGTH,
        key: str | None = None,
        *,
        survive: str | None = None,
    ) -> Image.Image:
        """Hides a secret in a cover, and checks that it can be read back.

        The check allows for Pillow's default save as a JPEG of quality 75, unless `survive` is
        milder than that. If nets that you trained yourself fail the check, and there is no
        `survive`, the container is returned with a warning. File nets always raise an error.

        Args:
            cover: The photo to hide in.
            secret: A `str`, bytes or a PIL image, according to what the model hides. Nets that hide
                several pictures take a list of them, and `reveal` then returns a list.
            strength: `subtle`, `normal`, `strong`, or the container's minimum PSNR in dB.
            key: A passphrase, which is then needed to reveal the secret.
            survive: The spec of an attack that the secret must survive, such as `jpeg:70`.

        Returns:
            The container. It is upright, and has the cover's size, transparency and colour profile.

        Raises:
            InputError: An argument is wrong or does not suit the model, or the secret is too large.
            StegoError: The secret could not be read back.
        """
        hiding = _hiding(secret, strength, key, survive, self.scheme)
        return _hide_and_warn(hiding, _prepare_cover(cover))

    def hide_many(
        self,
        covers: BatchT,
        secrets: Value | Iterable[Value],
        key: str | None = None,
        *,
        strength: Strength = DEFAULT_STRENGTH,
        survive: str | None = None,
    ) -> BatchT:
        """Hides in a batch of covers, as `hide` does. A cover that repeats is analysed only once.

        Args:
            covers: A list of PIL images, a uint8 NHWC array, or a float NCHW tensor in [0, 1].
            secrets: One secret for all covers, or a list with one secret for each.
            key: As for `hide`.
            strength: As for `hide`.
            survive: As for `hide`.

        Returns:
            The containers, in a batch of the same type as `covers`.

        Raises:
            InputError: As for `hide`, or `secrets` is a dict, a set, or a list of the wrong length.
            StegoError: A secret could not be read back. The message gives its cover's index.
        """
        if isinstance(secrets, Mapping | Set):
            raise InputError(
                f"a {type(secrets).__name__} does not say which secret goes into which cover; "
                "give a list, in the covers' order"
            )
        images = images_of(covers)
        values, is_one_for_all = _listed_secrets(secrets, self.scheme.picture_count)
        if not is_one_for_all and len(values) != len(images):
            counts = f"{counted(len(values), 'secret')} for {counted(len(images), 'cover')}"
            raise InputError(f"there are {counts}; give one for all, or one each")
        hidings = [_hiding(value, strength, key, survive, self.scheme) for value in values]

        containers = list(images)
        for indices_of_one_cover in alike(images):
            cover = None
            for index in indices_of_one_cover:
                hiding = hidings[0] if is_one_for_all else hidings[index]
                with naming(f"cover {index}"):
                    if cover is None:
                        cover = _prepare_cover(images[index])
                    containers[index] = _hide_and_warn(hiding, cover)
        return batch_like(covers, containers)

    def reveal(
        self, container: Image.Image, key: str | None = None, *, thorough: bool = False
    ) -> Value:
        """Reads the secret from a container.

        Args:
            container: The photo to read.
            key: The key that the secret was hidden with, if any.
            thorough: Whether to search on after a secret that accounts for the whole picture.

        Returns:
            The secret, with the type that was hidden. The bytes of a file may have a `.name`, which
            must not be trusted. If the photo also holds secrets of other kinds, a warning says so.

        Raises:
            NothingFound: The model found no secret. Its subclasses `Locked` and `Copied` mean that
                a secret needs another key, or that a mark was made for another photo. A model that
                cannot tell whether a secret is there returns noise instead.
            InputError: An argument is wrong.
            StegoError: The photo holds two secrets of the same kind.
        """
        return _search(self, container, key, thorough=thorough).single_secret()

    def hide_bits(
        self,
        cover: Image.Image,
        bits: ArrayLike,
        strength: Strength = DEFAULT_STRENGTH,
        key: str | None = None,
    ) -> Image.Image:
        """Hides a row of 0s and 1s.

        A model with an error-correcting code carries the row as an ordinary secret, and checks it
        as `hide` does. A model without one repeats a short row to fill its bits, takes no key, and
        does not read the row back.

        Args:
            cover: The photo to hide in.
            bits: A one-dimensional sequence of 0s and 1s.
            strength: As for `hide`.
            key: As for `hide`.

        Returns:
            The container.

        Raises:
            InputError: An argument is wrong, the row is too long, or the model only hides pictures.
            StegoError: A model with a code could not read the row back.
        """
        scheme = self.scheme
        check_carries_bits(scheme)
        if not is_uncoded(scheme):
            secret = secret_of_bits(scheme, checked_bits(bits), key)
            hiding = Hiding.checked(secret, strength, key, survive=None, named=scheme)
            return _hide_and_warn(hiding, _prepare_cover(cover))
        check_uncoded(scheme, strength, key)
        channel = Channel(checked_image(cover, "cover"))
        raw_bits = repeated(checked_bits(bits), scheme.modem.bits)
        candidates = scheme.modem.modulate(channel.cover, raw_bits, strength)
        container = next(iter(candidates))
        # This channel encodes no file. It only restores the cover's transparency and profile.
        return _with_profile(channel.saved(container).container)

    def reveal_bits(
        self, container: Image.Image, key: str | None = None, *, count: int | None = None
    ) -> Bits:
        """Reads the row of 0s and 1s that `hide_bits` has hidden.

        Args:
            container: The photo to read.
            key: The key that the row was hidden with, if any.
            count: The row's length. A model without an error-correcting code needs it to combine
                the copies of a short row. A model with a code returns the first `count` bits.

        Returns:
            A uint8 array. Without `count`, a model with a code returns exactly the row that was
            hidden, and a model without one returns all of its bits.

        Raises:
            NothingFound: A model with a code found no row of bits.
            InputError: An argument is wrong, or the model only hides pictures.
            StegoError: The photo holds several different rows.
        """
        scheme = self.scheme
        check_carries_bits(scheme)
        if not is_uncoded(scheme):
            found = _search(self, container, key).at_least_one()
            bits = the_bits_in([revealed.typed for revealed in found])
            return bits[: checked_count(count, len(bits))]
        check_uncoded(scheme, DEFAULT_STRENGTH, key)
        photo = ReceivedPhoto(checked_image(container, "container"))
        logits = next(scheme.modem.demodulate(photo))
        return voted(logits, checked_count(count, len(logits)))


class _ShippedModel(Model):
    """A model that comes with stego. It hides with the last of `versions`, and reveals with all."""

    def __init__(self, versions: Sequence[catalog.Card], device: str) -> None:
        *older, newest = [catalog.scheme_of(card, device) for card in versions]
        self._card = versions[-1]
        self._device = device
        super().__init__(newest, self._card.sha256)
        self.older_versions = older

    @cached_property
    def _runtime(self) -> Runtime:
        """Loads torch modules for this model alone, when the caller first asks for a net.

        The caller may change the modules, so they cannot be those that the catalogue shares. From
        then on, the model also hides and reveals with them.
        """
        self.scheme = catalog.on_torch(self._card, self._device)
        return self.scheme.runtime


ModelLike = PathLike | Model
"""A loaded model, or a name or path that `load` takes."""


def load(
    model: PathLike,
    *,
    device: str = "auto",
    hnet: "nn.Module | None" = None,
    rnet: "nn.Module | None" = None,
) -> Model:
    """Loads a model.

    Args:
        model: A shipped model's name, a run folder, a weights file or checkpoint, an ONNX folder,
            or a method's name. A name takes precedence over a path, so write `./picture` for the
            path.
        device: Where the nets run. A shipped model runs on the CPU, without torch, unless this
            names another device.
        hnet: A new instance of your own encoder, which receives the stored weights.
        rnet: The same for your own decoder.

    Returns:
        The model.

    Raises:
        InputError: The model does not exist or cannot be read, or an argument is wrong.
    """
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"the model must be a name or a path, not a {type(model).__name__}")
    has_own_nets = hnet is not None or rnet is not None
    shipped_versions = catalog.versions_of(model)
    if shipped_versions and not has_own_nets:
        return _ShippedModel(shipped_versions, device)
    if is_method(model):
        if has_own_nets:
            raise InputError(f"{model} is a method, so it takes no hnet or rnet")

        from stego.formats.methods import method_scheme

        return Model(method_scheme(str(model)))

    if shipped_versions:
        path = shipped_versions[-1].weights_file
        name = shipped_versions[-1].name
    else:
        path = Path(model).expanduser()
        name = str(path)
    # A folder that holds both ONNX graphs and a run's weights is opened as a run.
    if is_onnx_folder(path) and not any(os.path.isfile(path / file) for file in (BEST, LAST)):
        if has_own_nets:
            raise InputError(f"{path} is an ONNX folder, so it takes no hnet or rnet")
        return load_onnx(path, providers=providers_for(device))
    weights = find_weights(path)

    from stego.lab.runtime.torch_runtime import scheme_of
    from stego.lab.runtime.weights import load_nets

    nets, sha256, description = load_nets(weights, device, hnet, rnet)
    return Model(scheme_of(nets, name, description), sha256, description.secret)


def is_method(model: PathLike) -> bool:
    """Whether `model` names a method, with or without parameters, such as `lsb` or `lsb:2`.

    As with a shipped model, the name takes precedence over a path, and a `Path` is never a name.
    """
    return isinstance(model, str) and model.partition(":")[0] in METHODS


def find_weights(model: Path) -> Path:
    """Returns the weights file that a path means: the file itself, or a run's best or last weights.

    If there is none, an `InputError` lists what may be given as a model.
    """
    try:
        if model.is_file():
            return model
        for name in (BEST, LAST):
            if (model / name).is_file():
                return model / name
    except OSError as error:
        raise InputError(f"cannot read {model}: {error.strerror}") from None
    choices = ["a run folder", "a .safetensors file", *catalog.model_names(), *METHODS]
    problem = f"holds no {BEST} or {LAST}" if model.is_dir() else "does not exist"
    message = f"model {model} {problem}; give one of: {', '.join(choices)}"
    looks_like_name = len(model.parts) == 1 and not model.suffix and not model.is_dir()
    if looks_like_name:
        message += "; for a method of your own, add --plugin"
    raise InputError(message)


def load_onnx(folder: PathLike, *, providers: Sequence[Any] = CPU_PROVIDERS) -> Model:
    """Loads an ONNX folder as `load` does, but with a choice of ONNX Runtime's providers.

    Args:
        folder: A folder that `export_onnx` or `stego export onnx` has written.
        providers: ONNX Runtime's execution providers. The default is the CPU.

    Returns:
        A model whose `hnet` and `rnet` are ONNX Runtime sessions.

    Raises:
        InputError: A file of the folder is missing or damaged.
    """
    path = Path(folder).expanduser()
    runtime = OnnxRuntime(path, providers)
    # Both nets are opened now, so that a damaged file is refused at once.
    for name in WHOLE_NETS:
        runtime.net(name)
    with naming(path):
        return Model(scheme_for(runtime, str(path)), runtime.description.model_sha256)


def export_onnx(model: Model, folder: PathLike, *, force: bool = False) -> None:
    """Writes a model as an ONNX folder. Either all of its files are written, or none.

    The folder gets `hnet.onnx`, `rnet.onnx`, and a graph for each further stage of the nets.

    Args:
        model: A model from `load`.
        folder: The folder to write into.
        force: Whether to replace files that exist.

    Raises:
        InputError: The model is an ONNX folder already, or a file exists and `force` is not set.
    """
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
    """Loads a model and hides a secret, in one call. `Model.hide` describes the checks.

    Args:
        cover: The photo to hide in.
        secret: A `str`, bytes or a PIL image.
        strength: `subtle`, `normal`, `strong`, or the container's minimum PSNR in dB.
        key: A passphrase, which is then needed to reveal the secret.
        model: A loaded model, or anything that `load` takes. The default is the least visible
            shipped model that the secret fits into.
        survive: The spec of an attack that the secret must survive. If there is no `model` either,
            the secret must survive chat apps.

    Returns:
        The container.

    Raises:
        InputError: An argument is wrong, or the secret does not fit this cover.
        StegoError: With a `model` or `survive`, the secret could not be read back.
    """
    newest_version = None if model is None else schemes_of(model)[-1]
    hiding = _hiding(secret, strength, key, survive, newest_version)
    return _hide_and_warn(hiding, _prepare_cover(cover))


def _listed_secrets(secrets: Value | Iterable[Value], picture_count: int) -> tuple[list[Any], bool]:
    """Returns the secrets of a batch, and whether there is one for all of its covers."""
    if picture_count == 1 or isinstance(secrets, _SECRET_TYPES):
        values = listed(secrets, _SECRET_TYPES, "secrets are given as bytes, str or PIL images")
        return values, isinstance(secrets, _SECRET_TYPES)
    values = list(secrets)
    if all(isinstance(each, Image.Image) for each in values):
        return [values], True
    return values, False


def _hiding(
    value: Value, strength: Strength, key: str | None, survive: str | None, named: Scheme | None
) -> Hiding:
    secret = named.from_python(value, key) if named else secret_from(value)
    return Hiding.checked(secret, strength, key, survive, named)


def _prepare_cover(cover: Image.Image) -> PreparedCover:
    return PreparedCover(Destination(checked_image(cover, "cover"), is_saved_by_caller=True))


def _hide_and_warn(hiding: Hiding, cover: PreparedCover) -> Image.Image:
    """Returns the container, and issues its remarks as warnings.

    Public functions call this directly, so that `stacklevel=3` points to the user's own line.
    """
    try:
        hidden = hiding.into(cover)
    except Unverified as error:
        # A researcher may want to see what half-trained nets make.
        warnings.warn(str(error), stacklevel=3)
        return _with_profile(error.container)
    # A file model that is named falls back to a milder attack if the secret does not fit otherwise.
    if hiding.survive is None and hidden.outlasts in MILDER_THAN_CHAT:
        warnings.warn(f"it has room only to outlast {hidden.outlasts}, not {CHAT}", stacklevel=3)
    for caveat in hidden.caveats():
        warnings.warn(caveat, stacklevel=3)
    return _with_profile(hidden.saved.container)


def _with_profile(container: Image.Image) -> Image.Image:
    """Makes the caller's plain `container.save(...)` write the colour profile."""
    # Pillow's JPEG and WebP writers look for the profile here, and not in `info`.
    container.encoderinfo = dict(container.info)
    return container


def reveal(
    container: Image.Image,
    key: str | None = None,
    model: ModelLike | None = None,
    *,
    thorough: bool = False,
) -> Value:
    """Loads a model and reads the secret from a container, in one call.

    Args:
        container: The photo to read.
        key: The key that the secret was hidden with, if any.
        model: A loaded model, or anything that `load` takes. The default is every shipped model.
        thorough: Whether to search on after a secret that accounts for the whole picture.

    Returns:
        The first secret that `reveal_all` would give, with the type that was hidden. If the photo
        also holds secrets of other kinds, a warning says so.

    Raises:
        NothingFound: No secret was found. `Model.reveal` describes the subclasses.
        InputError: An argument is wrong.
        StegoError: The photo holds two secrets of the same kind.
    """
    return _search(model, container, key, thorough=thorough).single_secret()


def reveal_all(
    container: Image.Image,
    key: str | None = None,
    model: ModelLike | None = None,
    among: Iterable[str] | None = None,
    *,
    thorough: bool = False,
) -> list[Revealed]:
    """Reads every secret that a photo holds.

    Args:
        container: The photo to read.
        key: The key that the secrets were hidden with, if any.
        model: A loaded model, or anything that `load` takes. The default is every shipped model.
        among: Known marks to look for. Such a mark gets a p-value, and is named even if it is too
            damaged to decode.
        thorough: Whether to search on after a secret that accounts for the whole picture. Without
            it, other secrets are then looked for only where that one lies.

    Returns:
        A list, which may be empty. Each entry has the attributes `secret`, `kind` and `model`, and
        for a mark `box`, `is_partial`, `origin`, `changed` and `p_value`. A mark that was copied
        from another photo is left out.

    Raises:
        InputError: An argument is wrong, or the model cannot look for known marks.
    """
    return _search(model, container, key, checked_marks(among), thorough).found


def checked_marks(among: Iterable[str] | None) -> tuple[str, ...]:
    """Returns a caller's known marks, and refuses any that is no mark."""
    marks = () if among is None else tuple(listed(among, (str,), "among takes marks as str"))
    for mark in marks:
        with naming(f"among {mark!r}"):
            checked_mark(mark)
    return marks


def _search(
    model: ModelLike | None,
    container: Image.Image,
    key: str | None,
    among: tuple[str, ...] = (),
    thorough: bool = False,
) -> Search:
    return Search(schemes_of(model), checked_image(container, "container"), key, among, thorough)


def schemes_of(model: ModelLike | None, device: str = "auto") -> Schemes:
    """Returns the schemes to reveal with: each version of `model`, the newest last.

    Without a model, they are the schemes of all shipped models. `device` applies only to a model
    that is not loaded yet.
    """
    if model is None:
        return catalog.readers(device)
    loaded = model if isinstance(model, Model) else load(model, device=device)
    return [*loaded.older_versions, loaded.scheme]


def checked_model(model: object) -> Model:
    """Returns a caller's argument if it is a loaded model, and refuses anything else."""
    if not isinstance(model, Model):
        raise InputError(f"the model must come from stego.load, not be a {type(model).__name__}")
    return model
