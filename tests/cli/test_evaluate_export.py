import csv
import hashlib
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import stego

from helpers import SAMPLE_FILES, files_in, reopened, same_pixels


def test_evaluate_prints_a_table_and_saves_the_same_figures(cli, trained, photos):
    status, out, _ = cli(
        "evaluate", "--checkpoint", trained, "--images", photos, "--json", "f.json"
    )
    result = json.loads(Path("f.json").read_text())
    assert status == 0
    assert list(result["attacks"]) == ["none", "jpeg:90", "jpeg:80", "jpeg:70", "jpeg:50"]
    assert (result["images"], result["size"], result["strength"]) == (10, 256, "normal")
    best = (trained / "best.safetensors").read_bytes()
    assert result["model_sha256"] == hashlib.sha256(best).hexdigest()
    for spec, figures in result["attacks"].items():
        [row] = [line for line in out.splitlines() if spec in line]
        assert f"{figures['psnr']:.2f}" in row
        assert row.endswith(Path(figures["worst"]["image"]).name)


@pytest.mark.parametrize("command", [["evaluate"], ["export", "pictures", "-o", "out"]])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--checkpoint", SAMPLE_FILES[0]], "is not a stego model"),
        (["--checkpoint", "nowhere"], "nowhere does not exist"),
        (["--checkpoint", "."], "holds no best.safetensors"),
        (["--images", "nowhere"], "nowhere does not exist"),
        (["--images", "broken.png"], "cannot read broken.png"),
        (["--attack", "jpeg:101"], "from 1 to 100"),
        (["--strength", "strong"], "one strength"),
        (["--size", "5"], "the size should be"),
        (["--device", "tpu"], "not on this machine"),
    ],
)
def test_a_mistake_gets_one_message(refused, trained, command, arguments, message):
    Path("broken.png").write_text("no picture")
    good = ["--checkpoint", trained, "--images", *SAMPLE_FILES[:2], "--size", "32"]
    assert message in refused(*command, *good, *arguments)


def test_export_saves_the_pictures_that_evaluation_scores(cli, refused, trained, model, photos):
    export = ["export", "pictures", "--checkpoint", trained, "--images", photos, "--size", "48"]
    assert cli(*export, "-o", "out").status == 0
    grids = sorted(path.name for path in Path("out").glob("*.png"))
    assert grids == ["grid_jpeg-80_01.png", "grid_jpeg-80_02.png"]
    saved = {path.stem: Image.open(path).copy() for path in Path("out/10_09").iterdir()}
    assert same_pixels(saved["secret"], Image.open("out/01_00/cover.png"))
    assert same_pixels(saved["container"], model.hide(saved["cover"], saved["secret"]))
    assert same_pixels(saved["attacked_jpeg-80"], reopened(saved["container"], "JPEG", quality=80))
    assert same_pixels(saved["revealed_jpeg-80"], model.reveal(saved["attacked_jpeg-80"]))
    difference = np.asarray(saved["container"], int) - np.asarray(saved["cover"], int)
    assert same_pixels(saved["residual"], np.clip(128 + 10 * difference, 0, 255))

    before = files_in(Path("out"))
    assert "--force" in refused(*export, "-o", "out")
    assert cli(*export, "-o", "out", "--force").status == 0
    assert files_in(Path("out")) == before


def test_a_file_name_cannot_act_on_the_terminal(cli, trained):
    shutil.copy(SAMPLE_FILES[0], "a\x1b[2J.jpg")
    _, out, _ = cli("evaluate", "--checkpoint", trained, "--images", ".", "--size", "32")
    assert "a\\x1b[2J.jpg" in out
    assert "\x1b" not in out


@pytest.mark.slow
def test_several_models_get_one_table_and_a_row_for_each_image(cli, trained, photos):
    flags = ["--images", photos, "--size", 128, "--attack", "none", "jpeg:80"]
    models = [str(trained), "message"]
    status, out, _ = cli("evaluate", "--checkpoint", *models, *flags, "--json=j", "--csv=c")
    results = json.loads(Path("j").read_text())["models"]
    assert (status, list(results)) == (0, models)
    assert results[models[0]] == stego.score(stego.load(trained), photos, flags[5:], size=128)
    with open("c", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 2 * 10 * 2
    for name, figure, factor in zip(models, ["psnr", "bit_accuracy"], [1, 100], strict=True):
        mean = results[name]["attacks"]["jpeg:80"][figure]
        own = [row for row in rows if (row["model"], row["attack"]) == (name, "jpeg:80")]
        assert np.mean([float(row[figure]) for row in own]) == pytest.approx(mean, rel=1e-5)
        assert any(x.startswith(name) and f"{factor * mean:.2f}" in x for x in out.splitlines())


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("-2;+3", "'-2;'+3"),
        ('\t=a\n"b",é\udcff', '\\t=a\\n"b",é\\udcff'),
    ],
)
def test_a_name_stays_text_in_a_spreadsheet(cli, trained, name, cell):
    Path(name).mkdir()
    shutil.copy(SAMPLE_FILES[0], Path(name, "a.jpg"))
    cli("evaluate", "--checkpoint", trained, "--images", ".", "--size", 32, "--csv", "c.csv")
    with open("c.csv", encoding="utf-8-sig", newline="") as file:
        row = next(csv.DictReader(file))
    assert (row["cover"], row["label"]) == (f"{cell}/a.jpg", cell)
