"""Runs an exported model's stages in ONNX Runtime. It needs no torch."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stego.errors import InputError, naming
from stego.extras import require
from stego.images.arrays import Array
from stego.models.contract import Runtime
from stego.runtime.onnx_folder import (
    METADATA_KEY,
    STAGE_FOLDER,
    WHOLE_NETS,
    Description,
    file_name,
)

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

CPU_PROVIDERS = ("CPUExecutionProvider",)


class OnnxRuntime(Runtime):
    """A graph is opened when it is first run, so revealing never waits for Hnet's."""

    def __init__(self, folder: Path, providers: Sequence[Any]) -> None:
        require("onnx", "running ONNX", "onnxruntime")
        self._folder, self._providers = folder, list(providers)
        self._check_present(WHOLE_NETS)
        session, self.description = self._open("rnet")
        self._sessions = {"rnet": session}
        self.hnet_contract, self.rnet_contract = self.description.hnet, self.description.rnet
        # The two whole nets also work when they are copied alone.
        stages = self.description.stages if os.path.isdir(folder / STAGE_FOLDER) else []
        self.has_family_stages = bool(stages)
        self._check_present(stages)

    def run(self, stage: str, *inputs: Array) -> list[Array]:
        session = self.net(stage)
        names = (each.name for each in session.get_inputs())
        outputs: list[Array] = session.run(None, dict(zip(names, inputs, strict=True)))
        return outputs

    def constants(self) -> Mapping[str, Any]:
        return self.description.constants

    def net(self, name: str) -> "InferenceSession":
        if name not in self._sessions:
            session, description = self._open(name)
            if description != self.description:
                raise InputError(
                    f"{self._folder}: {file_name(name)} and {file_name('rnet')} are of different "
                    "models; export them again"
                )
            self._sessions[name] = session
        return self._sessions[name]

    def _check_present(self, stages: Sequence[str]) -> None:
        for path in (self._folder / file_name(stage) for stage in stages):
            if not os.path.isfile(path):
                raise InputError(
                    f"{path} does not exist; give the folder that `stego export onnx` wrote"
                )

    def _open(self, stage: str) -> tuple["InferenceSession", Description]:
        from onnxruntime import InferenceSession, SessionOptions

        path, options = self._folder / file_name(stage), SessionOptions()
        # Each session has threads of its own, which would keep the cores from the next stage's.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        with naming(path):
            try:
                session = InferenceSession(path.read_bytes(), options, self._providers)
            except Exception as error:  # ONNX Runtime's errors have no other base class.
                raise InputError(f"ONNX Runtime cannot open it: {error}") from None
            metadata = session.get_modelmeta().custom_metadata_map
            return session, Description.from_json(metadata.get(METADATA_KEY, ""))


def providers_for(device: str) -> Sequence[Any]:
    """Returns the execution providers for a `--device`. `auto` is the CPU."""
    require("onnx", "running ONNX", "onnxruntime")
    from onnxruntime import get_available_providers

    kind, _, index = device.partition(":")
    if device in ("auto", "cpu", "cpu:0"):
        return CPU_PROVIDERS
    has_cuda = "CUDAExecutionProvider" in get_available_providers()
    if has_cuda and kind == "cuda" and (index or "0").isdecimal():
        return [("CUDAExecutionProvider", {"device_id": int(index or 0)}), *CPU_PROVIDERS]
    choices = "cpu or cuda" if has_cuda else "cpu, or install onnxruntime-gpu for cuda"
    raise InputError(f"this ONNX Runtime cannot use device {device!r}; choose {choices}")
