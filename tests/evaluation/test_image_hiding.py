"""The table of image-hiding papers, its metrics, and named rows and test sets."""

import csv
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from skimage.color import rgb2ycbcr
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from torch.utils.flop_counter import FlopCounterMode

import stego
from stego.cli.named_paths import named_models, named_sets
from stego.lab import metrics
from stego.lab.evaluation.cost import Cost, cost_of
from stego.lab.nets.base import Nets
from stego.lab.nets.blocks import BlockSettings
from stego.lab.nets.hinet import HiNetSettings
from stego.lab.runtime.torch_runtime import scheme_of
from stego.lab.runtime.weights import Description
from stego.registry import METRICS

from helpers import after, model_of, needed, photo, write_photos

PAPER_METRICS = ["psnr-y", "ssim-y", "mae", "rmse"]
AWKWARD = "Ours w/o $x_1$ & 5%"


def rows_of(path):
    with open(path, encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("spec", ["jpeg:20", "noise:0.005", "hue:40"])
@pytest.mark.parametrize("strip_pixels", [2**20, 2000])
def test_the_metrics_agree_with_scikit_image(monkeypatch, spec, strip_pixels):
    monkeypatch.setattr(metrics, "_STRIP_PIXELS", strip_pixels)
    original = photo(3, (131, 97))
    picture = after(spec, original)
    ours, theirs = (rgb2ycbcr(np.asarray(each))[..., 0] for each in (picture, original))
    wang = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    difference = np.asarray(picture, float) - np.asarray(original, float)
    expected = {
        "psnr-y": peak_signal_noise_ratio(theirs, ours, data_range=255),
        "ssim-y": structural_similarity(theirs, ours, data_range=255, **wang),
        "mae": np.abs(difference).mean(),
        "rmse": np.sqrt(np.square(difference).mean()),
    }
    measured = {name: METRICS[name](picture, original) for name in expected}
    assert measured == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("secrets", [1, 2])
def test_multiply_adds_are_half_of_torchs_count_of_operations(secrets):
    nets = HiNetSettings(blocks=2, secrets=secrets).build().eval()
    counts = []
    for net, channels in ((nets.hnet, [3, 3 * secrets]), (nets.rnet, [3])):
        with FlopCounterMode(display=False) as counter:
            net(*(torch.rand(1, each, 34, 34) for each in channels))
        counts.append(counter.get_total_flops() // 2)
    shared_weights = sum(each.numel() for each in nets.hnet.parameters())
    # An odd side is padded.
    assert cost_of(model_of(nets), 33) == (shared_weights, *counts)


def test_the_cost_of_plain_convolutions_is_known_by_hand():
    class Hnet(torch.nn.Conv2d):
        fixed_side = 16

        def forward(self, covers, secrets):
            return super().forward(torch.cat([covers, secrets], dim=1))

    nets = Nets(Hnet(6, 3, 3, padding=1), torch.nn.Conv2d(3, 3, 1))
    assert cost_of(model_of(nets), 40) == (165 + 12, 16 * 16 * 6 * 3 * 9, 40 * 40 * 9)


def test_a_shipped_model_has_a_cost_and_a_method_has_none():
    assert all(cost_of(stego.load("picture"), 64))
    assert cost_of(stego.load("lsb"), 64) == Cost(None, None, None)


@pytest.mark.parametrize("name", ["file", "mark"])
def test_nets_that_hide_a_picture_as_bits_have_only_their_parameters_counted(name):
    parameters, *multiply_adds = cost_of(stego.load(name), 256)
    assert parameters > 40_000
    assert multiply_adds == [None, None]


@pytest.fixture
def paper(cli):
    """Evaluates nets and a method on two test sets, and returns what was printed."""
    settings = BlockSettings(width=8, depth=1)
    stego.Model(scheme_of(settings.build(), "", Description(model=settings, step=0))).save("w.st")
    write_photos(Path("div"), 3)
    write_photos(Path("coco"), 2, first=5)
    status, out, _ = cli(
        *("evaluate", "--checkpoint", f"{AWKWARD}=w.st", "LSB=lsb:3", "--size", 32),
        *("--images", "DIV2K=div", "COCO=coco", "--attack", "none", "jpeg:90"),
        *("--metric", *PAPER_METRICS, "-o", "paper", "--json", "r.json", "--csv", "each.csv"),
    )
    assert status == 0
    return out


def test_named_sets_are_scored_apart(paper):
    assert "DIV2K: 3 images at 32 pixels" in paper
    assert "COCO: 2 images at 32 pixels" in paper
    sets = json.loads(Path("r.json").read_text())["sets"]
    alone = stego.score(
        stego.load("lsb:3"), "coco", ["none", "jpeg:90"], size=32, metrics=PAPER_METRICS
    )
    assert sets["COCO"]["models"]["LSB"] == alone
    assert {(x["set"], Path(x["cover"]).parent.name) for x in rows_of("each.csv")} == {
        ("DIV2K", "div"),
        ("COCO", "coco"),
    }
    assert [x["set"] for x in rows_of("paper/summary.csv")] == ["DIV2K", "DIV2K", "COCO", "COCO"]
    assert Path("paper/quality_psnr_COCO.svg").is_file()


def test_the_table_has_the_figures_of_each_method_and_set(paper):
    sets = json.loads(Path("r.json").read_text())["sets"]
    rows = rows_of("paper/image_hiding.csv")
    assert len(rows) == 2 * 2 * 2
    for row in rows:
        result = sets[row["set"]]["models"][row["model"]]
        pairs = {"container": result["container"], "secret": result["attacks"][row["attack"]]}
        for pair, figures in pairs.items():
            for metric in ["psnr", "ssim", *PAPER_METRICS]:
                assert float(row[f"{pair}_{metric}"]) == pytest.approx(figures[metric], rel=1e-5)
    cost = cost_of(stego.load("w.st"), 32)
    assert [int(rows[0][name]) for name in Cost._fields] == list(cost)
    assert rows[-1]["parameters"] == ""

    _, table = Path("paper/image_hiding.md").read_text().split("revealed secret, after jpeg:90\n\n")
    head, _, _, of_lsb = (
        [cell.strip() for cell in line.split("|")] for line in table.splitlines()[:4]
    )
    shown = dict(zip(head, of_lsb, strict=True))
    expected = sets["COCO"]["models"]["LSB"]["attacks"]["jpeg:90"]["psnr-y"]
    assert float(shown["COCO PSNR-Y"]) == pytest.approx(expected, abs=0.005)


@pytest.mark.slow
def test_the_latex_compiles(paper):
    pdflatex = needed("pdflatex", shutil.which("pdflatex"))
    body = r"\input{paper/image_hiding}\input{paper/summary}"
    Path("a.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    subprocess.run([pdflatex, "-halt-on-error", "a.tex"], check=True, capture_output=True)


def test_a_later_evaluation_names_the_table_that_it_leaves(paper, cli):
    flags = ["--images", "coco", "--size", 128, "--attack", "none", "-o", "paper"]
    status, _, err = cli("evaluate", "--checkpoint", "message", *flags, "--json", "r.json")
    assert status == 0
    assert "image_hiding.tex is of an earlier evaluation" in err


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("Ours=runs/beta=1", {"Ours": "runs/beta=1"}),
        ("runs/beta=1", {"runs/beta=1": "runs/beta=1"}),
        ("runs/beta=2", {"runs/beta=2": "runs/beta=2"}),
        ("beta=1=runs", {"beta=1": "runs"}),
        ("a=b", {"a=b": "a=b"}),
        ("LSB=lsb:2", {"LSB": "lsb:2"}),
    ],
)
def test_a_path_that_exists_is_never_split(argument, expected):
    for folder in ("runs/beta=1", "a=b", "b"):
        Path(folder).mkdir(parents=True)
    assert named_models([argument]) == expected


def test_paths_of_one_name_form_one_set():
    assert named_sets(["A=x", "B=y", "A=z"]) == {"A": [Path("x"), Path("z")], "B": [Path("y")]}


@pytest.mark.parametrize(
    ("models", "images", "cause"),
    [
        (["A=lsb", "A=lsb:2"], ["."], "two models are called A"),
        (["=lsb"], ["."], "write NAME=PATH"),
        (["lsb"], ["A=.", "more"], "write more as NAME=more"),
        (["lsb"], ["a b=.", "A-B=."], "need names that differ more"),
        (["lsb"], ["A=missing"], "missing"),
    ],
)
def test_unclear_names_are_refused(refused, models, images, cause):
    assert cause in refused("evaluate", "--checkpoint", *models, "--images", *images)
