"""Secret samplers: where each step's secrets come from."""

from typing import Any, Protocol

import torch
from torch import Tensor

from stego.data.stream import CropStream
from stego.errors import InputError


class SecretSampler(Protocol):
    def sample(self, n: int, /) -> tuple[Tensor, Any]:
        """`n` secrets, float (n, 3 or 1, size, size) in [0, 1] or (n, bits), and their labels."""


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
    """A researcher's own sampler, held to the protocol."""

    def __init__(self, sampler: SecretSampler, size: int, bits: int) -> None:
        if not callable(getattr(sampler, "sample", None)):
            raise InputError("the secret sampler needs a method sample(n) -> (secrets, labels)")
        self._sampler = sampler
        self._shapes = [(bits,)] if bits else [(channels, size, size) for channels in (3, 1)]

    def sample(self, n: int) -> tuple[Tensor, list[Any]]:
        result = self._sampler.sample(n)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise InputError("the secret sampler's sample(n) must return (secrets, labels)")
        secrets = torch.as_tensor(result[0])
        shapes = [(n, *shape) for shape in self._shapes]
        if secrets.shape not in shapes or not secrets.is_floating_point():
            raise InputError(
                f"the secret sampler gave {secrets.dtype} {tuple(secrets.shape)}; "
                f"{'data.image_size' if len(shapes) > 1 else 'rnet.bits'} asks for floats in "
                f"[0, 1] of shape {' or '.join(map(str, shapes))}"
            )
        labels = [0] * n if result[1] is None else result[1]
        labels = labels.tolist() if hasattr(labels, "tolist") else list(labels)
        if len(labels) != n:
            raise InputError(f"the secret sampler gave {len(labels)} labels for {n} secrets")
        return secrets.detach().float().expand(shapes[0]), labels
