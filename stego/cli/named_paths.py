"""Arguments of the form `NAME=PATH`, which name a row or a test set of an evaluation."""

import os
from collections.abc import Sequence
from pathlib import Path

from stego.errors import InputError
from stego.system.files import slug


def named_models(arguments: Sequence[str]) -> dict[str, str]:
    """Returns each model by the name of its row. A model without a name is its own name."""
    models: dict[str, str] = {}
    for name, model in map(_split, arguments):
        if models.setdefault(name or model, model) != model:
            raise InputError(f"two models are called {name or model}; give each a name of its own")
    return models


def named_sets(arguments: Sequence[str]) -> dict[str, list[Path]]:
    """Returns the paths of each test set. If no set is named, the only one has the name ""."""
    sets: dict[str, list[Path]] = {}
    for name, path in map(_split, arguments):
        sets.setdefault(name, []).append(Path(os.path.expanduser(path)))
    if "" in sets and len(sets) > 1:
        unnamed = sets[""][0]
        raise InputError(f"name every test set or none; write {unnamed} as NAME={unnamed}")
    # A set's name is part of its plots' file names, which may not tell cases apart.
    in_file_names: dict[str, str] = {}
    for name in sets:
        if (other := in_file_names.setdefault(slug(name).casefold(), name)) != name:
            raise InputError(f"the test sets {other} and {name} need names that differ more")
    return sets


def _split(argument: str) -> tuple[str, str]:
    """Returns the name, which may be empty, and the path. Either may have a `=` of its own."""
    if "=" not in argument or _exists(argument):
        return "", argument
    splits = [(argument[:at], argument[at + 1 :]) for at, x in enumerate(argument) if x == "="]
    name, path = next((each for each in splits if _exists(each[1])), splits[0])
    # A sweep's folders have a `=`, and a mistyped one should be reported as it was typed.
    is_mistyped_path = not _exists(path) and _exists(os.path.dirname(name))
    if is_mistyped_path:
        return "", argument
    if not name.strip() or not path:
        raise InputError(f"{argument} does not exist; to name a path, write NAME=PATH")
    return name, path


def _exists(path: str) -> bool:
    return os.path.lexists(os.path.expanduser(path))
