"""Options that several commands share."""

import getpass
import os
import warnings
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from stego.catalog import model_names, versions_of
from stego.config.overrides import parse_overrides
from stego.config.reader import read_yaml
from stego.errors import InputError
from stego.formats.base import DEFAULT_STRENGTH, STRENGTHS, Strength, as_strength
from stego.signal.keys import fixed_keys
from stego.system.bundled import bundled_configs
from stego.system.files import ResultFile
from stego.system.threads import Background


def path(text: str) -> Path:
    return Path(path_as_typed(text))


def path_as_typed(text: str) -> str:
    """Checks a path, and keeps a last slash, which says that a folder is meant."""
    # Path("") is the working directory, which an unset shell variable does not mean.
    if not text:
        raise ArgumentTypeError("the path is empty")
    return os.path.expanduser(text)


def with_default(names: Iterable[str], default: str | None) -> str:
    return ", ".join(names) + (f" (default: {default})" if default else "")


def add_settings(
    parser: ArgumentParser, default: str | None = None, required: bool = False
) -> None:
    recipes = with_default(bundled_configs(), default)
    parser.add_argument(
        "--config",
        default=default,
        required=required,
        help=f"a YAML file, or a bundled recipe: {recipes}",
    )
    parser.add_argument(
        "--set",
        metavar="KEY=VALUE",
        nargs="+",
        action="extend",
        default=[],
        help="change a setting, as in train.lr=1e-3; may be repeated",
    )


def overrides_of(args: Namespace) -> dict[str, Any]:
    """Parses `--set`, and refuses a file that is no sound YAML before the wait for torch."""
    if args.config and args.config not in bundled_configs() and os.path.isfile(args.config):
        read_yaml(Path(args.config))
    return parse_overrides(args.set)


def add_plugins(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--plugin",
        metavar="NAME",
        action="append",
        # Apart for each parser, or a subcommand's would replace those given before its name.
        dest=f"plugins of {parser.prog}",
        default=[],
        help="import a Python file or module that registers parts of your own; may be repeated",
    )


def plugins_of(args: Namespace) -> list[str]:
    given = (names for key, names in vars(args).items() if key.startswith("plugins of "))
    return [name for names in given for name in names]


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", metavar="FILE", type=path, help="also save the figures here")
    add_force(parser)


def add_listing(parser: ArgumentParser, description: str) -> None:
    parser.add_argument("--json", metavar="FILE", type=path_as_typed, help=description)


def add_force(parser: ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace files that exist")


def json_file(path: Path, fields: str, force: bool) -> ResultFile:
    """`fields` is a pattern for what follows the version, in an earlier result of this kind."""
    return ResultFile(path, rb'\s*\{\s*"version": ?\d+,\s*' + fields.encode(), force)


def add_model(
    parser: ArgumentParser,
    flag: str,
    default: str | None = None,
    several: bool = False,
    more_help: str = "",
) -> None:
    """Adds a model's flag. `default` says in words what happens without it."""
    parser.add_argument(
        flag,
        dest="model",
        metavar="MODEL",
        required=default is None,
        nargs="+" if several else None,
        action="extend" if several else "store",
        help="a run folder (its best weights), a weights file, a checkpoint, an ONNX folder, "
        f"a method such as lsb, or a shipped model: {with_default(model_names(), default)}"
        + more_help,
    )
    add_device(parser)


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto (default), cpu, cuda[:N] or mps")


def add_strength(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--strength",
        type=_strength,
        default=DEFAULT_STRENGTH,
        help=f"{', '.join(STRENGTHS)}, or the least PSNR in dB. "
        f"Stronger shows more, and outlasts a harsher JPEG (default: {DEFAULT_STRENGTH})",
    )


def _strength(text: str) -> Strength:
    if isinstance(strength := as_strength(text), str) and strength not in STRENGTHS:
        raise ArgumentTypeError(
            f"invalid choice: {text!r} (choose from {', '.join(STRENGTHS)}, or a PSNR in dB)"
        )
    return strength


def add_output(
    parser: ArgumentParser,
    metavar: str,
    description: str,
    read: Callable[[str], object] = path,
    required: bool = True,
) -> None:
    parser.add_argument(
        "-o", "--output", metavar=metavar, type=read, required=required, help=description
    )
    add_force(parser)


def add_survive(parser: ArgumentParser, description: str) -> None:
    parser.add_argument("--survive", metavar="SPEC", help=description)


def add_key(parser: ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument(
        "--key", help="encrypts; with --model picture, only scrambles (default: $STEGO_KEY)"
    )
    group.add_argument(
        "--ask-key", action="store_true", help="type the key, unseen and out of the shell's history"
    )


def key_of(args: Namespace, *, confirm: bool = False) -> str | None:
    if not args.ask_key:
        # A variable that a script failed to fill must not leave the secret open.
        if args.key is None and os.environ.get("STEGO_KEY") == "":
            raise InputError("STEGO_KEY is empty; give it a key, or unset it")
        return str(args.key) if args.key is not None else os.environ.get("STEGO_KEY")
    key = _ask("Key: ")
    if confirm and _ask("Again: ") != key:
        raise InputError("the two keys differ")
    return key


def _ask(prompt: str) -> str:
    try:
        # Without a terminal, getpass would take a line of the text that is piped in.
        with warnings.catch_warnings(action="error", category=getpass.GetPassWarning):
            return getpass.getpass(prompt)
    except getpass.GetPassWarning:
        raise InputError("--ask-key needs a terminal; set STEGO_KEY instead") from None
    except EOFError:
        raise InputError("no key was typed") from None


def is_built_in(args: Namespace) -> bool:
    """Whether only stego's own code will run, which is known to bear several threads at once."""
    is_shipped = args.model is None or bool(versions_of(args.model))
    return is_shipped and not plugins_of(args)


def begin_deriving(args: Namespace, key: str | None) -> None:
    """Derives the shipped models' keys on another core, while the first photo is decoded."""
    if key and args.model is None:
        Background(lambda: fixed_keys(key))
