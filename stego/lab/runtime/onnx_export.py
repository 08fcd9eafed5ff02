"""Writes each of a model's stages as an ONNX graph."""

import copy
import logging
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn

from stego.errors import StegoError
from stego.lab.nets.base import Axis, Input, Nets, Stage
from stego.lab.runtime.onnx_check import check_graphs
from stego.runtime.onnx_folder import METADATA_KEY, WHOLE_NETS, Description, file_name
from stego.system.extras import require
from stego.system.files import check_writable_file, write_folder

_OPSET = 18


def write_onnx(
    nets: Nets, sha256: str | None, folder: Path, force: bool, only: Collection[str] = ()
) -> None:
    """Writes all graphs, or none. `only` leaves out the stages that it does not name."""
    require("onnx", "exporting ONNX", "onnx", "onnxscript")
    nets = copy.deepcopy(nets).cpu().eval().requires_grad_(False)
    stages = [name for name in nets.stages() if name in only or not only]
    for name in stages:
        check_writable_file(folder / file_name(name), replace=force)
    own_stages = [name for name in stages if name not in WHOLE_NETS]
    description = Description(sha256, *nets.contracts, own_stages, nets.constants())
    graphs = {file_name(name): _graph(nets, name, description) for name in stages}
    # A family's stages need inputs that only its scheme can make, and its tests compare them.
    if description.rnet.format is None and not only:
        check_graphs(nets, graphs)
    write_folder(folder, graphs.items(), replace=force)


class _StageModule(nn.Module):
    """The exporter takes only modules, and finds their weights by walking them."""

    def __init__(self, nets: Nets, stage: Stage) -> None:
        super().__init__()
        self.nets, self.stage = nets, stage

    def forward(self, inputs: list[Tensor]) -> Tensor | tuple[Tensor, ...]:
        return self.stage.function(*inputs)


def _graph(nets: Nets, name: str, description: Description) -> bytes:
    stage = nets.stages()[name]
    inputs = stage.inputs.values()
    try:
        with _quietly():
            program = torch.onnx.export(
                _StageModule(nets, stage).eval(),
                (list(map(_example, inputs)),),
                input_names=list(stage.inputs),
                output_names=stage.outputs,
                dynamic_shapes=(list(map(_free_axes, inputs)),),
                opset_version=_OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise StegoError(f"torch cannot export {file_name(name)}: {cause}") from error
    assert program is not None
    # The exporter's notes on each node name files on the machine that it ran on.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    program.model.metadata_props[METADATA_KEY] = description.to_json()
    content: bytes = program.model_proto.SerializeToString()
    return content


def _example(given: Input) -> Tensor:
    lengths = [axis.example if isinstance(axis, Axis) else axis for axis in given.shape]
    return torch.ones(lengths, dtype=given.dtype)


def _free_axes(given: Input) -> dict[int, str] | None:
    return {n: axis.name for n, axis in enumerate(given.shape) if isinstance(axis, Axis)} or None


@contextmanager
def _quietly() -> Iterator[None]:
    """Silences the exporter's reports on its own insides, which users can do nothing about."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
