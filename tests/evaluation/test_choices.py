"""Choosing the secrets, the metrics, the attacks and the rivals that a model is scored with."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import stego
from stego.attacks.chain import parse_attacks
from stego.attacks.suites import SUITES

from helpers import photo, psnr, same_pixels, tiny_settings, write_photos


@pytest.fixture
def evaluate(cli, photos):
    def result(model, *flags):
        common = ["--images", photos, "--size", 32, "--json", "r.json"]
        status, _, err = cli("evaluate", "--checkpoint", model, *common, *flags)
        assert status == 0, err
        return json.loads(Path("r.json").read_text()), err

    return result


@pytest.mark.parametrize("bits", [1, 4, 7])
def test_lsb_keeps_the_covers_high_bits_and_gives_back_the_secrets(bits):
    model, cover, secret = stego.load(f"lsb:{bits}"), photo(0), photo(1)
    container = model.hide(cover, secret)
    assert same_pixels(np.asarray(container) >> bits, np.asarray(cover) >> bits)
    lost = 8 - bits
    assert same_pixels(np.asarray(model.reveal(container)) >> lost, np.asarray(secret) >> lost)


def test_given_secrets_are_the_ones_that_are_hidden(evaluate):
    Path("secrets").mkdir()
    Image.new("RGB", (40, 40), (128, 128, 128)).save("secrets/grey.png")
    result, _ = evaluate("lsb", "--secrets", "secrets", "--attack", "none")
    assert result["images"] == 10
    assert result["attacks"]["none"]["psnr"] == pytest.approx(psnr([136], [128]))


def test_a_model_of_a_secret_folder_gets_a_remark_when_scored_without_it(evaluate, photos):
    secrets = write_photos(Path("secrets"), 4, first=12)
    run = stego.fit(tiny_settings(photos, "run", {"secret.kind": "folder", "secret.path": secrets}))
    for model in (run, run / "best.safetensors"):
        assert "give --secrets" in evaluate(model)[1]
    assert evaluate(run, "--secrets", secrets)[1] == ""
    with pytest.warns(UserWarning, match="secrets of their own"):
        stego.score(stego.load(run), photos, "none", size=32)


def test_a_metric_stands_beside_psnr(evaluate):
    flags = ["--metric", "ssimulacra2", "--attack", "none", "jpeg:50", "--csv", "r.csv"]
    result, _ = evaluate("lsb:2", *flags)
    exact, lost = (each["ssimulacra2"] for each in result["attacks"].values())
    assert lost < exact < result["container"]["ssimulacra2"] < 100
    with open("r.csv", encoding="utf-8-sig") as file:
        assert "container_ssimulacra2" in next(csv.reader(file))


def test_every_suite_holds_real_attacks():
    assert all(list(parse_attacks(specs)) == list(specs) for specs in SUITES.values())


def test_a_suite_comes_before_other_attacks_and_may_be_a_file(evaluate):
    assert tuple(evaluate("lsb", "--suite", "jpeg")[0]["attacks"]) == SUITES["jpeg"]
    Path("mine.yaml").write_text("- jpeg:80\n- crop:0.5\n")
    result, _ = evaluate("lsb", "--suite", "mine.yaml", "--attack", "flip", "jpeg:80")
    assert list(result["attacks"]) == ["jpeg:80", "crop:0.5", "flip"]


def test_a_mistake_gets_one_message(refused, photos):
    evaluate = ["evaluate", "--images", photos, "--checkpoint"]
    Path("empty.yaml").touch()
    assert "jpeg, chat, apps, edits" in refused(*evaluate, "lsb", "--suite", "edit")
    assert "a list of attack specs" in refused(*evaluate, "lsb", "--suite", "empty.yaml")
    assert "takes no --secrets" in refused(*evaluate, "message", "--secrets", photos)
    assert "bits" in refused(*evaluate, "lsb:9")
    assert "has no nets" in refused("export", "onnx", "--checkpoint", "lsb", "-o", "onnx")


def test_python_exports_pictures(photos):
    files = stego.export_pictures(stego.load("lsb"), photos / "00.png", "out", size=32)
    assert set(files) == set(Path("out").rglob("*.png"))
    assert Path("out/grid_jpeg-80_01.png") in files
