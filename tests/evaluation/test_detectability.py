import csv
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.stats import mannwhitneyu
from torch import nn

import stego
from stego.lab.detectors import SrNet
from stego.lab.evaluation.detector import Detector
from stego.lab.nets.base import Nets, count_parameters

from helpers import SAMPLE_FILES, model_of, photo

SHORT = "dct:150"


def tiles(numbers):
    photos = (photo(number, (192, 192)) for number in numbers)
    corners = [(x, y) for x in range(0, 192, 32) for y in range(0, 192, 32)]
    return [each.crop((x, y, x + 32, y + 32)) for each in photos for x, y in corners]


@pytest.mark.slow
def test_covers_against_other_covers_score_near_chance():
    def pairs(numbers):
        covers = tiles(numbers)
        order = np.random.default_rng(0).permutation(len(covers)).reshape(-1, 2)
        return [(covers[one], covers[other]) for one, other in order]

    training = pairs([0])
    # It can learn its training pairs by heart, so only photos kept apart show chance.
    assert Detector.parse(SHORT).tested(training, training)["auc"] > 0.9
    figures = Detector.parse(SHORT).tested(training, pairs(range(1, 15)))
    assert [figures["accuracy"], figures["auc"]] == pytest.approx([0.5, 0.5], abs=0.07)


@pytest.mark.parametrize("spec", [SHORT, pytest.param("srnet:100:16", marks=pytest.mark.slow)])
def test_a_crude_mark_is_found(spec):
    chessboard = 4 * (-1) ** np.indices((32, 32, 1)).sum(axis=0)

    def pairs(numbers):
        return [
            (each, Image.fromarray((np.asarray(each) + chessboard).clip(0, 255).astype("B")))
            for each in tiles(numbers)
        ]

    figures = Detector.parse(spec).tested(pairs(range(6)), pairs(range(6, 12)))
    assert figures["accuracy"] > 0.95
    assert figures["auc"] > 0.99


class Idle(nn.Module):
    def forward(self, covers, secrets):
        return covers


def test_covers_are_saved_as_containers_are(photos):
    model = model_of(Nets(Idle(), nn.Identity()))
    result = stego.score(model, photos, "none", size=32, detectability="jpeg:30", detector="dct:20")
    figures = result["detectability"]
    assert all(false == true for false, true in figures["jpeg:30"].pop("roc"))
    assert figures["jpeg:30"].pop("interval") == pytest.approx([0.17, 0.83], abs=0.01)
    assert figures == {
        "jpeg:30": {"accuracy": 0.5, "auc": 0.5, "training_images": 5, "test_images": 5}
    }


@pytest.mark.slow
def test_evaluate_shows_that_the_picture_model_is_detectable(cli):
    flags = ["--size", 128, "--attack", "none", "--json", "r.json", "--detectability", "none"]
    flags += ["--detector", SHORT]
    status, out, _ = cli("evaluate", "--checkpoint", "picture", "--images", *SAMPLE_FILES, *flags)
    figures = json.loads(Path("r.json").read_text())["detectability"]["none"]
    assert (status, figures["auc"] > 0.8) == (0, True)
    assert f"{figures['accuracy']:.1%} / {figures['auc']:.3f}" in out


def test_the_summaries_have_the_figures(cli, photos):
    flags = ["--images", photos, "--size", 32, "--attack", "none", "--json", "r.json", "-o", "out"]
    flags += ["--detectability", "jpeg:90", "--detector", "dct:20"]
    status, out, _ = cli("evaluate", "--checkpoint", "lsb", *flags)
    assert status == 0
    assert "Too few photos for dct to learn a faint signal: it had 5" in out
    assert Path("out/roc_jpeg-90.pdf").read_bytes().startswith(b"%PDF")
    figures = json.loads(Path("r.json").read_text())["detectability"]["jpeg:90"]
    accuracy, (low, high), auc = figures["accuracy"], figures["interval"], figures["auc"]
    with open("out/summary.csv", encoding="utf-8-sig") as file:
        [row] = csv.DictReader(file)
    columns = ("accuracy", "accuracy_low", "accuracy_high", "auc")
    saved = [float(row[f"detectability_jpeg:90_{column}"]) for column in columns]
    assert saved == pytest.approx([accuracy, low, high, auc], abs=1e-5)
    assert row["detectability_test_images"] == "5"
    for name in ("summary.md", "summary.tex"):
        _, table = Path("out", name).read_text().split("Detectability after jpeg:90")
        assert all(x in table for x in (f"{100 * accuracy:.1f}", f"{100 * low:.1f}", f"{auc:.3f}"))


