"""`--set KEY=VALUE`: changes laid over a settings file."""

import copy
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from stego.config.reader import MAX_DEPTH, parse_yaml
from stego.errors import InputError


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """Returns dotted keys and their values. Of two values for one key, the later wins."""
    overrides = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not key or not equals:
            raise InputError(f"--set {assignment}: write KEY=VALUE, as in train.lr=1e-3")
        # Anything else is taken as typed, so that a path may hold `#` or `: `.
        is_yaml = text.startswith(("[", "{", '"', "'")) or text.lower() in ("", "null", "~")
        overrides[key] = parse_yaml(text, f"--set {key}", Path()) if is_yaml else text
    return overrides


def as_overrides(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Returns nested settings by their dotted keys, as `--set` would give them."""
    overrides: dict[str, Any] = {}
    for name, value in values.items():
        key = f"{prefix}{name}"
        # The named sets of `data.val` are one value, and replace the others.
        if isinstance(value, Mapping) and value and key != "data.val":
            overrides |= as_overrides(value, f"{key}.")
        else:
            overrides[key] = value
    return overrides


def apply_overrides(settings: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    changed = copy.deepcopy(dict(settings))
    # Outer keys go first, then kinds, because each clears what lies under it.
    for key in sorted(overrides, key=lambda key: (key.count("."), not key.endswith(".kind"))):
        if key.count(".") >= MAX_DEPTH:
            raise InputError(f"--set: a key has at most {MAX_DEPTH} parts")
        _assign(changed, key.split("."), copy.deepcopy(overrides[key]), key)
    return changed


def _assign(section: Any, parts: list[str], value: Any, key: str) -> Any:
    """Returns `section`, with `value` put at the path `parts`."""
    if not parts:
        return value
    name, *rest = parts
    if isinstance(section, list):
        if not name.isdecimal() or int(name) >= len(section):
            raise InputError(
                f"cannot set {key}: a list's entries go by number, from 0, "
                f"and this one has {len(section)}"
            )
        section[int(name)] = _assign(section[int(name)], rest, value, key)
        return section
    if name.isdecimal():
        raise InputError(f"cannot set {key}: the settings give no such list; set the whole list")
    if not isinstance(section, dict):
        section = {} if section is None else {"kind": section}
    if parts == ["kind"] and section.get("kind", value) != value:
        section.clear()  # The rest of the section described the old kind.
    section[name] = _assign(section.get(name), rest, value, key)
    return section
