"""The base class and the value types that each part's settings are made of."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, model_validator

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


def _input_paths(value: Any) -> list[Path]:
    items = value if isinstance(value, list | tuple) else [value]
    if not items or not all(isinstance(item, str | Path) and str(item) for item in items):
        raise ValueError("should be a path or a list of paths")
    return [
        (item.folder if isinstance(item, Scalar) else Path())
        .joinpath(os.path.expanduser(item))
        .resolve()
        for item in items
    ]


def _dump_paths(paths: tuple[Path, ...]) -> str | list[str]:
    return str(paths[0]) if len(paths) == 1 else [str(path) for path in paths]


Whole = Annotated[int, BeforeValidator(_whole_number)]
Count = Annotated[Whole, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
InputPaths = Annotated[
    tuple[Path, ...], BeforeValidator(_input_paths), PlainSerializer(_dump_paths)
]
