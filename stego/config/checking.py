"""Checking settings against their class, with one plain message for what is wrong."""

import difflib
import reprlib
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from stego.config.keys import Key, list_keys
from stego.errors import InputError, PluginNeeded
from stego.system.terminal import quoted

SectionT = TypeVar("SectionT", bound=BaseModel)

_LONGEST_NAME = 255
_WORDING = {
    **dict.fromkeys(
        ["int_parsing", "int_type", "int_from_float", "int_parsing_size"],
        "should be a whole number",
    ),
    **dict.fromkeys(["float_parsing", "float_type"], "should be a number"),
    **dict.fromkeys(["bool_parsing", "bool_type"], "should be true or false"),
    **dict.fromkeys(["model_type", "model_attributes_type"], "should hold `key: value` settings"),
    "tuple_type": "should be a list",
    "path_type": "should be a path",
    "too_short": "needs more entries",
    "too_long": "has too many entries",
}


def check_settings(section: type[SectionT], values: Mapping[str, Any], source: str) -> SectionT:
    try:
        return section.model_validate(values)
    except ValidationError as failure:
        # A misspelt key also makes the right one go missing: name the cause.
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
        kind = PluginNeeded if error.get("ctx", {}).get("plugin") else InputError
        raise kind(f"{source}: {_explain(error, section)}") from None


def _explain(error: ErrorDetails, section: type[BaseModel]) -> str:
    parts = error["loc"]
    name = ".".join(str(part) for part in parts if part != "")
    context = error.get("ctx", {})
    match error["type"]:
        case "extra_forbidden":
            plain = ".".join(part for part in parts if isinstance(part, str))
            return f"{name} {_advice_on_unknown(plain, list(list_keys(section)))}"
        case "missing":
            return f"{name} is missing; add it to the file, or pass --set {name}=..."
        case "unknown_kind":
            return f"{name}.kind {_advice_on_kind(**context)}"
        case "value_error":
            problem = str(context["error"])
        case other:
            problem = _WORDING.get(other, error["msg"].removeprefix("Input "))
    given = error["input"]
    if error["type"] == "value_error" and isinstance(given, Mapping):
        return f"{name}: {problem}" if name else problem
    return f"{name} {problem}, not {_show(given)}"


def _advice_on_kind(kind: object, kinds: list[str], plugin: object) -> str:
    if isinstance(plugin, str):
        return (
            f"{_show(kind)} is from a plug-in that is not loaded; "
            f"if you trust its code, add --plugin {quoted(plugin[:_LONGEST_NAME])}"
        )
    if not kinds:
        return f"should name a part of a plug-in, not {_show(kind)}; add --plugin"
    nearest = difflib.get_close_matches(str(kind), kinds, 1)
    remedy = f"did you mean {nearest[0]}?" if nearest else "for a kind of your own, add --plugin"
    return f"should be one of {', '.join(map(repr, kinds))}, not {_show(kind)}; {remedy}"


def _show(value: Any) -> str:
    if value is None:
        return "null"
    return reprlib.repr(str(value) if isinstance(value, str) else value)


def _advice_on_unknown(name: str, keys: list[Key]) -> str:
    section, _, leaf = name.rpartition(".")
    keys = [key for key in keys if not key.name.endswith(".plugin")]
    if kinds := [str(key.kind) for key in keys if key.name == name]:
        return f"applies only when {section}.kind is {' or '.join(kinds)}"
    places = {key.name: key.name.rpartition(".") for key in keys}
    siblings = {other: full for full, (parent, _, other) in places.items() if parent == section}
    # Of keys with the same last part, the first is the main one.
    everywhere = {other: full for full, (_, _, other) in reversed(places.items())} | siblings
    for candidates, cutoff in ((siblings, 0.75), (everywhere, 0.75), (siblings, 0.5)):
        if nearest := difflib.get_close_matches(leaf.lower(), candidates, 1, cutoff):
            return f"is not a setting; did you mean {candidates[nearest[0]]}?"
    return f"is not a setting; {section or 'the top level'} has {', '.join(siblings)}"
