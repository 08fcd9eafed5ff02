import os

import pytest

import stego

from helpers import ROOT, SAMPLE_FILES, TINY, TINY_LATTICE, python, set_flags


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


def test_inference_needs_no_trainer(trained):
    program = (
        "import sys, stego, PIL.Image\n"
        "stego.load(sys.argv[1]).reveal(PIL.Image.open(sys.argv[2]))\n"
        "print(*sys.modules)"
    )
    modules = python("-c", program, trained, SAMPLE_FILES[0]).stdout.split()
    assert "stego.api.model" in modules
    assert "stego.training" not in modules
    assert "torch._dynamo" not in modules


def test_every_public_name_resolves_and_is_documented():
    manual = (ROOT / "docs" / "python.md").read_text()
    for name in stego.__all__:
        assert getattr(stego, name)
        assert f"stego.{name}" in manual
