"""An exported model in ONNX Runtime. It needs no torch."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stego.codec.base import Codec, Coder
from stego.codec.plain import PlainCoder
from stego.errors import InputError, naming
from stego.extras import require
from stego.onnx.coders import OnnxBitCoder, OnnxLatticeCoder, run_on_pictures
from stego.onnx.description import HNET, METADATA_KEY, RNET, Description

if TYPE_CHECKING:
    from onnxruntime import InferenceSession


class OnnxModel(Codec):
    def __init__(self, hnet: "InferenceSession", rnet: "InferenceSession", about: Description):
        super().__init__(_coder_for(hnet, rnet, about))
        self.hnet, self.rnet = hnet, rnet


def _coder_for(hnet: "InferenceSession", rnet: "InferenceSession", about: Description) -> Coder:
    if about.bits:
        return OnnxBitCoder(hnet, rnet, about)
    if about.carriers:
        return OnnxLatticeCoder(hnet, rnet, about)
    hide = partial(run_on_pictures, hnet, about.hnet_multiple)
    reveal = partial(run_on_pictures, rnet, about.rnet_multiple)
    return PlainCoder(hide, reveal, about.rnet_multiple)


def load_onnx(
    folder: str | os.PathLike[str], *, providers: Sequence[Any] = ("CPUExecutionProvider",)
) -> OnnxModel:
    """Open what `stego export onnx` wrote. `providers` go to ONNX Runtime."""
    require("onnx", "running ONNX", "onnxruntime")
    paths = (Path(folder).expanduser() / name for name in (HNET, RNET))
    (hnet, about), (rnet, about_rnet) = (_opened(path, providers) for path in paths)
    if about != about_rnet:
        raise InputError(f"{folder}: {HNET} and {RNET} are of different models; export them again")
    return OnnxModel(hnet, rnet, about)


def _opened(path: Path, providers: Sequence[Any]) -> tuple["InferenceSession", Description]:
    from onnxruntime import InferenceSession

    if not os.path.isfile(path):
        raise InputError(f"{path} does not exist; give the folder that `stego export onnx` wrote")
    with naming(path):
        try:
            session = InferenceSession(path, providers=list(providers))
        except Exception as error:  # ONNX Runtime's errors have no other base class.
            raise InputError(f"ONNX Runtime cannot open it: {error}") from None
        metadata = session.get_modelmeta().custom_metadata_map
        return session, Description.from_json(metadata.get(METADATA_KEY, ""))
