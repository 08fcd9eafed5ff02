"""Every key that a settings class has, for error messages and for the docs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_args

from pydantic import BaseModel
from pydantic.fields import FieldInfo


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
        for inner in sections_in(field.annotation):
            yield from list_keys(inner, f"{prefix}{name}.")


def sections_in(annotation: Any) -> list[type[BaseModel]]:
    """The settings classes inside a type, however deep in unions and lists."""
    if arguments := get_args(annotation):
        return [section for argument in arguments for section in sections_in(argument)]
    is_section = isinstance(annotation, type) and issubclass(annotation, BaseModel)
    return [annotation] if is_section else []
