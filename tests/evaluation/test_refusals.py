"""A cover that `hide` refuses has no container, and so no figure of one."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import stego
from stego.attacks.chain import parse_attacks
from stego.lab.data.holdout import Example
from stego.lab.evaluation.grids import trial_rows
from stego.lab.scorers.base import Scorer, scorer_for

from helpers import metric_lines, photo, tiny_settings, train_command, write_photos

PERFECT = re.compile(r"100\.0+ (dB|/)|100\.00\b")


@pytest.fixture
def refusing(monkeypatch):
    """Makes every model refuse the covers for which the given test is true."""

    def arrange(is_refused=lambda cover: True):
        hidden = Scorer.hidden
        monkeypatch.setattr(
            Scorer,
            "hidden",
            lambda scorer, cover, *rest: (
                None if is_refused(cover) else hidden(scorer, cover, *rest)
            ),
        )

    return arrange


def rows_of(path):
    with open(path, encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_a_payload_that_fits_no_cover_gives_no_figure_of_a_container(cli):
    covers = write_photos(Path("covers"), 2, (256, 256))
    terms = "--images", covers, "--payload-bits", 100_000, "--attack", "none", "--psnr", 40
    files = "-o", "out", "--json", "r.json", "--csv", "each.csv"
    status, out, _ = cli("evaluate", "--checkpoint", "file", *terms, *files)
    assert status == 0
    assert re.search(r"file +100000 +n/a +n/a +n/a +[\d.]+ +2 of 2\n", out)
    assert "hide refuses every cover" in out
    assert "its PSNR is not" not in out
    result = json.loads(Path("r.json").read_text())
    assert result["container"] == {"psnr": None, "ssim": None, "worst": None}
    assert (result["hide_ms"], result["attacks"]["none"]["exact"]) == (None, 0)
    assert [(x["container_psnr"], x["refused"]) for x in rows_of("each.csv")] == [("", "1")] * 2
    [summary] = rows_of("out/summary.csv")
    assert (summary["container_psnr"], summary["hide_ms"], summary["refused"]) == ("", "", "2")
    for name in ("summary.md", "summary.tex"):
        assert Path("out", name).read_text().count("n/a") == 3
    assert "Every cover was refused" in Path("out/quality_psnr.svg").read_text()


@pytest.mark.parametrize(
    "flags",
    [[], ["lsb:2"], ["--curve", "psnr=30,40", "jpeg=90,50", "--tamper"], ["--detectability"]],
    ids=["alone", "compared", "curves and tampering", "detectability"],
)
def test_no_table_of_pictures_has_a_figure(cli, photos, refusing, unregister, flags):
    refusing()
    stego.register_metric("seven")(lambda output, target: 7)
    terms = "--images", photos, "--size", 32, "--attack", "none", "--metric", "seven"
    status, out, _ = cli("evaluate", *terms, "-o", "out", "--checkpoint", "lsb", *flags)
    assert (status, "n/a" in out) == (0, True)
    for text in (out, Path("out/summary.md").read_text(), Path("out/summary.tex").read_text()):
        assert not PERFECT.search(text)
    for row in rows_of("out/summary.csv"):
        needs_containers = re.compile("container_|copied_|averaged_|detectability_.*_(acc|auc)")
        assert {row[x] for x in row if needs_containers.match(x)} == {""}


def test_refused_covers_flatter_neither_tampering_nor_detectability(cli, refusing):
    covers = write_photos(Path("covers"), 12, (32, 32))
    command = "evaluate", "--checkpoint", "lsb", "--images", covers, "--size", 0, "--attack", "none"
    cli(*command, "--tamper", "--csv", "before.csv")
    for number in (12, 13):
        Image.new("RGB", (32, 32), "grey").save(covers / f"{number}.png")
    refusing(lambda cover: np.ptp(cover) == 0)
    detecting = "--detectability", "none", "--detector", "dct:20"
    cli(*command, "--tamper", *detecting, "--csv", "after.csv", "--json", "r.json")
    result = json.loads(Path("r.json").read_text())
    copied, averaged = result["tampering"].values()
    assert (result["refused"], copied["images"], averaged["images"]) == (2, 12, 14)
    counts = result["detectability"]["none"]
    assert counts["training_images"] + counts["test_images"] == 12
    before, after = (
        [row["psnr"] for row in rows_of(name) if row["attack"] == "averaged"]
        for name in ("before.csv", "after.csv")
    )
    assert after[:12] == before


def test_pictures_show_no_container_for_a_refused_cover(photos, refusing):
    refusing()
    model = stego.load("lsb")
    files = stego.export_pictures(model, photos / "00.png", "out", size=32)
    assert not {"container.png", "residual.png"} & {file.name for file in files}
    example = Example("a.png", ".", photo())
    trial = scorer_for(model.scheme).trial(example, example, parse_attacks(["none"]), "normal")
    assert [caption for _, caption in trial_rows([trial], "none")["container"]] == ["refused"]


def test_validation_logs_no_figure(photos, refusing, capsys):
    refusing()
    stego.fit(tiny_settings(photos, "run", {"train.max_steps": 1}))
    [line] = metric_lines("run", "val")
    assert line["container"] == {"psnr": None, "ssim": None}
    assert "container refused" in capsys.readouterr().out


@pytest.mark.slow
def test_a_sweep_and_its_report_have_no_figure(cli, photos, refusing):
    refusing()
    settings = train_command(photos, {"train.max_steps": 1})[1:]
    status, out, _ = cli("sweep", *settings, "--size", 32, "--seeds", 0, 1, "-o", "out")
    assert (status, out.count("n/a"), "4 of 4" in out) == (0, 2, True)
    [row] = rows_of("out/summary.csv")
    assert (row["container_psnr_mean"], row["refused"]) == ("", "4")
    assert Path("out/summary.tex").read_text().count("n/a") == 2
    assert "Every cover was refused" in Path("out/psnr_jpeg-80.svg").read_text()
    runs = sorted(Path("out/runs").iterdir())
    terms = "--size", 32, "--tamper", "copy", "--curve", "psnr=30"
    assert cli("report", *runs, "lsb", *terms, "-o", "r.html").status == 0
    page = re.sub(r'src="[^"]*"', "", Path("r.html").read_text())
    assert "<td>n/a / n/a, 4 refused</td>" in page
    assert "<td>n/a</td>" in page
    assert not PERFECT.search(page)
    assert "<figcaption>Container against secret" not in page
