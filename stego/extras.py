"""Libraries that only some users need."""

import importlib.util

from stego.errors import InputError


def missing(extra: str, user: str) -> str:
    # stego is not on PyPI, where its name could be anyone's.
    return f"{user} needs the extra stego[{extra}]; in stego's clone, run: pip install '.[{extra}]'"


def require(extra: str, user: str, *modules: str) -> None:
    if not all(map(importlib.util.find_spec, modules)):
        raise InputError(missing(extra, user))
