"""The base class and the value types that each part's settings are made of."""

import contextlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    WrapValidator,
    model_validator,
)
from pydantic_core import PydanticCustomError, core_schema

from stego.config.reader import Scalar


class Section(BaseModel):
    """A group of settings: frozen, and refusing keys that it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_defaults(cls, value: Any) -> Any:
        return {} if value is None else value


class Part(Section):
    """The settings of a part that is one of several kinds."""

    kind: str


@dataclass(frozen=True, eq=False)
class ByKind:
    """Marks a setting whose `kind` picks its class. It may leave its kind out, or be only that."""

    classes: Mapping[str, type[Part]]
    default: str
    excluded: str | None = None

    @property
    def kinds(self) -> list[str]:
        return [kind for kind in self.classes if kind != self.excluded]

    def __get_pydantic_core_schema__(self, *_: object) -> core_schema.CoreSchema:
        return core_schema.no_info_before_validator_function(self.checked, core_schema.any_schema())

    def checked(self, value: Any) -> Part:
        if isinstance(value, str):
            value = {"kind": value}
        fields = vars(value) if isinstance(value, Part) else value
        kind = fields.get("kind", self.default) if isinstance(fields, Mapping) else self.default
        plugin = fields.get("plugin") if isinstance(fields, Mapping) else None
        # A plug-in's part may have a built-in one's name, which must not stand in for it.
        if kind not in self.kinds or (plugin and "plugin" not in self.classes[kind].model_fields):
            context = {"kind": kind, "kinds": self.kinds, "plugin": plugin}
            raise PydanticCustomError("unknown_kind", "there is no such kind", context)
        return self.classes[kind].model_validate(value)


def by_kind(*classes: type[Part]) -> ByKind:
    """Marks a choice between `classes`, of which the first is the default."""
    kinds = {each.model_fields["kind"].default: each for each in classes}
    return ByKind(kinds, next(iter(kinds)))


def _whole_number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a whole number")
    if isinstance(value, str) and "e" in value.lower():
        with contextlib.suppress(ValueError):
            return float(value)  # 1e4 steps
    return value


def _is_path(value: Any) -> bool:
    return isinstance(value, str | Path) and bool(str(value))


def _input_path(value: Any) -> Path:
    if not _is_path(value):
        raise ValueError("should be a path")
    folder = value.folder if isinstance(value, Scalar) else Path()
    return folder.joinpath(os.path.expanduser(value)).resolve()


def input_paths(value: Any) -> tuple[Path, ...]:
    items = value if isinstance(value, list | tuple) else [value]
    if not items or not all(map(_is_path, items)):
        raise ValueError("should be a path or a list of paths")
    return tuple(_input_path(item) for item in items)


def word_or_number(word: str, low: float, high: float, number: str = "whole number") -> Any:
    """Checks a setting that is `word` or a number, with one message for all that it may be."""

    def check(value: Any, handler: Any) -> Any:
        with contextlib.suppress(ValueError):
            checked = handler(value)
            if checked == word or low <= checked <= high:
                return checked
        raise ValueError(f"should be {word} or a {number} from {low:,} to {high:,}")

    return WrapValidator(check)


def dump_paths(paths: tuple[Path, ...]) -> str | list[str]:
    return str(paths[0]) if len(paths) == 1 else [str(path) for path in paths]


Int = Annotated[int, BeforeValidator(_whole_number)]
Count = Annotated[Int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
InputPath = Annotated[Path, BeforeValidator(_input_path)]
InputPaths = Annotated[tuple[Path, ...], BeforeValidator(input_paths), PlainSerializer(dump_paths)]
