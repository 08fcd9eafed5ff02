"""Tries exported graphs against their nets, at other sizes than the one that was traced.

torch's exporter builds the traced size into some operations without a word. Such a graph then
fails at any other size or, worse, gives other values.
"""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from stego.errors import StegoError
from stego.images.arrays import Array
from stego.images.geometry import Size, padded_size
from stego.lab.nets.base import Nets
from stego.lab.runtime.torch_runtime import TorchRuntime
from stego.lab.seeding import seeded
from stego.runtime.contract import Contract, Runtime
from stego.runtime.onnx_folder import WHOLE_NETS, file_name
from stego.runtime.onnx_runtime import CPU_PROVIDERS, OnnxRuntime

# Thin pictures try both a short and a long side on each axis at little cost. The last size is a
# spare, for nets that refuse one of the others.
_TRIAL_SIZES = ((1088, 64), (53, 1031), (256, 384))
_SIZES_TO_COMPARE = 2
# Half a grey level. For logits, it is this share of the largest.
_TOLERANCE = 0.5 / 255
# A net that rounds or compares may put a few values on the other side of a step.
_LEAST_SHARE_CLOSE = 0.99
_ADVICE = (
    "The usual causes are interpolate's mode area, adaptive pooling, and Python code that branches "
    "on a size; use avg_pool2d, or interpolate's mode bilinear"
)


def check_graphs(nets: Nets, graphs: Mapping[str, bytes]) -> None:
    """Refuses plain nets whose graphs, given by file name, do not do what the nets do."""
    in_torch = TorchRuntime(nets)
    with tempfile.TemporaryDirectory() as folder, seeded(0):
        for name, content in graphs.items():
            Path(folder, name).write_bytes(content)
        try:
            exported = OnnxRuntime(Path(folder), CPU_PROVIDERS)
            for stage, contract in zip(WHOLE_NETS, nets.contracts, strict=True):
                exported.net(stage)  # A graph that does not open needs no advice about sizes.
                if problem := _problem_with(stage, contract, in_torch, exported):
                    raise StegoError(f"{problem}. {_ADVICE}")
        except StegoError as error:
            cause = str(error).replace(folder + os.sep, "")
            raise StegoError(f"these nets cannot be exported: {cause}") from None


def _problem_with(
    stage: str, contract: Contract, in_torch: Runtime, exported: Runtime
) -> str | None:
    compared = 0
    for width, height in _sizes_for(contract):
        inputs = _inputs(stage, (width, height), in_torch.rnet_contract)
        try:
            [expected] = in_torch.run(stage, *_copies(inputs))
        except Exception:  # The net itself does not take this size, so its graph need not.
            continue
        try:
            [output] = exported.run(stage, *inputs)
        except StegoError as error:
            return str(error).rstrip(". ")
        if output.shape != expected.shape or not _is_close(output, expected):
            [again] = in_torch.run(stage, *_copies(inputs))
            # A net that draws random numbers does not even agree with itself.
            if output.shape != expected.shape or _is_close(again, expected):
                return f"{file_name(stage)} differs from its net at {width}x{height} pixels"
        compared += 1
        if compared == _SIZES_TO_COMPARE:
            break
    return None


def _sizes_for(contract: Contract) -> list[Size]:
    if contract.fixed_side:
        return [(contract.fixed_side, contract.fixed_side)]
    least = contract.min_side
    return [
        padded_size((max(least, width), max(least, height)), contract.size_multiple)
        for width, height in _TRIAL_SIZES
    ]


def _inputs(stage: str, size: Size, rnet: Contract) -> list[Array]:
    """Returns a batch of one, as the schemes give it. The trace had a batch of two."""
    random = np.random.default_rng(0)
    images = random.random((1, 3, size[1], size[0]), np.float32)
    if stage == "rnet":
        return [images]
    if rnet.bits:
        return [images, random.integers(2, size=(1, rnet.bits)).astype(np.float32)]
    return [images, random.random((1, 3 * rnet.secrets, size[1], size[0]), np.float32)]


def _copies(inputs: Sequence[Array]) -> list[Array]:
    """A net may change its inputs in place."""
    return [each.copy() for each in inputs]


def _is_close(output: Array, expected: Array) -> bool:
    largest = np.abs(expected).max(initial=1, where=np.isfinite(expected))
    is_close = np.isclose(output, expected, rtol=0, atol=_TOLERANCE * largest, equal_nan=True)
    return bool(is_close.mean() >= _LEAST_SHARE_CLOSE)
