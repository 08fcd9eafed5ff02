import json
import os
import re

import pytest
import yaml

import stego

from helpers import ROOT, SAMPLE_FILES, TINY, TINY_LATTICE, photo, python, set_flags


@pytest.mark.slow
def test_the_wheel_trains_scores_and_reveals_outside_the_checkout(tmp_path, installed_wheel):
    assert (installed_wheel / "stego/_bundled/data/samples/CREDITS.csv").is_file()
    env = {**os.environ, "PYTHONPATH": str(installed_wheel)}
    flags = set_flags({**TINY, **TINY_LATTICE, "out_dir": "run"})
    python("-m", "stego.train", "--config", "quickstart", *flags, env=env)
    assert str(installed_wheel) in (tmp_path / "run/config.yaml").read_text()
    scored = python(
        "-m", "stego.evaluate", "--checkpoint", "run", "--images", "run/val.txt", env=env
    )
    assert "secret, jpeg:80" in scored.stdout
    python(
        "-m",
        "stego",
        "reveal",
        ROOT / "tests/containers/picture-1/normal.jpg",
        "-o",
        "a.png",
        env=env,
    )
    assert (installed_wheel / "stego/_bundled/data/models/picture-1.md").is_file()


@pytest.mark.parametrize("module", ["stego", "stego.train", "stego.evaluate", "stego.export"])
def test_help_needs_no_torch(module):
    result = python("-X", "importtime", "-m", module, "--help")
    assert result.stdout.startswith("usage: stego")
    assert "stego.cli" in result.stderr
    assert "torch" not in result.stderr


@pytest.mark.parametrize(
    "command",
    [
        ["hide", "bad.jpg", "--secret", SAMPLE_FILES[0], "-o", "out.jpg"],
        ["hide", SAMPLE_FILES[0], "--secret", "bad.jpg", "-o", "out.jpg"],
        ["reveal", "bad.jpg", "-o", "out.jpg"],
        ["train", "--config", "bad.jpg"],
    ],
    ids=["cover", "secret", "container", "settings"],
)
def test_a_bad_file_is_refused_without_the_wait_for_torch(command, tmp_path):
    (tmp_path / "bad.jpg").write_bytes(SAMPLE_FILES[0].read_bytes()[:2000])
    program = "import sys, stego.cli; print(stego.cli.main(sys.argv[1:]), 'torch' in sys.modules)"
    result = python("-c", program, *command)
    assert result.stdout == "2 False\n"
    assert "bad.jpg" in result.stderr


@pytest.mark.slow
def test_inference_needs_no_trainer_or_compiler(trained):
    command = ["reveal", SAMPLE_FILES[0], "-o", "own.png", "--model", trained]
    program = "import sys, stego.cli; assert not stego.cli.main(sys.argv[1:]); print(*sys.modules)"
    modules = python("-c", program, *command).stdout.split()
    assert "torch" in modules
    assert not {"stego.lab.training", "torch._dynamo", "kornia", "matplotlib"} & set(modules)


@pytest.mark.slow
def test_hiding_and_revealing_import_no_torch_and_leave_nothing_at_home(tmp_path):
    photo(0, (256, 256)).save("cover.png")
    hide = ["hide", "cover.png", "--mark", "a", "--survive", "noise:0.01+blur:0.5", "-o", "c.jpg"]
    program = (
        "import json, sys, stego.cli, PIL.Image\n"
        "assert not any(map(stego.cli.main, json.loads(sys.argv[1])))\n"
        "assert stego.reveal(stego.hide(PIL.Image.open('cover.png'), 'a')) == 'a'\n"
        "print('', *sys.modules)"
    )
    # ONNX Runtime's telemetry would keep a device ID there.
    (home := tmp_path / "home").mkdir()
    env = {name: value for name, value in os.environ.items() if not name.startswith(("ORT", "XDG"))}
    commands = json.dumps([hide, ["reveal", "c.jpg"]])
    modules = python("-c", program, commands, env={**env, "HOME": str(home)}).stdout.split()
    assert "onnxruntime" in modules
    assert not {"torch", "stego.lab"} & set(modules)
    assert list(home.iterdir()) == []


def test_ctrl_c_while_the_commands_are_imported_gives_no_traceback():
    program = (
        "import sys\n"
        "def interrupt(event, details):\n"
        "    if event == 'import' and details[0] in ('numpy', 'PIL', 'tqdm', 'yaml'):\n"
        "        raise KeyboardInterrupt\n"
        "sys.addaudithook(interrupt)\n"
        "import stego.cli\n"
        "print(stego.cli.main(['--help']))"
    )
    assert python("-c", program).stdout == "130\n"


def test_every_public_name_resolves_and_is_documented():
    manual = (ROOT / "docs" / "python.md").read_text()
    assert all(getattr(stego, name) for name in stego.__all__)
    assert set(re.findall(r"`stego\.(\w+)", manual)) == set(stego.__all__)


def test_the_citation_names_this_version():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))
    assert citation["version"] == stego.__version__
