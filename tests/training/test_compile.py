import functools

import pytest
import torch

import stego

from helpers import TINY_LATTICE, metric_lines, stored_tensors, tiny_settings, train_command


@pytest.fixture
def compile_with(monkeypatch):
    """Swaps the code generator, which takes a minute and a C++ compiler."""
    yield lambda backend: monkeypatch.setattr(
        torch, "compile", functools.partial(torch.compile, backend=backend)
    )
    torch.compiler.reset()


@pytest.mark.parametrize("nets", [{}, TINY_LATTICE], ids=["blocks", "lattice"])
@pytest.mark.slow
def test_compiled_nets_train_alike_and_are_saved_under_their_own_names(photos, compile_with, nets):
    graphs = []
    compile_with(lambda graph, _: graphs.append(graph) or graph)
    plain = stego.fit(tiny_settings(photos, "plain", nets))
    compiled = stego.fit(tiny_settings(photos, "compiled", {**nets, "train.compile": True}))
    assert len(graphs) >= 2
    assert len(metric_lines(compiled, "val")) == 2
    torch.testing.assert_close(*(stored_tensors(r / "last.safetensors") for r in (plain, compiled)))


def test_a_compiler_that_fails_gives_advice(photos, cli, compile_with):
    def broken(*_):
        raise OSError("no compiler")

    compile_with(broken)
    status, _, err = cli(*train_command(photos, {"train.compile": "true"}))
    assert status == 3
    assert "set train.compile=false" in err
