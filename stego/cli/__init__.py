"""The `stego` command: picks a subcommand, and turns errors into a message and an exit status.

Each subcommand's module parses, calls and prints. It imports the lab only once it runs, so that
`--help` and usage errors are instant, and need no torch.
"""

import atexit
import gc
import importlib
import io
import sys
import traceback
import warnings
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from stego.cli.native_exit import native_exit_as_failure
from stego.errors import InputError, NothingFound, StegoError, is_out_of_memory
from stego.system.sharing import configure_libraries
from stego.version import __version__

_INTERRUPTED = 130
_COMMANDS = (
    "train",
    "sweep",
    "evaluate",
    "export",
    "hide",
    "reveal",
    "report",
    "bench",
    "ui",
    "import_",
)


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status.

    Python ends with 1 after an uncaught exception, and scripts take 1 for "nothing found". So no
    exception may leave this function with that status.
    """
    atexit.register(gc.freeze)  # A last collection would add a twentieth to a short command.
    try:
        with native_exit_as_failure():
            configure_libraries()
            return _run(argv)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except (Exception, SystemExit) as error:
        if isinstance(error, SystemExit) and not _ends_with_status_1(error):
            raise
        with suppress(MemoryError, OSError):  # Printing takes memory, and room on a disk.
            traceback.print_exc()
        return StegoError.exit_status


def _ends_with_status_1(error: SystemExit) -> bool:
    """A plug-in or a library may call `sys.exit(1)`, or `sys.exit` with a message."""
    return error.code == NothingFound.exit_status or not isinstance(error.code, int | None)


def _run(argv: Sequence[str] | None) -> int:
    # Imported here, so that a Ctrl-C meanwhile gives no traceback.
    from stego.cli import options
    from stego.plugins import load_plugins, plugin_failure
    from stego.system.terminal import remark

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # File names, on a legacy console.
    # Pillow warns of odd metadata in files that it reads well.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    try:
        args = _parser().parse_args(argv)
        load_plugins(options.plugins_of(args))
        return int(args.run(args))
    except StegoError as error:
        remark(f"error: {error}")
        return error.exit_status
    except Exception as error:
        cause = plugin_failure(error)
        if is_out_of_memory(error):
            cause = "not enough memory; use smaller photos, or close other programs"
        if cause is None and not isinstance(error, OSError):
            raise
        remark(f"error: {cause or error}")
        return StegoError.exit_status


def _parser() -> ArgumentParser:
    from stego.cli import options

    # No abbreviations: a flag added later would break the scripts that relied on one.
    parser = _Parser(
        "stego",
        description="Hide a picture, a text, a mark or a file in a photo, and reveal it again.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"stego {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for module in (importlib.import_module(f"stego.cli.{name}") for name in _COMMANDS):
        name, summary = module.__name__.rpartition(".")[2].rstrip("_"), module.__doc__
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        module.add_arguments(command)
        options.add_plugins(command)
        command.set_defaults(run=module.run)
    return parser
