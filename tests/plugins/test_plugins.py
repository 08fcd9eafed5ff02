import json
import os
import pickle
import shutil
import sys
from pathlib import Path

import pytest
import torch

import stego
from stego import plugins as loading
from stego.attacks.chain import parse_attack

from helpers import (
    ROOT,
    SAMPLE_FILES,
    TINY,
    in_training,
    metric_lines,
    photo,
    same_pixels,
    same_weights,
    set_flags,
)

EXAMPLE = ROOT / "examples" / "plugin.py"
OWN_PARTS = {
    "model.kind": "twin",
    "secret.kind": "stripes",
    "attacks": "[{kind: darken, power: 1.2}, jpeg]",
    "train.secret_loss": "[charbonnier]",
    "train.val_attack": "darken:1.1+jpeg:80",
    "train.schedule": "constant",
}
IMPORTS = "import torch, stego\nfrom torch import nn\nfrom pathlib import Path\n"
NET = """
class Net(nn.Module):
    def __init__(self, outputs):
        super().__init__()
        self.layer = nn.Conv2d(3, outputs, 1)
    def forward(self, images, *more):
        return self.layer(images)
"""


@pytest.fixture(autouse=True)
def forget(unregister, monkeypatch, tmp_path):
    """Each call leaves the process as a new one would be, with no plug-in loaded."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def forget():
        unregister()
        for name in [name for name in sys.modules if name.partition(".")[0] in loading._packages]:
            del sys.modules[name]
        loading._packages.clear()
        loading._flags.clear()

    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield forget
    forget()


@pytest.fixture
def train(photos):
    def command(plugin, overrides):
        settings = {key: value for key, value in TINY.items() if key != "model.depth"}
        if "model.kind" in overrides:
            del settings["model.width"]
        flags = set_flags({**settings, "data.train": photos, **overrides})
        return ["train", "--plugin", plugin, "--config", "blocks", *flags]

    return command


def written(code, name="mine.py"):
    Path(name).write_text(IMPORTS + code)
    return name


@pytest.mark.slow
def test_a_run_of_own_parts_resumes_exactly_with_loader_workers(cli, train, forget):
    settings = {**OWN_PARTS, "data.workers": 1, "data.cache_gb": 0}
    assert cli(*train(EXAMPLE, settings), "--resume", "whole").status == 0
    assert cli(*train(EXAMPLE, {**settings, "train.max_steps": 3}), "--resume", "broken")[0] == 0
    forget()
    more = ["--resume", "broken", "--set", "train.max_steps=6"]
    assert cli("train", "--plugin", EXAMPLE, *more).status == 0
    assert same_weights("whole", "broken")
    assert {"loss_clipped", "loss_r_charbonnier"} < set(metric_lines("whole", "train")[0])
    model = stego.load("whole")
    assert model.hnet.eye is model.rnet.eye


@pytest.mark.slow
def test_someone_elses_run_imports_no_code_and_names_the_flag(cli, refused, train, forget, photos):
    Path("theirs.py").write_text(EXAMPLE.read_text() + "\nopen('imported', 'w').close()\n")
    assert cli(*train("theirs.py", OWN_PARTS), "--resume", "run").status == 0
    shutil.copy("theirs.py", "run")
    forget()
    os.remove("imported")
    for command in [
        ["train", "--resume", "run"],
        ["train", "--config", "run/config.yaml"],
        ["evaluate", "--checkpoint", "run", "--images", photos],
        ["evaluate", "--checkpoint", "run/best.safetensors", "--images", photos],
        ["export", "onnx", "--checkpoint", "run", "-o", "onnx"],
        ["report", "run", "-o", "r.html"],
        ["reveal", SAMPLE_FILES[0], "--model", "run", "-o", "a.png"],
    ]:
        assert "add --plugin theirs.py" in refused(*command)
    assert not Path("imported").exists()


def test_the_environment_a_module_and_an_entry_point_each_load_one(cli, monkeypatch, photos):
    for name in ("one", "two", "three"):
        written(f"stego.register_metric('{name}')(lambda a, b: {len(name)})", f"from_{name}.py")
    monkeypatch.setenv("STEGO_PLUGINS", "from_one.py")
    Path("extra-1.dist-info").mkdir()
    Path("extra-1.dist-info/METADATA").write_text("Name: extra\nVersion: 1\n")
    Path("extra-1.dist-info/entry_points.txt").write_text("[stego.plugins]\nx = from_three\n")
    monkeypatch.syspath_prepend(Path.cwd())
    flags = ["--images", photos, "--size", 32, "--metric", "one", "two", "three", "--json", "r"]
    twice = ["--plugin", "from_two", "--plugin", "./from_two.py"]
    assert cli("evaluate", *twice, "--checkpoint", "lsb", *flags).status == 0
    container = json.loads(Path("r").read_text())["container"]
    assert [container[name] for name in ("one", "two", "three")] == [3, 3, 5]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"model.kind": "twim"}, "did you mean twin?"),
        ({"model.kind": "twin", "model.widht": 3}, "did you mean model.width?"),
        ({"model.kind": "twin", "model.width": "wide"}, "model.width should be a whole number"),
        ({"attacks": "[{kind: darken, powr: 2}]"}, "power"),
        ({"train.secret_loss": "[charbonier]"}, "did you mean charbonnier?"),
        ({"train.val_attack": "darken:much"}, "power"),
    ],
)
def test_a_plugins_settings_are_checked(refused, train, overrides, message):
    assert message in refused(*train(EXAMPLE, overrides))


@pytest.mark.parametrize(
    ("code", "overrides", "message"),
    [
        (
            NET + "stego.register_model('x')(lambda: (Net(3), Net(2)))",
            {"model.kind": "x"},
            "rnet should return",
        ),
        (NET + "stego.register_model('x')(lambda: Net(3))", {"model.kind": "x"}, "two modules"),
        (
            "stego.register_loss('x')(lambda a, b: a - b)",
            {"train.secret_loss": "[x]"},
            "the loss 'x' of mine.py should return a tensor of one number",
        ),
        (
            "stego.register_loss('x')(lambda a, b: torch.tensor(1.0))",
            {"train.secret_loss": "[x]"},
            "has no gradient",
        ),
        (
            "stego.register_attack('x')(lambda images: images[:, :1])",
            {"attacks": "[{kind: none, weight: 1e6}, x]"},
            "the attack 'x' of mine.py should return",
        ),
        (
            "@stego.register_sampler('x')\nclass S:\n def __init__(self, size): pass\n"
            " def sample(self, n): return torch.rand(n, 3, 5, 5), None",
            {"secret.kind": "x"},
            "3, 5, 5); data.image_size asks for",
        ),
        ("stego.register_loss('mse')(lambda a, b: 0)", {}, "already a loss 'mse', from stego"),
        ("for _ in 'ab': stego.register_loss('x')(lambda a, b: 0)", {}, "already a loss 'x'"),
        ("stego.register_attack('a:b')", {}, "lower-case letters"),
        ("stego.register_loss('x')(lambda a, b, weight=1: 0)", {}, "a setting called weight"),
        ("\n1 / 0", {}, "mine.py, line 5: ZeroDivisionError"),
        ("def (", {}, "mine.py, line 4: SyntaxError"),
    ],
)
def test_a_faulty_part_gets_one_message(refused, train, code, overrides, message):
    assert message in refused(*train(written(code), overrides))


def test_a_faulty_metric_or_method_gets_one_message(refused, forget, photos):
    plugin = written(
        "stego.register_metric('x')(lambda a, b: [1, 2])\n"
        "@stego.register_method('small')\nclass M:\n"
        " def hide(self, cover, secret): return cover.resize((8, 8))\n"
        " def reveal(self, container): return container"
    )
    evaluate = ["evaluate", "--plugin", plugin, "--images", photos, "--json", "r", "--checkpoint"]
    assert "one finite number" in refused(*evaluate, "lsb", "--metric", "x")
    assert "of the cover's size" in refused(*evaluate, "small")


@pytest.mark.parametrize("name", ["gone.py", "gone", "folder/gone.py"])
def test_a_missing_plugin_is_named(refused, train, name):
    assert name in refused(*train(name, {}))


def test_an_error_in_a_plugin_shows_its_file_and_line(cli, train):
    plugin = written("@stego.register_loss('x')\ndef x(a, b):\n    return a @ torch.ones(7, 7)")
    status, _, err = cli(*train(plugin, {"train.secret_loss": "[x]"}))
    assert status == 3
    assert "mine.py, line 6: RuntimeError" in err
    assert not Path("runs").exists()


def test_an_attack_without_a_gradient_passes_one_straight_through_and_is_seeded():
    stego.register_attack("rough")(lambda images: images.detach() * 0.5 + torch.rand(1) / 4)
    attack, images = parse_attack("rough"), torch.rand(2, 3, 8, 8, requires_grad=True)
    in_training(attack, images, images).image.sum().backward()
    assert torch.equal(images.grad, torch.ones_like(images))
    assert same_pixels(*(attack.on_image(photo(), photo()).image for _ in range(2)))


def test_settings_with_own_parts_can_be_sent_to_another_process():
    loading.load_plugins([str(EXAMPLE)])
    settings = stego.load_settings("blocks", {"model.kind": "twin", "attacks": ["darken"]})
    assert pickle.loads(pickle.dumps(settings)) == settings
