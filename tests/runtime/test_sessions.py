"""ONNX Runtime's failures, its options on CUDA, and forks."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import onnxruntime
import pytest
from onnx import helper

import stego
import stego.cli
from stego.runtime.contract import Contract
from stego.runtime.onnx_folder import Description
from stego.system.bundled import MODELS

from helpers import photo, python_without
from kept_containers import KEPT

CUDA = "CUDAExecutionProvider"
CPU = "CPUExecutionProvider"


def write_graph(name, inputs, body):
    """Writes one of a plain model's two nets into the folder `nets`, from ONNX's text format."""
    images = ", ".join(f"float[n, 3, h, w] {each}" for each in inputs)
    header = '<ir_version: 9, opset_import: ["": 18]>'
    graph = onnx.parser.parse_model(
        f"{header} net ({images}) => (float[a, b, c, d] out) {{{body}}}"
    )
    helper.set_model_props(graph, {"stego": Description(None, Contract(), Contract()).to_json()})
    onnx.save(graph, f"nets/{name}.onnx")


@pytest.fixture
def reveal(capfd):
    """Reveals with the folder `nets`, and gives the status and all that any library printed."""
    Path("nets").mkdir()
    write_graph("hnet", ["covers", "secrets"], "out = Identity(covers)")
    write_graph("rnet", ["images"], "out = Identity(images)")
    photo(0, (64, 48)).save("photo.png")

    def run():
        status = stego.cli.main(["reveal", "photo.png", "--model", "nets", "-o", "out.png"])
        out, err = capfd.readouterr()
        assert (out, len(err.splitlines()), Path("out.png").exists()) == ("", 1, False)
        assert str(Path("nets/rnet.onnx")) in err
        return status, err

    return run


def test_a_graph_that_fails_at_this_size_is_named_with_its_cause(reveal):
    body = "shape = Constant<value_ints = [1, 3, 32, 32]>() out = Reshape(images, shape)"
    write_graph("rnet", ["images"], body)
    status, message = reveal()
    assert status == 3
    assert "on an input of 1x3x48x64" in message
    assert "cannot be reshaped" in message


def test_a_graph_that_wants_a_petabyte_runs_out_of_memory(reveal):
    body = "shape = Constant<value_ints = [30000000000, 3, 48, 64]>() out = Expand(images, shape)"
    write_graph("rnet", ["images"], body)
    status, message = reveal()
    assert status == 3
    assert "not enough memory to run it" in message


def test_a_graph_with_other_inputs_is_refused(reveal):
    write_graph("rnet", ["covers", "secrets"], "out = Identity(covers)")
    status, message = reveal()
    assert status == 2
    assert "its inputs are covers, secrets" in message


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda graph: b"", "cannot open it"),
        (lambda graph: graph[: len(graph) // 2], "cannot open it"),
        (lambda graph: graph.replace(b"Identity", b"Imagined"), "Imagined"),
        (lambda graph: graph.replace(b"written_by", b"written\xffby"), "was not written by"),
        (lambda graph: graph.replace(b'"version": 3', b'"version": 2'), "was not written by"),
    ],
    ids=["empty", "cut short", "unknown operator", "metadata is no UTF-8", "wrong version"],
)
def test_a_damaged_graph_is_refused(reveal, damage, cause):
    path = Path("nets/rnet.onnx")
    path.write_bytes(damage(path.read_bytes()))
    status, message = reveal()
    assert status == 2
    assert cause in message


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("std::bad_alloc")], ids=repr)
def test_a_lack_of_memory_at_opening_is_not_blamed_on_the_graph(reveal, monkeypatch, error):
    def run_out(*_):
        raise error

    monkeypatch.setattr(onnxruntime.InferenceSession, "_create_inference_session", run_out)
    status, message = reveal()
    assert status == 3
    assert "not enough memory to open it" in message


def test_a_broken_onnx_runtime_is_not_taken_for_nothing_found():
    program = "import stego.cli; sys.exit(stego.cli.main(sys.argv[1:]))"
    done = python_without(["onnxruntime"], program, "reveal", KEPT / "mark-2/subtle.jpg")
    assert done.returncode == 3
    assert "ONNX Runtime does not load" in done.stderr


@pytest.fixture
def given_providers(monkeypatch):
    """Imitates a GPU build. Gives the list of the providers that each session was asked for."""
    given, real = [], onnxruntime.InferenceSession

    def on_the_cpu(graph, options, providers, **more):
        given.append(providers)
        return real(graph, options, [CPU], **more)

    monkeypatch.setattr(onnxruntime, "InferenceSession", on_the_cpu)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    shutil.copytree(MODELS / "file-2", "nets")
    return given


def test_device_cuda_turns_tf32_off(given_providers):
    stego.load("nets", device="cuda:1")
    assert given_providers == [[(CUDA, {"device_id": 1, "use_tf32": 0}), CPU]] * 2


@pytest.mark.parametrize(
    ("asked", "expected"),
    [(CUDA, {"use_tf32": 0}), ((CUDA, {"use_tf32": 1}), {"use_tf32": 1})],
    ids=["by name", "turned on"],
)
def test_a_callers_cuda_provider_has_tf32_only_on_request(given_providers, asked, expected):
    stego.load_onnx("nets", providers=["TensorrtExecutionProvider", asked])
    assert given_providers[0] == ["TensorrtExecutionProvider", (CUDA, expected)]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_a_forked_child_exits_normally_whether_or_not_it_runs_a_graph():
    program = """
import os, signal, sys, stego
from PIL import Image

photo = Image.open(sys.argv[1])
assert stego.reveal(photo, model="message") == "Meet at noon"
session_alone = stego.load_onnx(sys.argv[2]).rnet
for does_reveal in (False, True):
    if os.fork() == 0:
        signal.alarm(60)  # A child that hangs must not outlive the test.
        if does_reveal:
            assert stego.reveal(photo, model="message") == "Meet at noon"
        sys.exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
print(stego.reveal(photo, model="message"))
"""
    command = [sys.executable, "-c", program, KEPT / "message-1/subtle.jpg", MODELS / "file-2"]
    # With one thread, a session starts none of its own.
    env = {**os.environ, "OMP_NUM_THREADS": "3"}
    assert subprocess.check_output(command, env=env, text=True) == "0\n0\nMeet at noon\n"
