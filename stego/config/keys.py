"""Every key that a settings class has, for error messages and for the docs."""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from stego.config.fields import ByKind


@dataclass(frozen=True)
class Key:
    name: str
    """Dotted, and without list positions."""
    kind: str | None
    """The `kind` that its section must have, if the section has several."""
    field: FieldInfo


def list_keys(section: type[BaseModel], prefix: str = "") -> Iterator[Key]:
    kind_field = section.model_fields.get("kind")
    for name, field in sorted(section.model_fields.items(), key=lambda item: item[0] != "kind"):
        yield Key(prefix + name, kind_field.default if kind_field else None, field)
        for inner in sections_in(field):
            yield from list_keys(inner, f"{prefix}{name}.")


def sections_in(field: FieldInfo) -> list[type[BaseModel]]:
    """Returns the settings classes that a field can hold, however deep in unions and lists."""
    return _sections_among([field.annotation, *field.metadata])


def _sections_among(types: Sequence[Any]) -> list[type[BaseModel]]:
    if choice := next((each for each in types if isinstance(each, ByKind)), None):
        return [choice.classes[kind] for kind in choice.kinds]
    own = [each for each in types if inspect.isclass(each) and issubclass(each, BaseModel)]
    return own + [
        inner for each in types if get_args(each) for inner in _sections_among(get_args(each))
    ]
