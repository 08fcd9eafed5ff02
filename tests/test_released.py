"""Programs and files from each release keep working. What is in released/ is never remade."""

import json
import shutil
import warnings
from pathlib import Path

import pytest
from PIL import Image

import stego

from helpers import ROOT, logged_steps, metric_lines, photo, psnr, reopened
from manual import run_programs

RELEASES = sorted((ROOT / "tests" / "released").glob("*/"))
COVER, SECRET, TEXT, KEY = photo(0, (176, 144)), photo(19, (64, 48)), "Grüße", "clé"


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


def having(name):
    """For what the first release could not write."""
    paths = [folder / name for folder in RELEASES if (folder / name).exists()]
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.parent.name)


def stored(path):
    return json.loads(path.read_text(encoding="utf-8"))


@pytest.mark.slow
def test_the_manuals_programs_run(release, cli):
    run_programs(release / "programs.md", cli)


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
    expected = stored(release / "figures.json")[name]
    with warnings.catch_warnings(action="ignore"):  # After four steps, it reveals little.
        container = model.hide(COVER, SECRET)
    figures = [psnr(container, COVER), psnr(model.reveal(container), SECRET)]
    assert figures == pytest.approx(expected, abs=0.05)


@pytest.mark.slow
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
    if (folder / "stages").exists():
        assert psnr(model.hide(COVER, SECRET, "subtle"), COVER) >= 38
    else:
        with pytest.raises(stego.InputError, match="one strength"):
            model.hide(COVER, SECRET, "strong")


def test_an_exported_message_model_reveals_and_hides(release):
    folder = release / "onnx-message"
    model = stego.load_onnx(folder)
    assert model.reveal(Image.open(folder / "container.png"), KEY) == TEXT
    assert model.reveal(reopened(model.hide(COVER, TEXT), "JPEG", quality=90)) == TEXT
    with pytest.raises(stego.InputError, match="needs 128 pixels"):
        model.hide(photo(0), TEXT)


@having("onnx-mark")
@pytest.mark.parametrize("kind", ["mark", "file"])
@pytest.mark.slow
def test_an_exported_mark_or_file_model_reveals_and_hides(path, kind):
    folder = path.with_name(f"onnx-{kind}")
    model = stego.load_onnx(folder)
    assert model.reveal(Image.open(folder / "container.jpg"), KEY) == TEXT
    assert stego.load(kind).reveal(reopened(model.hide(photo(0, (288, 256)), TEXT), "JPEG")) == TEXT


@having("revealed.json")
def test_a_listing_is_written_as_it_was_then(path, cli):
    shutil.copytree(path.with_name("onnx-mark"), "onnx-mark")
    shutil.copy(path, "again.json")
    flags = ["--key", KEY, "--model", "mark", "--json", "again.json"]
    assert cli("reveal", "onnx-mark/container.jpg", *flags).status == 0
    then, [now] = stored(path), stored(Path("again.json"))["files"]
    assert then == {"version": 1, "files": [{**now, "file": Path(now["file"]).as_posix()}]}


@having("sweep")
def test_a_sweep_goes_on_with_another_seed(path, photos, cli):
    run = shutil.copytree(path, Path("sweep")) / "runs/seed=0"
    for file in (run / name for name in ("config.yaml", "val.txt", "held_out.json")):
        file.write_text(file.read_text().replace("/tmp/photos", photos.as_posix()))
    flags = ["--set", f"data.train={photos}", "--size", 32, "--seeds", 0, 1, "-o", "sweep"]
    assert cli("sweep", "--config", path.with_suffix(".yaml"), *flags).status == 0
    then, now = (stored(each / "runs/seed=0/result.json") for each in (path, Path("sweep")))
    assert now["model_sha256"] == then["model_sha256"]
    assert now["container"]["psnr"] == pytest.approx(then["container"]["psnr"], abs=0.01)
    assert "\n2,0," in Path("sweep/summary.csv").read_text(encoding="utf-8-sig")
