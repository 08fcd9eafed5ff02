"""The key: from a flag, a prompt or the environment."""

import getpass
import os
import warnings
from argparse import ArgumentParser, Namespace

from stego.errors import InputError


def add_key(parser: ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument(
        "--key", help="encrypts a text, and only scrambles a picture (default: $STEGO_KEY)"
    )
    group.add_argument(
        "--ask-key", action="store_true", help="type the key, unseen and out of the shell's history"
    )


def key_of(args: Namespace, *, confirm: bool = False) -> str | None:
    if not args.ask_key:
        return str(args.key) if args.key is not None else os.environ.get("STEGO_KEY") or None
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
