"""What a sweep's run was trained from besides its settings, so that all rows are made alike."""

import ast
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from stego.errors import InputError
from stego.images.finding import find_photos
from stego.lab.data.samplers import FolderSecrets
from stego.lab.training.run_folder import RunFolder
from stego.lab.training.settings import Settings
from stego.plugins import plugin_sources
from stego.system.files import size_of, write_json

FORMAT_VERSION = 1

_NAME = "provenance.json"


class Provenance:
    """Reads each source once, however many runs share it."""

    def __init__(self) -> None:
        self._photos, self._code = cache(_photos_digest), cache(_code_digest)

    def of(self, settings: Settings) -> dict[str, str]:
        """Returns a digest for each source, under the words that name it."""
        data, secret = settings.data, settings.secret
        covers = data.covers()
        sets = {"data.train": covers if isinstance(covers, tuple) else None, "data.val": data.val}
        if isinstance(secret, FolderSecrets):
            sets |= {"secret.path": secret.path, "secret.val": secret.val}
        photos = {f"the photos of {key}": self._photos(_paths(x)) for key, x in sets.items() if x}
        sources = plugin_sources(set(_plugins_in(settings.model_dump(mode="json"))))
        return photos | {f"the code of {name}": self._code(path) for name, path in sources.items()}


def record(folder: RunFolder, digests: Mapping[str, str]) -> None:
    write_json(folder.path / _NAME, {"version": FORMAT_VERSION, "digests": digests})


def check_unchanged(folder: RunFolder, digests: Mapping[str, str]) -> None:
    """A run without a record is taken as it is."""
    if not (path := folder.path / _NAME).exists():
        return
    try:
        stored = dict(json.loads(path.read_bytes())["digests"])
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{path} is damaged; remove it, if nothing has changed since") from None
    for source in (each for each in digests if stored.get(each, digests[each]) != digests[each]):
        raise InputError(
            f"{folder.path} was trained before a change to {source}, so the rows could not be "
            "compared; undo the change, or choose another folder"
        )


def _paths(value: Any) -> tuple[Path, ...]:
    if isinstance(value, Path):
        return (value,)
    parts = value.values() if isinstance(value, Mapping) else value
    return tuple(path for part in parts for path in _paths(part))


def _plugins_in(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from [str(value["plugin"])] if "plugin" in value else []
        value = list(value.values())
    for part in value if isinstance(value, list) else ():
        yield from _plugins_in(part)


def _photos_digest(sources: tuple[Path, ...]) -> str:
    """By names and sizes: there may be too many to read."""
    listing = [(os.fsencode(photo.name), size_of(photo)) for photo in find_photos(sources)]
    return hashlib.sha256(repr(listing).encode()).hexdigest()


def _code_digest(path: Path) -> str:
    """Comments and layout do not count."""
    return hashlib.sha256(ast.unparse(ast.parse(path.read_bytes())).encode()).hexdigest()
