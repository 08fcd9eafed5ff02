"""Runs an exported model's stages in ONNX Runtime."""

import importlib
import os
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from stego.errors import InputError, naming
from stego.images.arrays import Array
from stego.runtime.contract import Runtime
from stego.runtime.onnx_folder import METADATA_KEY, STAGE_FOLDER, Description, file_name
from stego.system.sharing import thread_count

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

CPU_PROVIDERS = ("CPUExecutionProvider",)
CPU_DEVICES = ("auto", "cpu", "cpu:0")
"""`auto` is one of them, since a graph has finished before torch could have found a GPU."""
# Each session keeps the memory of its largest run, unless it is told to hand that back.
_LARGE_INPUT = 2**21


class OnnxRuntime(Runtime):
    """A graph is opened when it is first run, so revealing never waits for Hnet's."""

    def __init__(self, folder: Path, providers: Sequence[Any], first: str = "rnet") -> None:
        """The graph of the stage `first` describes the model."""
        self._folder, self._providers, self._first = folder, list(providers), first
        session, self.description = self._open(first)
        self._sessions, usable = {first: session}, self.description
        if usable.stages and not os.path.isdir(folder / STAGE_FOLDER):
            with naming(folder):
                usable = usable.without_stages()
        self.hnet_contract, self.rnet_contract = usable.hnet, usable.rnet
        for stage in usable.stages:
            self._path_of(stage)

    def run(self, stage: str, *inputs: Array) -> list[Array]:
        session = self.net(stage)
        names = (each.name for each in session.get_inputs())
        options = _library().RunOptions()
        if inputs[0].size > _LARGE_INPUT:
            options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
        outputs: list[Array] = session.run(None, dict(zip(names, inputs, strict=True)), options)
        return outputs

    def constants(self) -> Mapping[str, Any]:
        return self.description.constants

    def net(self, name: str) -> "InferenceSession":
        if name not in self._sessions:
            session, description = self._open(name)
            if description != self.description:
                raise InputError(
                    f"{self._folder}: {file_name(name)} and {file_name(self._first)} are of "
                    "different models; export them again"
                )
            self._sessions[name] = session
        return self._sessions[name]

    def _path_of(self, stage: str) -> Path:
        if not os.path.isfile(path := self._folder / file_name(stage)):
            raise InputError(
                f"{path} does not exist; give the folder that `stego export onnx` wrote"
            )
        return path

    def _open(self, stage: str) -> tuple["InferenceSession", Description]:
        path, options = self._path_of(stage), _library().SessionOptions()
        options.intra_op_num_threads = thread_count()
        options.enable_mem_pattern = False  # It would keep a second block for each size of photo.
        # Each session has threads of its own, which would keep the cores from the others'.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        with naming(path):
            try:
                session = _library().InferenceSession(path.read_bytes(), options, self._providers)
            except Exception as error:  # ONNX Runtime's errors have no other base class.
                raise InputError(f"ONNX Runtime cannot open it: {error}") from None
            metadata = session.get_modelmeta().custom_metadata_map
            return session, Description.from_json(metadata.get(METADATA_KEY, ""))


def providers_for(device: str) -> Sequence[Any]:
    """Returns the execution providers for a `--device`."""
    kind, _, index = device.partition(":")
    if device in CPU_DEVICES:
        return CPU_PROVIDERS
    has_cuda = "CUDAExecutionProvider" in _library().get_available_providers()
    if has_cuda and kind == "cuda" and (index or "0").isdecimal():
        return [("CUDAExecutionProvider", {"device_id": int(index or 0)}), *CPU_PROVIDERS]
    choices = "cpu or cuda" if has_cuda else "cpu, or install onnxruntime-gpu for cuda"
    raise InputError(f"this ONNX Runtime cannot use device {device!r}; choose {choices}")


@cache
def _library() -> ModuleType:
    library = importlib.import_module("onnxruntime")
    library.disable_telemetry_events()  # For a program that has imported it before stego.
    return library
