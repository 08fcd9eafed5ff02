import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from torch import nn

import stego
from stego.lab.evaluation import detector
from stego.lab.nets.base import Nets

from helpers import SAMPLE_FILES, model_of, photo


@pytest.fixture(autouse=True)
def _short_training(monkeypatch):
    monkeypatch.setattr(detector, "_STEPS", 150)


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
    assert detector.detect(training, training)["auc"] > 0.9
    figures = detector.detect(training, pairs(range(1, 15)))
    assert [figures["accuracy"], figures["auc"]] == pytest.approx([0.5, 0.5], abs=0.07)


def test_a_crude_mark_is_found():
    chessboard = 4 * (-1) ** np.indices((32, 32, 1)).sum(axis=0)

    def pairs(numbers):
        return [
            (each, Image.fromarray((np.asarray(each) + chessboard).clip(0, 255).astype("B")))
            for each in tiles(numbers)
        ]

    figures = detector.detect(pairs(range(6)), pairs(range(6, 12)))
    assert figures["accuracy"] > 0.95
    assert figures["auc"] > 0.99


class Idle(nn.Module):
    def forward(self, covers, secrets):
        return covers


def test_covers_are_saved_as_containers_are(photos):
    model = model_of(Nets(Idle(), nn.Identity()))
    figures = stego.score(model, photos, "none", size=32, detectability="jpeg:30")["detectability"]
    assert figures["jpeg:30"].pop("interval") == pytest.approx([0.17, 0.83], abs=0.01)
    assert figures == {
        "jpeg:30": {"accuracy": 0.5, "auc": 0.5, "training_images": 5, "test_images": 5}
    }


@pytest.mark.slow
def test_evaluate_shows_that_the_picture_model_is_detectable(cli):
    flags = ["--size", 128, "--attack", "none", "--json", "r.json", "--detectability", "none"]
    status, out, _ = cli("evaluate", "--checkpoint", "picture", "--images", *SAMPLE_FILES, *flags)
    figures = json.loads(Path("r.json").read_text())["detectability"]["none"]
    assert (status, figures["auc"] > 0.8) == (0, True)
    assert f"{figures['accuracy']:.1%} / {figures['auc']:.3f}" in out


def test_the_summaries_have_the_figures(cli, photos, monkeypatch):
    monkeypatch.setattr(detector, "_STEPS", 20)
    flags = ["--images", photos, "--size", 32, "--attack", "none", "--json", "r.json", "-o", "out"]
    assert cli("evaluate", "--checkpoint", "lsb", *flags, "--detectability", "jpeg:90").status == 0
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
