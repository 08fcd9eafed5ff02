"""Programs and files from each release keep working. What is in released/ is never remade."""

import csv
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
    """For what not every release could write."""
    paths = [folder / name for folder in RELEASES if (folder / name).exists()]
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.parent.name)


def stored(path):
    return json.loads(path.read_text(encoding="utf-8"))


def fields_of(then, now):
    """Returns `now` without the fields that have been added since `then`, at any depth."""
    if isinstance(then, dict):
        return {key: fields_of(then[key], now[key]) for key in then}
    if isinstance(then, list) and len(then) == len(now):
        return [fields_of(*pair) for pair in zip(then, now, strict=True)]
    return now


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
def test_the_manuals_programs_run(release, cli):
    run_programs(release / "programs.md", cli)


def test_settings_that_say_nothing_mean_the_same(release):
    then = stored(release / "expected.json")["default_settings"]
    now = stego.load_settings({"data": {"train": "photos"}}).model_dump(mode="json")
    now["data"]["train"] = then["data"]["train"]
    assert fields_of(then, now) == then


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
    then, now = stored(path), stored(Path("again.json"))
    [entry] = now["files"]
    entry["file"] = Path(entry["file"]).as_posix()
    assert fields_of(then, now) == then


@having("batch")
def test_a_copy_that_was_sent_then_is_traced_by_its_table(path, cli):
    shutil.copytree(path, ".", dirs_exist_ok=True)
    flags = ["--key", KEY, "--model", "mark-2", "--among", "clients.csv", "--json", "found.json"]
    assert cli("reveal", "copies/gazette/holiday.jpg", *flags).status == 0
    [then], [now] = (stored(x / "found.json")["files"][0]["secrets"] for x in (path, Path()))
    assert now["p_value"] < 1e-6
    del then["p_value"]
    assert fields_of(then, now) == then


@having("batch")
@pytest.mark.slow
def test_a_batchs_record_takes_another_cover(path, cli):
    shutil.copytree(path, ".", dirs_exist_ok=True)
    COVER.save("other.png")
    flags = ["--marks", "clients.csv", "-o", "copies", "--key", KEY, "--json", "sent.json"]
    assert cli("hide", "other.png", *flags).status == 0
    then, now = (stored(each / "sent.json")["files"] for each in (path, Path()))
    added = [entry for entry in now if entry["cover"] == "other.png"]
    assert [entry["mark"] for entry in added] == [entry["mark"] for entry in then]
    assert added[0].keys() >= then[0].keys()
    assert fields_of(then, [x for x in now if x["cover"] == "holiday.jpg"]) == then
    for entry in then:
        assert Path(entry["file"]).read_bytes() == (path / entry["file"]).read_bytes()


@having("evaluation")
@pytest.mark.slow
def test_an_evaluation_replaces_its_files_with_the_same_fields_and_figures(path, cli):
    shutil.copytree(path, ".", dirs_exist_ok=True)
    flags = ["--images", "photos", "--size", 0, "--attack", "jpeg:80"]
    outputs = ["-o", "paper", "--json", "results.json", "--csv", "photos.csv"]
    assert cli("evaluate", "--checkpoint", "message-1", *flags, *outputs).status == 0
    then = stored(path / "results.json")
    now = fields_of(then, stored(Path("results.json")))
    assert now["stego_version"] == stego.__version__
    assert now["container"]["psnr"] == pytest.approx(then["container"]["psnr"], abs=0.15)
    assert now["attacks"]["jpeg:80"]["exact"] == then["attacks"]["jpeg:80"]["exact"]
    for name in ("paper/summary.csv", "photos.csv"):
        old_rows, new_rows = rows_of(path / name), rows_of(Path(name))
        assert len(new_rows) == len(old_rows)
        assert new_rows[0].keys() >= old_rows[0].keys()


@having("plugins")
@pytest.mark.parametrize(("plugin", "config"), [("plugin", "mine"), ("watermark", "tiles")])
@pytest.mark.slow
def test_a_tutorials_plugin_loads_and_passes_the_checks(
    path, plugin, config, photos, cli, unregister
):
    # A name of its own keeps it apart from today's example, which other tests import.
    shutil.copy(path / f"{plugin}.py", own := f"{plugin}_of_{path.parent.name}.py")
    flags = ["--config", path / f"{config}.yaml", "--set", f"data.train={photos}", "out_dir=run"]
    status, _, err = cli("train", "--plugin", own, *flags, "--dry-run")
    assert status == 0, err


@having("sweep")
def test_a_sweep_goes_on_with_another_seed(path, cli):
    # A sweep knows its photos by their sizes in bytes, which another Pillow would not repeat.
    photos = ROOT / "tests/released/cc1c747/sweep-photos"
    run = shutil.copytree(path, Path("sweep")) / "runs/seed=0"
    for file in (run / name for name in ("config.yaml", "val.txt", "held_out.json")):
        file.write_text(file.read_text().replace("/tmp/photos", photos.as_posix()))
    flags = ["--set", f"data.train={photos}", "--size", 32, "--seeds", 0, 1, "-o", "sweep"]
    assert cli("sweep", "--config", path.with_suffix(".yaml"), *flags).status == 0
    then, now = (stored(each / "runs/seed=0/result.json") for each in (path, Path("sweep")))
    assert now["model_sha256"] == then["model_sha256"]
    assert now["container"]["psnr"] == pytest.approx(then["container"]["psnr"], abs=0.01)
    assert "\n2,0," in Path("sweep/summary.csv").read_text(encoding="utf-8-sig")
