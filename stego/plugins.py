"""Imports plug-ins, which are Python files or modules that register parts of their own.

Only the command line, the environment and installed packages can name a plug-in. This module also
remembers what was imported, to trace an error to a plug-in's line, and to find a plug-in's source.
"""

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
"""The group of entry points in which an installed package announces its plug-ins."""

_packages: set[str] = set()
"""The top-level module or package of each plug-in."""
_flags: list[str] = []
"""The values of this command's `--plugin` flags."""
_modules_by_plugin: dict[str, list[str]] = {}
"""For each plug-in's module, itself and all the modules that importing it brought in."""


def load_plugins(names: Iterable[str]) -> None:
    """Imports the installed plug-ins, then those in `STEGO_PLUGINS`, and then `names`.

    A name is a Python file's path or a module's name. Each plug-in is imported only once.
    """
    for entry in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP):
        _import(entry.module, entry.module, partial(importlib.import_module, entry.module))
    _flags[:] = names
    for name in [*_names_in_environment(), *_flags]:
        is_dotted_name = all(part.isidentifier() for part in name.split("."))
        if is_dotted_name and not name.endswith(".py"):
            _load_module(name)
        else:
            _load_file(name)


def _names_in_environment() -> list[str]:
    """Splits `STEGO_PLUGINS` at commas, and at the separator that `PATH` uses."""
    entries = os.environ.get("STEGO_PLUGINS", "").replace(",", os.pathsep).split(os.pathsep)
    return [entry.strip() for entry in entries if entry.strip()]


def plugin_flags() -> str:
    """Returns this command's `--plugin` flags, to be added to a command that it suggests."""
    return "".join(f" --plugin {quoted(name)}" for name in _flags)


def origin_of(part: object) -> str:
    """Returns the *origin* of a function or class: what `--plugin` needs to load its module.

    That is the dotted name of a module in a package, and otherwise a file name without its folder.
    If there is no file, as in a notebook, it is the placeholder `FILE`.
    """
    return _origin_of_module(getattr(part, "__module__", None) or "")


def _origin_of_module(name: str) -> str:
    module = sys.modules.get(name)
    if getattr(module, "__package__", None) and name != "__main__":
        return name
    file = _file_of_module(name)
    return os.path.basename(file) if file else "FILE"


def _file_of_module(name: str) -> str | None:
    """Returns the file of a module that is already imported, if it has one."""
    return getattr(sys.modules.get(name), "__file__", None)


def plugin_sources(origins: Collection[str] | None = None) -> dict[str, Path]:
    """Returns the source files of the plug-ins, and of the neighbours that they import, by origin.

    With `origins`, a plug-in counts only if it is one of them, or has imported one of them.
    """
    sources: dict[str, Path] = {}
    for plugin, modules in _modules_by_plugin.items():
        plugin_file = _file_of_module(plugin)
        is_wanted = origins is None or any(_origin_of_module(name) in origins for name in modules)
        if not plugin_file or not is_wanted:
            continue
        folder = Path(plugin_file).parent
        for name in modules:
            file = _file_of_module(name)
            if file and file.endswith(".py") and _is_neighbour(name, Path(file), folder):
                sources[_origin_of_module(name)] = Path(file)
    return sources


def _is_neighbour(module: str, file: Path, folder: Path) -> bool:
    """Whether a module belongs to the plug-in in `folder`, and is not a library that it uses."""
    package = module.partition(".")[0]
    if package == "stego":
        return False
    if package in _packages:
        return True
    if folder.name == "site-packages":
        return False
    # A virtual environment may lie in the folder too, so the module's name must match its path.
    return file.parent == folder or file.is_relative_to(folder / package)


def plugin_failure(error: BaseException) -> str | None:
    """Describes an error by the lines of plug-in code that led to it, the innermost first.

    Returns None if no plug-in is involved.
    """
    places = []
    for frame, line in traceback.walk_tb(error.__traceback__):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package in _packages:
            places.append(f"{frame.f_code.co_filename}, line {line}")
    if isinstance(error, SyntaxError):
        # Code that does not compile has no frame in the traceback.
        places.append(f"{error.filename}, line {error.lineno}")
    if not places:
        return None
    *callers, innermost = dict.fromkeys(places)
    message = error.msg if isinstance(error, SyntaxError) else " ".join(str(error).split())
    error_type = "" if isinstance(error, StegoError) else f"{type(error).__name__}: "
    called_from = f" (called from {'; '.join(reversed(callers))})" if callers else ""
    return f"{innermost}: {error_type}{message}{called_from}"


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
    # Like a script, the plug-in can import the files beside it. Its folder goes last on the path,
    # so that none of those files shadows a library.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    importlib.invalidate_caches()
    # The module gets the file's own name if that is free, so that a neighbour which imports it gets
    # the same module.
    if _is_importable_by_stem(path):
        module = path.stem
    else:
        module = f"stego_plugin_{zlib.crc32(bytes(path)):08x}"
    if module not in sys.modules:
        _import(name, module, partial(_execute_file, module, path))
    _packages.add(module)


def _is_importable_by_stem(path: Path) -> bool:
    """Whether importing the file's name without `.py` gives this file, and not another module."""
    if path.stem in sys.modules:
        file = _file_of_module(path.stem)
    else:
        spec = importlib.util.find_spec(path.stem) if path.stem.isidentifier() else None
        file = spec.origin if spec else None
    return file is not None and Path(file).resolve() == path


def _execute_file(name: str, path: Path) -> None:
    """Imports a file as the module `name`. A failure leaves no half-made module behind."""
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise


def _import(name: str, module: str, run_import: Callable[[], object]) -> None:
    """Calls `run_import`, and records which modules it brought in.

    `name` is the plug-in as the user gave it, and `module` is its name in `sys.modules`.
    """
    _packages.add(module.partition(".")[0])
    modules_before = set(sys.modules)
    try:
        run_import()
        new_modules = set(sys.modules) - modules_before
        _modules_by_plugin.setdefault(module, [module, *new_modules])
    except Exception as error:
        cause = plugin_failure(error) or error
        raise InputError(f"cannot load the plug-in {name}: {cause}") from error
