"""Runs an exported model's stages in ONNX Runtime."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stego.errors import InputError, naming
from stego.images.arrays import Array
from stego.runtime.contract import Runtime
from stego.runtime.onnx_folder import METADATA_KEY, STAGE_FOLDER, Description, file_name
from stego.runtime.onnx_sessions import CUDA_PROVIDER, has_cuda, open_session, run_session
from stego.system.sharing import thread_count

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

CPU_PROVIDERS = ("CPUExecutionProvider",)
CPU_DEVICES = ("auto", "cpu", "cpu:0")
"""`auto` is one of them, since a graph has finished before torch could have found a GPU."""


class OnnxRuntime(Runtime):
    """A graph is opened when it is first run, so revealing never waits for Hnet's."""

    def __init__(
        self,
        folder: Path,
        providers: Sequence[Any],
        first: str = "rnet",
        tile_reach: int | None = None,
    ) -> None:
        """The graph of the stage `first` describes the model."""
        self._folder, self._providers, self._first = folder, list(providers), first
        self.tile_reach = tile_reach
        session, self.description = self._open(first)
        # Sessions are kept by process, since a forked child lacks the threads of its parent's.
        self._sessions = {(os.getpid(), first): session}
        usable = self.description
        if usable.stages and not os.path.isdir(folder / STAGE_FOLDER):
            with naming(folder):
                usable = usable.without_stages()
        self.hnet_contract, self.rnet_contract = usable.hnet, usable.rnet
        for stage in usable.stages:
            self._path_of(stage)

    def run(self, stage: str, *inputs: Array) -> list[Array]:
        return run_session(self.net(stage), self._folder / file_name(stage), inputs)

    def constants(self) -> Mapping[str, Any]:
        return self.description.constants

    def net(self, name: str) -> "InferenceSession":
        key = os.getpid(), name
        if key not in self._sessions:
            session, description = self._open(name)
            if description != self.description:
                raise InputError(
                    f"{self._folder}: {file_name(name)} and {file_name(self._first)} are of "
                    "different models; export them again"
                )
            self._sessions[key] = session
        return self._sessions[key]

    def _path_of(self, stage: str) -> Path:
        if not os.path.isfile(path := self._folder / file_name(stage)):
            raise InputError(
                f"{path} does not exist; give the folder that `stego export onnx` wrote"
            )
        return path

    def _open(self, stage: str) -> tuple["InferenceSession", Description]:
        path = self._path_of(stage)
        session = open_session(path, self._providers, 1 if self.tile_reach else thread_count())
        with naming(path):
            return session, Description.from_json(_stored_description(session))


def _stored_description(session: "InferenceSession") -> str:
    """Returns the JSON in the graph's metadata, or an empty text if it has none to read."""
    try:
        return str(session.get_modelmeta().custom_metadata_map[METADATA_KEY])
    except (KeyError, UnicodeDecodeError):
        return ""


def providers_for(device: str) -> Sequence[Any]:
    """Returns the execution providers for a `--device`."""
    kind, _, index = device.partition(":")
    if device in CPU_DEVICES:
        return CPU_PROVIDERS
    if has_cuda() and kind == "cuda" and (index or "0").isdecimal():
        return [(CUDA_PROVIDER, {"device_id": int(index or 0)}), *CPU_PROVIDERS]
    choices = "cpu or cuda" if has_cuda() else "cpu, or install onnxruntime-gpu for cuda"
    raise InputError(f"this ONNX Runtime cannot use device {device!r}; choose {choices}")
