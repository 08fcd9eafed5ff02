"""Imports plug-ins. Only the command line, the environment and installed packages can name one."""

import importlib
import importlib.metadata
import importlib.util
import os
import sys
import traceback
import zlib
from collections.abc import Callable, Collection, Iterable
from functools import partial
from pathlib import Path

from stego.errors import InputError, StegoError
from stego.system.terminal import quoted

ENTRY_POINT_GROUP = "stego.plugins"

_packages: set[str] = set()
_flags: list[str] = []
_imported: dict[str, list[str]] = {}
"""For each plug-in, the modules that importing it brought in."""


def load_plugins(names: Iterable[str]) -> None:
    """Imports the installed plug-ins, those in `STEGO_PLUGINS`, and `names`: each only once."""
    for entry in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP):
        _import(entry.module, entry.module, partial(importlib.import_module, entry.module))
    _flags[:] = names
    listed = os.environ.get("STEGO_PLUGINS", "").replace(",", os.pathsep).split(os.pathsep)
    for name in [*filter(None, map(str.strip, listed)), *_flags]:
        if name.endswith(".py") or not all(map(str.isidentifier, name.split("."))):
            _load_file(name)
        else:
            _load_module(name)


def plugin_flags() -> str:
    """Returns the flags that this command was given, for one that it suggests."""
    return "".join(f" --plugin {quoted(name)}" for name in _flags)


def origin_of(part: object) -> str:
    """Returns what `--plugin` needs for the module that `part` is from, without its folder."""
    return _origin(getattr(part, "__module__", None) or "")


def _origin(name: str) -> str:
    file = getattr(sys.modules.get(name), "__file__", None)
    if getattr(sys.modules.get(name), "__package__", None) and name != "__main__":
        return name
    return os.path.basename(file) if file else "FILE"


def plugin_sources(origins: Collection[str] | None = None) -> dict[str, Path]:
    """Returns the files of all plug-ins or those origins', and of neighbours that they import."""
    sources: dict[str, Path] = {}
    for plugin, modules in _imported.items():
        files = {name: getattr(sys.modules.get(name), "__file__", None) or "" for name in modules}
        if files[plugin] and (origins is None or any(_origin(x) in origins for x in modules)):
            folder = Path(files[plugin]).parent
            # A virtual environment may lie in that folder too, so names must match paths.
            sources |= {
                _origin(name): Path(file)
                for name, file in files.items()
                if file.endswith(".py") and _is_neighbour(name, Path(file), folder)
            }
    return sources


def _is_neighbour(module: str, file: Path, folder: Path) -> bool:
    package = module.partition(".")[0]
    is_near = file.parent == folder or file.is_relative_to(folder / package) or package in _packages
    return (
        is_near and package != "stego" and (package in _packages or folder.name != "site-packages")
    )


def plugin_failure(error: BaseException) -> str | None:
    """Describes an error with the lines of plug-ins that led to it. None if there are none."""
    places = [
        f"{frame.f_code.co_filename}, line {line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] in _packages
    ]
    if isinstance(error, SyntaxError):
        places.append(f"{error.filename}, line {error.lineno}")
    if not places:
        return None
    *callers, place = dict.fromkeys(places)
    cause = error.msg if isinstance(error, SyntaxError) else " ".join(str(error).split())
    kind = "" if isinstance(error, StegoError) else f"{type(error).__name__}: "
    called = f" (called from {'; '.join(reversed(callers))})" if callers else ""
    return f"{place}: {kind}{cause}{called}"


def _load_module(name: str) -> None:
    package = name.partition(".")[0]
    # The `stego` program, unlike `python -m stego`, does not look in the working directory.
    if package not in sys.modules and importlib.util.find_spec(package) is None:
        sys.path.append(os.getcwd())
        importlib.invalidate_caches()
    _import(name, name, partial(importlib.import_module, name))


def _load_file(name: str) -> None:
    path = Path(os.path.expanduser(name)).resolve()
    if path.suffix != ".py" or not os.path.isfile(path):
        problem = "is not a .py file" if os.path.exists(path) else "does not exist"
        raise InputError(f"the plug-in {name} {problem}; give a Python file or a module's name")
    # As for a script, its neighbours can be imported. Last, so that they hide no library.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    importlib.invalidate_caches()
    # Under its own name if that is free, so that a neighbour who imports it gets the same module.
    module = path.stem if _is_found_at(path) else f"stego_plugin_{zlib.crc32(bytes(path)):08x}"
    if module not in sys.modules:
        _import(name, module, partial(_execute, module, path))
    _packages.add(module)


def _is_found_at(path: Path) -> bool:
    if path.stem in sys.modules:
        file = getattr(sys.modules[path.stem], "__file__", None)
    else:
        spec = importlib.util.find_spec(path.stem) if path.stem.isidentifier() else None
        file = spec.origin if spec else None
    return file is not None and Path(file).resolve() == path


def _execute(name: str, path: Path) -> None:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise


def _import(name: str, module: str, run: Callable[[], object]) -> None:
    _packages.add(module.partition(".")[0])
    before = set(sys.modules)
    try:
        run()
        _imported.setdefault(module, [module, *(set(sys.modules) - before)])
    except Exception as error:
        cause = plugin_failure(error) or error
        raise InputError(f"cannot load the plug-in {name}: {cause}") from error
