"""Secret samplers: where each step's secrets come from."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Protocol

import torch
from torch import Tensor

from stego.config.fields import ByKind, InputPaths, Part
from stego.errors import InputError
from stego.lab.data.stream import CropStream
from stego.registry import SAMPLERS


class SecretSampler(Protocol):
    def sample(self, n: int, /) -> tuple[Tensor, Any]:
        """Returns `n` secrets, float (n, 3 or 1, size, size) or (n, bits), and their labels."""


class SamplerSettings(Part):
    tasks: ClassVar[tuple[str, ...]] = ()
    """The tasks whose secrets it gives. With none, it suits any."""
    has_own_pictures: ClassVar[bool] = True
    """Whether its secrets are pictures of another kind than the covers."""

    def build(self, shape: tuple[int, ...]) -> SecretSampler | None:
        """Returns a sampler of secrets of `shape`, or None if they are crops of photos."""
        return None


AnySampler = Annotated[SamplerSettings, ByKind(SAMPLERS, "batch")]


class BatchSecrets(SamplerSettings):
    tasks, has_own_pictures = ("pictures",), False

    kind: Literal["batch"] = "batch"
    """Each cover hides the next cover of its batch."""


class FolderSecrets(SamplerSettings):
    tasks = ("pictures",)

    kind: Literal["folder"] = "folder"
    """Secrets come from pictures of their own, cropped as the covers are."""
    path: InputPaths
    """The secrets, given as `data.train` is. Subfolders are their labels."""
    val: InputPaths | None = None
    """Secrets to validate on. With null, a tenth of `secret.path` is held out."""
    flip: bool = True
    """Mirror half of the secrets. Turn it off for writing and digits."""


class BitSecrets(SamplerSettings):
    tasks, has_own_pictures = ("bits", "marks", "files"), False

    kind: Literal["bits"] = "bits"
    """Random bits, as many as `model.bits`."""

    def build(self, shape: tuple[int, ...]) -> SecretSampler:
        return BitSampler(*shape)


class CustomSecrets(SamplerSettings):
    kind: Literal["custom"] = "custom"
    """Your own sampler. `stego.fit` sets this when it is given one."""

    def build(self, shape: tuple[int, ...]) -> SecretSampler:
        raise InputError("secret.kind is custom: pass your sampler to stego.fit in Python")


class BatchSampler:
    """The covers that were just drawn, each paired with its neighbour."""

    def __init__(self, covers: CropStream) -> None:
        self._covers = covers

    def sample(self, n: int) -> tuple[Tensor, Tensor]:
        images, labels = self._covers.latest
        return images.roll(-1, 0)[:n], labels.roll(-1)[:n]


class FolderSampler:
    """Crops from the secrets' own pictures. A label is its class folder's index."""

    def __init__(self, secrets: CropStream) -> None:
        self._secrets = secrets

    def sample(self, n: int) -> tuple[Tensor, Tensor]:
        images, labels = self._secrets.next()
        return images[:n], labels[:n]


class BitSampler:
    """From torch's generator, which each step seeds."""

    def __init__(self, bits: int) -> None:
        self._bits = bits

    def sample(self, n: int) -> tuple[Tensor, None]:
        return torch.randint(2, (n, self._bits)).float(), None


class CheckedSampler:
    """Holds a sampler to the protocol."""

    def __init__(
        self, sampler: SecretSampler, shapes: Sequence[tuple[int, ...]], source: str
    ) -> None:
        """Secrets may have any of `shapes`, which `source` sets. Grey pictures become RGB."""
        if not callable(getattr(sampler, "sample", None)):
            raise InputError("the secret sampler needs a method sample(n) -> (secrets, labels)")
        self._sampler = sampler
        self._shapes, self._source = shapes, source

    def sample(self, n: int) -> tuple[Tensor, list[Any]]:
        result = self._sampler.sample(n)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise InputError("the secret sampler's sample(n) must return (secrets, labels)")
        secrets = torch.as_tensor(result[0])
        shapes = [(n, *shape) for shape in self._shapes]
        if secrets.shape not in shapes or not secrets.is_floating_point():
            raise InputError(
                f"the secret sampler gave {secrets.dtype} {tuple(secrets.shape)}; "
                f"{self._source} asks for floats in "
                f"[0, 1] of shape {' or '.join(map(str, shapes))}"
            )
        labels = [""] * n if result[1] is None else result[1]
        labels = labels.tolist() if hasattr(labels, "tolist") else list(labels)
        if len(labels) != n:
            raise InputError(f"the secret sampler gave {len(labels)} labels for {n} secrets")
        if secrets.ndim == 4 and secrets.shape[1] == 1:
            secrets = secrets.expand(-1, 3, -1, -1)
        return secrets.detach().float(), labels
