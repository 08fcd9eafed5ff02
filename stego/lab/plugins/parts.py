"""Fits each kind of plug-in function to the interface of its part, and checks what it returns."""

import inspect
from functools import lru_cache
from typing import Any, ClassVar

import torch
from numpy.random import Generator
from torch import Tensor, nn

from stego.attacks.base import AttackedImage
from stego.formats.methods import Method, MethodSettings
from stego.lab.adversaries import AdversarySettings
from stego.lab.attacks.differentiable import TensorAttack
from stego.lab.callbacks import Callback, CallbackSettings
from stego.lab.data.samplers import SamplerSettings, SecretSampler
from stego.lab.data.settings import DatasetSettings
from stego.lab.losses import Loss, Measure
from stego.lab.nets.base import ModelSettings, Nets
from stego.lab.plugins.settings import PluginPart
from stego.lab.seeding import seeded
from stego.lab.tensors import described, to_images, to_tensor, with_gradient_of


class PluginModel(PluginPart, ModelSettings):
    _registry_name: ClassVar[str] = "MODELS"
    may_skip_parameters: ClassVar[bool] = True

    def build(self) -> Nets:
        match result := self._call():
            case (nn.Module() as hnet, nn.Module() as rnet):
                return Nets(hnet, rnet)
        raise self._wrong(f"should return two modules, Hnet and Rnet, not {described(result)}")


class PluginLoss(PluginPart, Loss):
    """A function of an output and its target, or a module class whose instances are one."""

    _registry_name: ClassVar[str] = "LOSSES"
    tasks: ClassVar[tuple[str, ...]] = ()
    # Its settings are Python's numbers, so in a ramp it would be compiled at every step.
    is_compilable: ClassVar[bool] = False

    def __call__(self, output: Tensor, target: Tensor) -> Tensor:
        if inspect.isclass(self._function):
            settings = self.model_dump_json(exclude={"weight"})
            loss = _built_loss(type(self), settings, output.device)(output, target)
        else:
            loss = self._call(output, target)
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            raise self._wrong(f"should return a tensor of one number, not {described(loss)}")
        if output.requires_grad and torch.is_grad_enabled() and not loss.requires_grad:
            raise self._wrong("has no gradient; compute it from `output`, in torch")
        return loss.reshape(()).float()


@lru_cache(maxsize=8)
def _built_loss(kind: type[PluginLoss], settings: str, device: torch.device) -> Measure:
    """Builds it once, alike in every process. A loss that learnt would learn to be small."""
    with seeded(0):
        loss: Measure = kind.model_validate_json(settings)._call()
    if isinstance(loss, nn.Module):
        loss.to(device).eval().requires_grad_(False)
    return loss


class PluginAttack(PluginPart, TensorAttack):
    """One function is both forms. Where it has no gradient, one is passed straight through."""

    _registry_name: ClassVar[str] = "ATTACKS"
    is_built_in: ClassVar[bool] = False

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        with torch.no_grad(), seeded(int(random.integers(2**62))):
            return picture.with_image(to_images(self._attacked(to_tensor(picture.image)))[0])

    def on_tensors(self, images: Tensor) -> Tensor:
        attacked = self._attacked(images.clone())
        return attacked if attacked.requires_grad else with_gradient_of(attacked, images)

    def _attacked(self, images: Tensor) -> Tensor:
        result = self._call(images)
        if described(result) != described(images) or not result.is_floating_point():
            wanted = f"should return floats in {described(images)}, as it was given"
            raise self._wrong(f"{wanted}, not {described(result, with_type=True)}")
        attacked: Tensor = result.to(images)
        return attacked


class PluginSampler(PluginPart, SamplerSettings):
    _registry_name: ClassVar[str] = "SAMPLERS"

    def build(self, shape: tuple[int, ...]) -> SecretSampler:
        sampler: SecretSampler = self._call(shape[-1])
        if not callable(getattr(sampler, "sample", None)):
            raise self._wrong(f"should return an object with sample(n), not {described(sampler)}")
        return sampler


class PluginDataset(PluginPart, DatasetSettings):
    _registry_name: ClassVar[str] = "DATASETS"

    def build(self) -> Any:
        with seeded(0):  # So that every process, and a resumed run, shuffles or splits it alike.
            return self._call()


class PluginAdversary(PluginPart, AdversarySettings):
    _registry_name: ClassVar[str] = "ADVERSARIES"

    def build(self) -> nn.Module:
        if not isinstance(adversary := self._call(), nn.Module):
            raise self._wrong(f"should return a module, not {described(adversary)}")
        return adversary


class PluginCallback(PluginPart, CallbackSettings):
    """A function of a record, or a class whose instances are one."""

    _registry_name: ClassVar[str] = "CALLBACKS"

    def build(self) -> Callback:
        callback: Callback = self._call() if inspect.isclass(self._function) else self._call
        return callback


class PluginMethod(PluginPart, MethodSettings):
    _registry_name: ClassVar[str] = "METHODS"

    def build(self) -> Method:
        method: Method = self._call()
        if not all(callable(getattr(method, name, None)) for name in ("hide", "reveal")):
            raise self._wrong("needs hide(cover, secret) and reveal(container)")
        return method
