import functools
import shutil

import pytest
import torch
from torch._dynamo.utils import counters

import stego
from stego.lab.training.run_folder import RunFolder
from stego.lab.training.trainer import Trainer

from helpers import TINY_LATTICE, metric_lines, stored_tensors, tiny_settings, train_command

SMALLER = {
    # The tensor codec is the one that a GPU takes.
    "quickstart": {f"attacks.{number}.backend": "tensor" for number in range(2)},
    "reference": {"data.image_size": 128, "data.val_size": 128},
    "hidden": {"data.image_size": 64, "data.val_size": 64},
    "mark": {"model.width": 16, "data.val_size": 128},
}
RAMPED = {
    "quickstart": {"attacks.0.quality": [20, 50]},
    "reference": {"attacks.0.quality": [20, 50]},
    "hidden": {"attacks.4.sigma": 1, "attacks.1.keep": 0.5, "train.adversarial": 0.1},
    "mark": {"attacks.0.steps.0.scale": [0.7, 0.9], "attacks.10.steps.0.sigma": 2},
}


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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "most_graphs"), [("quickstart", 4), ("reference", 4), ("hidden", 12), ("mark", 17)]
)
def test_a_recipe_compiles_whole_and_only_in_its_warm_up(recipe, most_graphs, compile_with):
    changes = {"device": "cpu", "precision": "fp32", "data.batch_size": 2, "data.val_count": 1}
    changes |= SMALLER[recipe]
    ramp = {"train.beta": 3, "train.lr": 1e-5, "attacks.0.weight": 9, **RAMPED[recipe]}
    changes["phases"] = [{"step": 0, "ramp": 10, "set": ramp}]
    graphs = []
    compile_with(lambda graph, _: graphs.append(graph) or graph)
    counters.clear()

    def losses(is_compiled):
        settings = stego.load_settings(recipe, {**changes, "train.compile": is_compiled})
        trainer = Trainer(settings, RunFolder.with_new_name())
        with trainer.stepping() as step:
            for number in range(12):
                trainer.step.settings = trainer.step.timeline.at(number)
                torch.manual_seed(number)
                yield step().metrics["loss_sum"]

    plain, compiled = list(losses(False)), losses(True)
    assert next(compiled) == pytest.approx(plain[0], rel=1e-4)
    assert 3 <= (warm := len(graphs)) <= most_graphs
    assert list(compiled) == pytest.approx(plain[1:], rel=0.01)
    assert len(graphs) == warm
    assert not counters["graph_break"]


@pytest.mark.slow
def test_a_plug_ins_net_may_break_its_graph(photos, compile_with, unregister):
    class Hnet(torch.nn.Conv2d):
        def forward(self, covers, secrets):
            return covers + super().forward(secrets) * (1 if secrets.mean() > 0.4 else 0.5)

    stego.register_model("own")(lambda: (Hnet(3, 3, 1), torch.nn.Conv2d(3, 3, 1)))
    compile_with("aot_eager")
    for name, is_compiled in {"plain": False, "compiled": True}.items():
        stego.fit(tiny_settings(photos, name, {"model": "own", "train.compile": is_compiled}))
    torch.testing.assert_close(
        *(stored_tensors(f"{x}/last.safetensors") for x in ("plain", "compiled"))
    )


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("g++"), reason="the code generator needs a C++ compiler")
def test_torchs_own_code_generator_serves_all_sizes_with_one_graph(photos, unregister):
    class Hnet(torch.nn.Conv2d):
        def forward(self, covers, secrets):
            return covers + 0.1 * super().forward(secrets)

    stego.register_model("own")(lambda: (Hnet(3, 3, 1), torch.nn.Conv2d(3, 3, 3, padding=1)))
    steps = [{"kind": "blur", "sigma": 1}, {"kind": "crop", "keep": [0.3, 0.9]}]
    changes = {"model": "own", "attacks": [{"kind": "chain", "steps": steps}]}
    settings = tiny_settings(photos, "run", {**changes, "train.compile": True})
    with Trainer(settings, RunFolder.with_new_name()).stepping() as step:
        step()
        graphs = counters["stats"]["unique_graphs"]
        assert not any(step().skipped for _ in range(8))
    assert counters["stats"]["unique_graphs"] == graphs
    torch.compiler.reset()
