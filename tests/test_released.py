"""Programs and files from each release keep working. What is in released/ is never remade."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

import stego

from helpers import ROOT, logged_steps, metric_lines, photo, psnr, reopened
from public_interface import public_interface

RELEASES = sorted((ROOT / "tests" / "released").iterdir())
COVER, SECRET, TEXT, KEY = photo(0, (176, 144)), photo(19, (64, 48)), "Grüße", "clé"

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def stored(path):
    return json.loads(path.read_text(encoding="utf-8"))


def test_every_name_flag_and_setting_is_still_there_with_its_default(release):
    then, now = stored(release / "interface.json"), public_interface()
    for part in ("names", "flags", "settings"):
        assert [each for each in then[part] if each not in now[part]] == []
    for name, parameters in then["functions"].items():
        positional = [each for each in parameters if not each.startswith("*")]
        assert now["functions"][name][: len(positional)] == positional
        assert set(parameters) <= set(now["functions"][name])
        assert all("=" in each for each in set(now["functions"][name]) - set(parameters))


def test_settings_that_say_nothing_mean_the_same(release):
    def keys_of(then, now):
        return {key: keys_of(then[key], now[key]) for key in then} if type(then) is dict else now

    then = stored(release / "expected.json")["default_settings"]
    now = stego.load_settings({"data": {"train": "photos"}}).model_dump(mode="json")
    now["data"]["train"] = then["data"]["train"]
    assert keys_of(then, now) == then


def test_a_run_resumes_as_it_did_then(release, photos, cli):
    shutil.copytree(release / "run", "run")
    changes = ["--set", f"data.train={photos}", "train.max_steps=8"]
    assert cli("train", "--resume", "run", *changes).status == 0
    assert logged_steps("run") == list(range(1, 9))
    losses = [line["loss_sum"] for line in metric_lines("run", "train")[4:]]
    # Processors differ in the last bit, which can tip a pixel's rounding.
    assert losses == pytest.approx(stored(release / "expected.json")["resumed_losses"], rel=1e-3)


@pytest.mark.parametrize("name", [".", "last.safetensors", "checkpoints/step_00000004.safetensors"])
def test_a_runs_weights_hide_and_reveal(release, name):
    model = stego.load(release / "run" / name)
    assert model.reveal(model.hide(COVER, SECRET)).size == SECRET.size


def test_a_run_is_reported(release, photos, cli):
    assert cli("report", release / "run", "--images", photos / "00.png", "-o", "r.html").status == 0
    assert "Hnet&#39;s loss" in Path("r.html").read_text(encoding="utf-8")


def test_an_exported_picture_model_reveals_and_hides(release):
    folder = release / "onnx-lattice"
    model, container = stego.load_onnx(folder), Image.open(folder / "container.png")
    assert psnr(model.reveal(container, KEY), Image.open(folder / "revealed.png")) > 60
    assert psnr(model.hide(COVER, SECRET, key=KEY), container) > 55
    with pytest.raises(stego.NothingFound):
        model.reveal(container)
    with pytest.raises(stego.InputError, match="one strength"):
        model.hide(COVER, SECRET, "strong")


def test_an_exported_message_model_reveals_and_hides(release):
    folder = release / "onnx-message"
    model = stego.load_onnx(folder)
    assert model.reveal(Image.open(folder / "container.png"), KEY) == TEXT
    assert model.reveal(reopened(model.hide(COVER, TEXT), "JPEG", quality=90)) == TEXT
    with pytest.raises(stego.InputError, match="needs 128 pixels"):
        model.hide(photo(0), TEXT)
