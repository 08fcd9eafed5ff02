"""Libraries that only some users need."""

import importlib.util

from stego.errors import InputError


def require(extra: str, user: str, *modules: str) -> None:
    if not all(map(importlib.util.find_spec, modules)):
        raise InputError(f"{user} needs an extra: pip install 'stego[{extra}]'")
