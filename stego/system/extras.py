"""Libraries that only some users need, and how to install them."""

from importlib.metadata import distributions
from importlib.util import find_spec

from stego.errors import InputError

EXTRAS_OF_SLIM = ("heic", "video")

_LAB = ("torch", "torchvision", "kornia", "safetensors", "matplotlib", "psutil", "filelock")
_SLIM = "stego-slim"
# Both distributions have the same files, so removing one after adding the other would leave none.
_REMOVE_SLIM_FIRST = f"first `pip uninstall {_SLIM}`, and then"


def missing(extra: str, user: str) -> str:
    """Returns the message for `user`, a feature that needs an extra which is not installed."""
    # stego is not on PyPI, where its name could be anyone's, so the commands name a folder.
    if not any(distributions(name=_SLIM)):
        name, steps = "stego", f"`pip install '.[{extra}]'`"
    elif extra in EXTRAS_OF_SLIM:
        name, steps = _SLIM, f"`pip install './slim[{extra}]'`"
    else:
        name, steps = "stego", f"{_REMOVE_SLIM_FIRST} `pip install '.[{extra}]'`"
    return f"{user} needs the extra {name}[{extra}]; in stego's clone, run {steps}"


def require(extra: str, user: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise InputError(missing(extra, user))


def require_lab() -> None:
    for module in _LAB:
        if not find_spec(module):
            raise InputError(
                f"this needs {module}, which {_SLIM} leaves out; for the full stego, run in its "
                f"clone {_REMOVE_SLIM_FIRST} `pip install .`"
            )
