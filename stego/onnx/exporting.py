"""Writing a model's two graphs."""

import copy
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from stego.codec.model import Model
from stego.errors import StegoError
from stego.extras import require
from stego.files import check_writable_file, write_folder
from stego.models.lattice.nets import LatticeHnet
from stego.models.nets import Nets, size_multiple
from stego.onnx.description import HNET, METADATA_KEY, RNET, Description
from stego.onnx.graphs import Graph, graphs_of

_OPSET = 18


def export_onnx(model: Model, folder: str | os.PathLike[str], *, force: bool = False) -> None:
    """Write `hnet.onnx` and `rnet.onnx`: both, or neither."""
    require("onnx", "exporting ONNX", "onnx", "onnxscript")
    target = Path(folder).expanduser()
    for name in (HNET, RNET):
        check_writable_file(target / name, replace=force)
    nets = copy.deepcopy(Nets(model.hnet, model.rnet)).cpu().eval().requires_grad_(False)
    lattice = nets.hnet if isinstance(nets.hnet, LatticeHnet) else None
    description = Description(
        model_sha256=model.sha256,
        hnet_multiple=size_multiple(nets.hnet),
        rnet_multiple=size_multiple(nets.rnet),
        min_side=getattr(nets.hnet, "min_side", 1),
        bits=nets.bits,
        carriers=lattice.carriers.count if lattice else 0,
        fingerprint=lattice.fingerprint.hex() if lattice else "",
    )
    named = zip((HNET, RNET), graphs_of(nets), strict=True)
    files = ((name, _exported(name, graph, description)) for name, graph in named)
    write_folder(target, files, replace=force)


def _exported(name: str, graph: Graph, description: Description) -> bytes:
    examples, free_axes = zip(*graph.inputs.values(), strict=True)
    try:
        with _quietly():
            program = torch.onnx.export(
                graph.module.eval(),
                examples,
                input_names=list(graph.inputs),
                output_names=graph.outputs,
                dynamic_shapes=tuple(axes or None for axes in free_axes),
                opset_version=_OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise StegoError(f"torch cannot export {name}: {cause}") from error
    assert program is not None
    # The exporter's notes on each node name files on the machine that it ran on.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    program.model.metadata_props[METADATA_KEY] = description.to_json()
    content: bytes = program.model_proto.SerializeToString()
    return content


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter reports on its own insides, which users can do nothing about."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
