import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageOps

import stego
from stego.lab import metrics
from stego.lab.metrics import compare

from helpers import SAMPLE_FILES, photo, psnr, reopened


def ssim(picture, original):
    """Wang and others (2004), straight from the definition."""
    bell = np.exp(-((np.arange(11) - 5) ** 2) / (2 * 1.5**2))
    window = np.outer(bell, bell) / bell.sum() ** 2

    def mean(values):
        return (sliding_window_view(values, (11, 11), (0, 1)) * window).sum((-1, -2))

    x, y = np.asarray(picture) / 255, np.asarray(original) / 255
    mx, my = mean(x), mean(y)
    spread = (2 * (mean(x * y) - mx * my) + 0.03**2) / (mean(x**2 + y**2) - mx**2 - my**2 + 0.03**2)
    return np.mean(spread * (2 * mx * my + 0.01**2) / (mx**2 + my**2 + 0.01**2))


def test_figures_follow_the_method_step_by_step(model):
    files = SAMPLE_FILES[:3]
    images = [ImageOps.fit(Image.open(file), (72, 72), Image.Resampling.LANCZOS) for file in files]
    containers, secrets = [], []
    for cover, secret in zip(images, images[1:] + images[:1], strict=True):
        container = model.hide(cover, secret)
        revealed = model.reveal(reopened(container, "JPEG", quality=80))
        containers.append((psnr(container, cover), ssim(container, cover)))
        secrets.append((psnr(revealed, secret), ssim(revealed, secret)))

    result = stego.score(model, files, ["jpeg:80"], size=72)
    attack = result["attacks"]["jpeg:80"]
    for figures, rows in [(result["container"], containers), (attack, secrets)]:
        assert [figures["psnr"], figures["ssim"]] == pytest.approx(np.mean(rows, 0), abs=1e-3)
        assert figures["worst"]["psnr"] == pytest.approx(min(rows)[0], abs=1e-3)
    assert attack["worst"]["image"] == str(files[(secrets.index(min(secrets)) + 1) % 3])
    assert (result["images"], attack["found"]) == (3, None)


def test_equal_pictures_score_the_ceiling():
    quality = compare(photo(), photo())
    assert (quality.psnr, quality.ssim) == (100, pytest.approx(1))


def test_size_0_scores_photos_of_different_shapes_as_they_are(model, tmp_path):
    cover, secret = photo(0, (90, 50)), photo(1, (40, 70))
    cover.save("a.png")
    secret.save("b.png")
    result = stego.score(model, tmp_path, ["none", "resize:0.5"], size=0)
    both = [psnr(model.hide(cover, secret), cover), psnr(model.hide(secret, cover), secret)]
    assert result["container"]["psnr"] == pytest.approx(np.mean(both), abs=1e-3)
    assert result["attacks"]["none"]["psnr"] > result["attacks"]["resize:0.5"]["psnr"]


@pytest.mark.parametrize("height", [11, 21, 22, 50])
def test_ssim_in_strips_is_that_of_the_whole(monkeypatch, height):
    monkeypatch.setattr(metrics, "_STRIP_PIXELS", 1)
    picture, original = photo(0, (30, height)), photo(1, (30, height))
    assert compare(picture, original).ssim == pytest.approx(ssim(picture, original), abs=1e-4)
