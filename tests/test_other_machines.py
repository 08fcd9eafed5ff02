"""What differs on other systems, imitated here."""

import errno
import mimetypes
import os
import sys
import threading

import pytest
import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

import stego
from stego.lab.nets.mark.visibility import visibility
from stego.lab.tensors import to_tensor
from stego.system import terminal
from stego.system.bundled import MODELS
from stego.ui.server import page_app

from helpers import photo, python, same_pixels

COVER = photo(0, (256, 256))


class Tf32Convolutions(TorchFunctionMode):
    """Rounds their inputs to 10 bits where CUDA would."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is functional.conv2d and torch.backends.cudnn.allow_tf32:
            bits = (each.contiguous().view(torch.int32) for each in args[:2])
            args = (*(((x + 0x1000) & ~0x1FFF).view(torch.float32) for x in bits), *args[2:])
        return function(*args, **(kwargs or {}))


def test_tf32_changes_no_container_and_stays_as_the_caller_had_it():
    model = stego.load(MODELS / "mark-1.safetensors", device="cpu")
    torch.set_float32_matmul_precision("high")
    try:
        with Tf32Convolutions():
            container = model.hide(COVER, "a")
        assert torch.get_float32_matmul_precision() == "high"
    finally:
        torch.set_float32_matmul_precision("highest")
    assert torch.backends.cudnn.allow_tf32
    assert same_pixels(container, model.hide(COVER, "a"))


def test_nor_the_estimate_of_visibility_that_training_uses():
    covers, residuals = to_tensor(COVER), torch.full((1, 1, 256, 256), 0.004)
    with Tf32Convolutions():
        rounded = visibility(covers, residuals)
    assert rounded.item() == pytest.approx(visibility(covers, residuals).item(), rel=0.01)


@pytest.mark.parametrize("start", ["stego.cli.main(['train'])", "stego.Settings"])
def test_idle_threads_are_told_to_sleep_before_torch_is_imported(start):
    program = (
        "import os, sys, stego.cli\n"
        "def report(event, details):\n"
        "    if event == 'import' and details[0] == 'torch':\n"
        "        print(os.environ.get('OMP_WAIT_POLICY'), flush=True), os._exit(0)\n"
        f"sys.addaudithook(report)\n{start}\nimport torch"
    )
    plain = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"}
    assert python("-c", program, env=plain).stdout == "PASSIVE\n"
    assert python("-c", program, env={**plain, "OMP_WAIT_POLICY": "ACTIVE"}).stdout == "ACTIVE\n"


def test_the_pages_files_have_their_types_whatever_the_registry_says(monkeypatch):
    monkeypatch.setattr(mimetypes, "guess_type", lambda *_: ("text/plain", None))
    client = page_app().test_client()
    types = [client.get(f"/static/page.{suffix}").mimetype for suffix in ("js", "css")]
    assert types == ["text/javascript", "text/css"]


@pytest.mark.parametrize("code", [errno.EPIPE, errno.EINVAL])
def test_a_pipes_reader_may_quit(monkeypatch, code):
    def write(_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(terminal, "reader_left", threading.Event())
    with open("out", "w") as stream:
        stream.write = write
        monkeypatch.setattr(sys, "stdout", stream)
        terminal.say("a line")
    assert terminal.reader_left.is_set()