def test_too_few_photos_are_refused(refused):
    images = SAMPLE_FILES[:7] * 2
    message = refused("evaluate", "--checkpoint", "picture", "--images", *images, "--detectability")
    assert "at least 8 photos" in message


def test_srnet_has_the_size_of_the_published_net():
    # The paper's net is grey, and has 4.78 million weights.
    assert count_parameters(SrNet()) == pytest.approx(4.78e6, rel=0.002)


class Brightness(nn.Module):
    """Scores a picture by its mean, in the shape that `output` gives. Its weight does nothing."""

    least_photos = 5

    def __init__(self, output=lambda means: means):
        super().__init__()
        self.unused, self.output = nn.Parameter(torch.zeros(())), output

    def forward(self, images):
        return self.output(images.mean(dim=(1, 2, 3)) - 0.5 + 0 * self.unused)


@pytest.mark.parametrize(
    "output",
    [
        lambda means: means,
        lambda means: means[:, None, None, None].expand(-1, 1, 3, 3),
        lambda means: torch.stack([-means, means], dim=1),
    ],
    ids=["logit", "patches", "two classes"],
)
def test_the_roc_curve_of_an_own_detector_is_that_of_its_scores(unregister, output):
    stego.register_detector("brightness")(lambda: Brightness(output))
    covers, containers = [10, 60, 100, 140], [60, 120, 200, 250]
    pairs = [
        (Image.new("RGB", (40, 16), (cover,) * 3), Image.new("RGB", (40, 16), (container,) * 3))
        for cover, container in zip(covers, containers, strict=True)
    ]
    figures = Detector.parse("brightness:20").tested(pairs, pairs)
    quarters = [[0, 0], [0, 1], [0, 2], [1, 2], [1, 3], [2, 3], [3, 4], [4, 4]]
    assert figures["roc"] == (np.array(quarters) / 4).tolist()
    assert figures["auc"] == mannwhitneyu(containers, covers).statistic / 16
    assert figures["accuracy"] == 5 / 8


def test_naming_a_detector_asks_for_detectability(cli, photos, unregister):
    stego.register_detector("brightness")(Brightness)
    flags = ["--images", photos, "--size", 32, "--attack", "none", "--json", "r.json"]
    status, out, _ = cli("evaluate", "--checkpoint", "lsb", *flags, "--detector", "brightness:20")
    result = json.loads(Path("r.json").read_text())
    assert (status, list(result["detectability"])) == (0, ["none", "jpeg:80"])
    assert result["detector"] == {"name": "brightness", "steps": 20, "crop": 64, "least_photos": 5}
    assert "Too few photos" not in out


@pytest.mark.parametrize(
    ("spec", "build", "cause"),
    [
        ("yednet", Brightness, "there is no detector 'yednet'; choose from dct, srnet, mine"),
        ("srnet:many", Brightness, "write it as srnet[:STEPS[:CROP]]"),
        ("srnet:100:30", Brightness, "a multiple of 8"),
        ("mine", nn.Identity, "should give a module with weights to train"),
        ("mine:20", lambda: Brightness(torch.sum), "should return a score for each of 32"),
        ("mine:20", lambda: Brightness(lambda means: means * torch.nan), "gives NaN"),
    ],
)
def test_a_wrong_detector_is_refused(refused, photos, unregister, spec, build, cause):
    stego.register_detector("mine")(build)
    flags = ["--images", photos, "--size", 32, "--attack", "none", "--detector", spec]
    assert cause in refused("evaluate", "--checkpoint", "lsb", *flags)
