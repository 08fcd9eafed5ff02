"""The choices that the JPEG layer offers."""

from typing import Any, Literal, get_args

from stego.errors import InputError

Subsampling = Literal["4:2:0", "4:2:2", "4:4:4"]
Backend = Literal["auto", "libjpeg", "tensor", "imitation", "kornia"]
Gradient = Literal["straight", "cubic", "noise", "mask", "drop"]

HALVED_AXES: dict[Subsampling, tuple[int, ...]] = {"4:2:0": (-2, -1), "4:2:2": (-1,), "4:4:4": ()}
"""The axes of (..., H, W) along which chroma has half as many samples as luma."""


def with_colons(value: Any) -> Any:
    """Returns `4:2:0` for `420`. Anything that names no subsampling stays as it is."""
    spellings = {choice.replace(":", ""): choice for choice in get_args(Subsampling)}
    return spellings.get(str(value), value)


def check_options(
    subsampling: Any, backend: Any, gradient: Any
) -> tuple[Subsampling, Backend, Gradient]:
    """Refuses an unknown choice, and one that another would make void."""
    subsampling = with_colons(subsampling)
    for name, value, choices in [
        ("subsampling", subsampling, get_args(Subsampling)),
        ("backend", backend, get_args(Backend)),
        ("gradient", gradient, get_args(Gradient)),
    ]:
        if value not in choices:
            raise InputError(f"JPEG {name} should be one of {', '.join(choices)}, not {value!r}")
    if backend == "kornia" and subsampling != "4:2:0":
        raise InputError(f"JPEG backend kornia has subsampling 4:2:0 only, not {subsampling}")
    if backend == "kornia" and gradient != "straight":
        raise InputError(f"JPEG backend kornia has its own gradient; leave out {gradient!r}")
    if gradient == "noise" and backend not in ("auto", "imitation"):
        raise InputError(
            f"JPEG gradient noise takes backend auto or imitation, not {backend}: "
            "behind the real codec it would only repeat the straight gradient"
        )
    return subsampling, backend, gradient
