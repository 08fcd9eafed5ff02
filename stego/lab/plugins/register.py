"""The decorators that a plug-in uses. Each gives back what it decorates, unchanged."""

import inspect
import re
import sys
from collections.abc import Callable, Collection
from typing import Any, Protocol, TypeVar

from stego.attacks.app_chains import APP_CHAINS
from stego.catalog import model_names
from stego.errors import InputError
from stego.formats.chosen_bits import MAX_PAYLOAD_BITS
from stego.lab.plugins.parts import (
    PluginAdversary,
    PluginAttack,
    PluginCallback,
    PluginDataset,
    PluginLoss,
    PluginMethod,
    PluginModel,
    PluginSampler,
)
from stego.lab.plugins.settings import PluginPart, settings_class
from stego.plugins import origin_of
from stego.registry import (
    ADVERSARIES,
    ATTACKS,
    CALLBACKS,
    DATASETS,
    DETECTORS,
    LOSSES,
    METHODS,
    METRICS,
    MODELS,
    SAMPLERS,
    Registry,
)

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])


class Decorator(Protocol):
    def __call__(self, function: FunctionT, /) -> FunctionT: ...


# What results hold beside a metric's figure.
_RESULT_KEYS = (
    *("psnr", "ssim", "bit_accuracy", "exact_texts", "found", "worst", "labels", "image", "images"),
    *("model", "cover", "secret", "label", "attack", "version", "set"),
    *("raw_bit_accuracy", "exact", "tpr", "intervals", "p_value"),
)


def register_model(name: str) -> Decorator:
    """For a function that returns Hnet and Rnet, which may share modules."""
    return _decorator(MODELS, name, lambda build: settings_class(PluginModel, name, build, ()))


def register_loss(name: str) -> Decorator:
    """For a function of an output and its target that returns one number, as a tensor.

    A loss with weights of its own is a module class, whose `forward` is such a function.
    """
    return _decorator(LOSSES, name, _function_or_class(PluginLoss, name, ("output", "target")))


def register_dataset(name: str) -> Decorator:
    """For a function or class that gives an object with `__len__` and `__getitem__`."""
    return _decorator(DATASETS, name, lambda make: settings_class(PluginDataset, name, make, ()))


def register_adversary(name: str) -> Decorator:
    """For a function or class that gives a module from pictures to scores, high for a container."""
    return _decorator(ADVERSARIES, name, lambda x: settings_class(PluginAdversary, name, x, ()))


def register_detector(name: str) -> Decorator:
    """For a function or class that gives a module from pictures to logits, high for a container."""
    return _decorator(DETECTORS, name, lambda build: build)


def register_callback(name: str) -> Decorator:
    """For a function of a record of metrics.jsonl, or a class whose instances are called so."""
    return _decorator(CALLBACKS, name, _function_or_class(PluginCallback, name, ("record",)))


def register_attack(name: str) -> Decorator:
    """For a function from a batch of images to another of the same shape."""

    def with_spec(attack: Callable[..., Any]) -> type[PluginAttack]:
        settings = settings_class(PluginAttack, name, attack, ("images",))
        settings.spec_fields = settings._parameters
        return settings

    return _decorator(ATTACKS, name, with_spec, APP_CHAINS)


def register_sampler(name: str) -> Decorator:
    """For a function or class that takes the secrets' size, and gives an object with `sample`."""
    given = ("size",)
    return _decorator(SAMPLERS, name, lambda make: settings_class(PluginSampler, name, make, given))


def register_metric(name: str) -> Decorator:
    """For a function of two PIL images, an output and its target, that returns a number."""
    return _decorator(METRICS, name, lambda metric: metric, _RESULT_KEYS)


def register_method(name: str, bits: int | None = None) -> Decorator:
    """For a class with `hide(cover, secret)` and `reveal(container)`, which needs no training.

    The secret is a picture, or else so many `bits`, of which `reveal` returns a score each.
    """
    if bits is not None and (type(bits) is not int or not 0 < bits <= MAX_PAYLOAD_BITS):
        raise InputError(f"a method's bits should be from 1 to {MAX_PAYLOAD_BITS:,}, not {bits!r}")

    def with_spec(method: Callable[..., Any]) -> type[PluginMethod]:
        settings = settings_class(PluginMethod, name, method, ())
        settings.spec_fields, settings.hidden_bits = settings._parameters, bits or 0
        return settings

    return _decorator(METHODS, name, with_spec, model_names())


def _function_or_class(
    base: type[PluginPart], name: str, given: tuple[str, ...]
) -> Callable[[Callable[..., Any]], object]:
    """A function takes `given` before its settings. A class is built from its settings alone."""
    return lambda part: settings_class(base, name, part, () if inspect.isclass(part) else given)


def _decorator(
    parts: Registry[Any],
    name: str,
    part_of: Callable[[Callable[..., Any]], object],
    taken: Collection[str] = (),
) -> Decorator:
    if not isinstance(name, str):
        raise InputError(f'give the {parts.noun} a name: @stego.register_{parts.noun}("mine")')
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", name):
        raise InputError(
            f"a {parts.noun}'s name has lower-case letters, digits, _ and -, and starts with a "
            f"letter; {name!r} does not"
        )
    if name in taken:
        raise InputError(f"the name {name!r} is stego's own; give the {parts.noun} another")

    def register(function: FunctionT) -> FunctionT:
        # A notebook's cell is run again and again.
        is_typed_in = function.__module__ == "__main__" and "__file__" not in vars(
            sys.modules["__main__"]
        )
        parts.register(name, part_of(function), origin_of(function), may_repeat=is_typed_in)
        return function

    return register
