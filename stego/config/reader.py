"""YAML to plain containers, without YAML's guesses about types.

PyYAML would read `1e-3` as text, `4:2:0` as 14520 and `no` as false. Here every scalar but null
stays text, and the setting's own type decides what it means.
"""

from pathlib import Path
from typing import Any

import yaml

from stego.errors import InputError
from stego.system.text_files import read_text

MAX_BYTES = 256 * 1024
MAX_DEPTH = 16
MAX_VALUES = 10_000


class Scalar(str):
    """Text that remembers the folder that it is relative to, should it be a path."""

    folder = Path()


def read_yaml(path: Path) -> dict[str, Any]:
    settings = parse_yaml(read_text(path, MAX_BYTES), str(path), path.parent)
    if not isinstance(settings, dict | None):
        raise InputError(f"{path} is not a settings file: it should hold `key: value` lines")
    return settings or {}


def parse_yaml(text: str, source: str, folder: Path) -> Any:
    try:
        _check_size(text, source)
        node = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = " ".join(filter(None, [error.context, error.problem]))
        hint = "; indent with spaces, not tabs" if "'\\t'" in problem else ""
        if "\xa0" in text:
            number = text[: text.index("\xa0")].count("\n") + 1
            hint += f"; line {number} has a no-break space, which YAML does not take for a space"
        raise InputError(f"{source}{line}: not valid YAML: {problem}{hint}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{source}: not valid YAML: {str(error).splitlines()[0]}") from None
    return None if node is None else _Builder(source, folder).build(node, ())


def _check_size(text: str, source: str) -> None:
    # On the event stream, since composing recurses.
    depth = 0
    for count, event in enumerate(yaml.parse(text, yaml.SafeLoader)):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        _check_limits(source, depth, count)


def _check_limits(source: str, depth: int, values: int) -> None:
    if depth > MAX_DEPTH:
        raise InputError(f"{source} is nested deeper than the limit of {MAX_DEPTH} levels")
    if values > MAX_VALUES:
        raise InputError(f"{source} expands to more than the limit of {MAX_VALUES:,} values")


class _Builder:
    def __init__(self, source: str, folder: Path) -> None:
        self._source = source
        self._folder = folder
        self._values = 0

    def build(self, node: yaml.Node, keys: tuple[str, ...]) -> Any:
        # Counted again here, because aliases multiply what the text holds.
        self._values += 1
        _check_limits(self._source, len(keys), self._values)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, keys)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*keys, str(i))) for i, item in enumerate(node.value)]
        if node.tag == "tag:yaml.org,2002:null":
            return None
        scalar = Scalar(node.value)
        scalar.folder = self._folder
        return scalar

    def _mapping(self, node: yaml.MappingNode, keys: tuple[str, ...]) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        seen: set[str] = set()
        for key_node, value_node in node.value:
            where = f"{self._source}, line {key_node.start_mark.line + 1}"
            if not isinstance(key_node, yaml.ScalarNode):
                raise InputError(f"{where}: a key must be a plain name")
            if key_node.value in seen:
                raise _given_twice(where, (*keys, key_node.value))
            seen.add(key_node.value)
            # `train.lr: 1e-3`, as the docs and --set spell it, means the nested form.
            parts = key_node.value.split(".")
            value = self.build(value_node, (*keys, *parts))
            for part in reversed(parts):
                value = {part: value}
            _merge(mapping, value, where, keys)
        inherited = mapping.pop("<<", [])
        for parent in inherited if isinstance(inherited, list) else [inherited]:
            if not isinstance(parent, dict):
                raise InputError(f"{self._source}: `<<` must refer to a mapping")
            mapping = {**parent, **mapping}
        return mapping


def _merge(into: dict[str, Any], new: dict[str, Any], where: str, keys: tuple[str, ...]) -> None:
    for key, value in new.items():
        if key not in into:
            into[key] = value
        elif isinstance(into[key], dict) and isinstance(value, dict):
            _merge(into[key], value, where, (*keys, key))
        else:
            raise _given_twice(where, (*keys, key))


def _given_twice(where: str, keys: tuple[str, ...]) -> InputError:
    return InputError(f"{where}: {'.'.join(keys)} is given twice; keep one")
