"""From a plug-in's keyword parameters to a settings class, which is checked like any other."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeVar, cast

from pydantic import (
    Field,
    PydanticUndefinedAnnotation,
    PydanticUserError,
    create_model,
    model_validator,
)

from stego import registry
from stego.config.fields import InputPath, Int, Part
from stego.errors import InputError
from stego.plugins import origin_of

# As in the built-in settings: 1e4 is a whole number, and a path is relative to its YAML file.
_OUR_TYPES: dict[object, object] = {int: Int, "int": Int, Path: InputPath, "Path": InputPath}


class PluginPart(Part):
    _registry_name: ClassVar[str]
    _function: ClassVar[Any]
    _parameters: ClassVar[tuple[str, ...]]

    plugin: str = ""
    """Stored so that a refusal can name the flag to add. It is never imported."""

    @model_validator(mode="before")
    @classmethod
    def _names_the_loaded_plugin(cls, values: Any) -> Any:
        if isinstance(values, Mapping):
            return {key: value for key, value in values.items() if key != "plugin"}
        return values

    def own_settings(self) -> tuple[str, ...]:
        """Returns the names of the plug-in's keyword parameters."""
        return self._parameters

    def _call(self, *given: object) -> Any:
        """Calls the plug-in with what stego gives it, and then its settings."""
        return self._function(*given, **{name: getattr(self, name) for name in self._parameters})

    def _wrong(self, problem: str) -> InputError:
        noun = getattr(registry, self._registry_name).noun
        return InputError(f"the {noun} {self.kind!r} of {self.plugin} {problem}")

    def __reduce__(self) -> tuple[Any, ...]:
        # The class has no name to be imported by, and torchrun's processes send settings around.
        return _rebuilt, (self._registry_name, self.model_dump())


PluginT = TypeVar("PluginT", bound=PluginPart)


def settings_class(
    base: type[PluginT], kind: str, function: Callable[..., Any], given: tuple[str, ...]
) -> type[PluginT]:
    """`given` names the first parameters, which stego fills in. The rest are settings."""
    name = f"the {getattr(registry, base._registry_name).noun} {kind!r}"
    parameters = [
        each
        for each in inspect.signature(function).parameters.values()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    if len(parameters) < len(given):
        raise InputError(f"{name} should take {' and '.join(given)} first")
    fields = {each.name: _field(name, base, each) for each in parameters[len(given) :]}
    try:
        made = create_model(
            f"Plugin_{kind}",
            __base__=base,
            __module__=function.__module__,
            kind=(cast(Any, Literal)[kind], kind),
            plugin=(str, origin_of(function)),
            **fields,
        )
        made.model_rebuild()
    except (PydanticUserError, PydanticUndefinedAnnotation) as error:
        cause = str(error).partition(". ")[0].partition("\n")[0]
        raise InputError(f"{name} has a setting that YAML cannot hold ({cause})") from None
    made._function, made._parameters = staticmethod(function), tuple(fields)
    return made


def _field(name: str, base: type[PluginPart], parameter: inspect.Parameter) -> Any:
    key, annotation, default = parameter.name, parameter.annotation, parameter.default
    if key in base.model_fields or hasattr(base, key) or key.startswith("_"):
        raise InputError(f"{name} cannot have a setting called {key}; rename it")
    if annotation is parameter.empty:
        if not isinstance(default, int | float | str):
            raise InputError(f"{name} needs a type for its setting, as in `{key}: int`")
        annotation = type(default)
    if isinstance(annotation, type | str):
        annotation = _OUR_TYPES.get(annotation, annotation)
    return annotation, ... if default is parameter.empty else Field(default, validate_default=True)


def _rebuilt(registry_name: str, values: dict[str, Any]) -> Any:
    return getattr(registry, registry_name)[values["kind"]].model_validate(values)
