"""The base class and the value types that each part's settings are made of."""

import contextlib
import os
from collections.abc import Mapping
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

from stego.config.reader import Scalar


class Section(BaseModel):
    """A group of settings: frozen, and refusing keys that it does not know."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_means_defaults(cls, value: Any) -> Any:
        return {} if value is None else value


def default_kind(kind: str) -> BeforeValidator:
    """Lets a section that is a union on `kind` leave its kind out, or be only its kind."""

    def fill(value: Any) -> Any:
        if isinstance(value, str):
            return {"kind": value}
        if value is None or isinstance(value, Mapping):
            return {"kind": kind, **(value or {})}
        return value

    return BeforeValidator(fill)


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


def _input_paths(value: Any) -> list[Path]:
    items = value if isinstance(value, list | tuple) else [value]
    if not items or not all(map(_is_path, items)):
        raise ValueError("should be a path or a list of paths")
    return [_input_path(item) for item in items]


def word_or_number(word: str, low: float, high: float, number: str = "whole number") -> Any:
    """Checks a setting that is `word` or a number, with one message for all that it may be."""

    def check(value: Any, handler: Any) -> Any:
        with contextlib.suppress(ValueError):
            checked = handler(value)
            if checked == word or low <= checked <= high:
                return checked
        raise ValueError(f"should be {word} or a {number} from {low:,} to {high:,}")

    return WrapValidator(check)


def _dump_paths(paths: tuple[Path, ...]) -> str | list[str]:
    return str(paths[0]) if len(paths) == 1 else [str(path) for path in paths]


Whole = Annotated[int, BeforeValidator(_whole_number)]
Count = Annotated[Whole, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
InputPath = Annotated[Path, BeforeValidator(_input_path)]
InputPaths = Annotated[
    tuple[Path, ...], BeforeValidator(_input_paths), PlainSerializer(_dump_paths)
]
