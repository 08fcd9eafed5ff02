"""Settings files, bundled or a user's own, and the ones that they extend."""

import os
from pathlib import Path
from typing import Any

from stego.config.overrides import apply_overrides, as_overrides
from stego.config.reader import MAX_DEPTH, Scalar, read_yaml
from stego.errors import InputError, naming
from stego.system.bundled import bundled_configs


def read_recipe(config: str | os.PathLike[str], depth: int = 0) -> dict[str, Any]:
    """With `extends: OTHER`, the file's keys are laid over that one's, as `--set` would."""
    path = _path_of(config)
    values = read_yaml(path)
    if (base := values.pop("extends", None)) is None:
        return values
    if not isinstance(base, str):
        raise InputError(f"{path}: extends should name one recipe or file")
    if depth == MAX_DEPTH:
        raise InputError(f"{path} extends itself, or more than {MAX_DEPTH} files in a row")
    inherited = read_recipe(base, depth + 1)
    with naming(path):
        return apply_overrides(inherited, as_overrides(values))


def recipe_summaries() -> dict[str, str]:
    """Returns each bundled recipe's first line, which says what it is and what it needs."""
    files = bundled_configs().items()
    return {name: path.read_text("utf-8").partition("\n")[0].lstrip("# ") for name, path in files}


def _path_of(config: str | os.PathLike[str]) -> Path:
    bundled = bundled_configs()
    if isinstance(config, str) and config in bundled:
        return bundled[config]
    path = (config.folder if isinstance(config, Scalar) else Path()) / Path(config).expanduser()
    if not os.path.exists(path):
        raise InputError(f"{path} is neither a file nor a bundled recipe ({', '.join(bundled)})")
    return path
