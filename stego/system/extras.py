"""Libraries that only some users need."""

from importlib.util import find_spec

from stego.errors import InputError

_LAB = ("torch", "torchvision", "kornia", "safetensors", "matplotlib", "psutil", "filelock")


def missing(extra: str, user: str) -> str:
    # stego is not on PyPI, where its name could be anyone's.
    name, place = ("stego", ".") if find_spec("torch") else ("stego-slim", "./slim")
    install = f"pip install '{place}[{extra}]'"
    return f"{user} needs the extra {name}[{extra}]; in stego's clone, run: {install}"


def require(extra: str, user: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise InputError(missing(extra, user))


def require_lab() -> None:
    for module in (module for module in _LAB if not find_spec(module)):
        raise InputError(
            f"this needs {module}, which stego-slim leaves out; for the full stego, run in its "
            "clone: pip uninstall stego-slim && pip install ."
        )
