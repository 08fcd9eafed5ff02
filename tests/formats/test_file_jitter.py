"""The file reader's transforms, and its fit for each row and column."""

import numpy as np
import pytest
from PIL import Image

import stego
from stego.formats.file import reader
from stego.formats.file.format import GridForm
from stego.formats.file.grid import Grid, cosines
from stego.formats.file.plan import measure_capacity, measure_jitter
from stego.signal.cosine_transform import sum_of_waves, sums_with_waves

from helpers import after, photo


@pytest.mark.parametrize("length", [1, 2, 7, 8, 97])
def test_the_fft_gives_what_the_matrix_of_waves_gives(length):
    values = np.random.default_rng(0).normal(size=(3, length)).astype("f")
    for count in range(1, length + 1):
        waves, weights = cosines(count, length), values[:, :count]
        assert np.allclose(sums_with_waves(values, count), values @ waves.T, atol=1e-4)
        assert np.allclose(sum_of_waves(weights, length), weights @ waves, atol=1e-4)


@pytest.mark.parametrize("size", [(131, 90), (40, 70)], ids=["larger", "smaller"])
def test_a_grid_is_the_same_with_the_fft_as_with_matrices(size):
    form, random = GridForm((8, 6), (20, 0, 0), 0), np.random.default_rng(0)
    planes, moves = (random.normal(size=x).astype("f") for x in ((1, *size[::-1]), (1, 6, 8, 20)))
    fast, plain = Grid(form, size), Grid(form, size, cast=np.array)
    assert np.allclose(fast.measure(planes), plain.measure(planes), atol=1e-4)
    assert np.allclose(fast.draw(moves), plain.draw(moves), atol=1e-4)


def sharp_photo():
    cover = Image.new("RGB", (960, 720))
    for number in range(4):
        cover.paste(photo(number + 3, (480, 360)), (480 * (number % 2), 360 * (number // 2)))
    return cover


def test_the_jitter_of_any_rounding_resize_is_measured():
    sent, grid = photo(3, (960, 720)), GridForm((50, 38), (63, 0, 0), 0)
    received = sent.resize((733, 550), Image.Resampling.NEAREST)
    unmoved = np.zeros(549), np.zeros(732)
    shifts = measure_jitter(grid, sent, received, unmoved)
    before, now = (
        measure_capacity(grid, sent, received, x).noise.mean() for x in (unmoved, shifts)
    )
    assert now < 0.3 * before


@pytest.mark.slow
def test_a_file_in_a_sharp_photo_outlasts_boxes_of_whole_pixels(monkeypatch):
    spec, content = "app-boxes:600+jpeg:90", np.random.default_rng(0).bytes(2000)
    arrival = after(spec, stego.hide(sharp_photo(), content, model="file", survive=spec))
    assert stego.reveal(arrival, model="file") == content
    monkeypatch.setattr(reader, "find_jitter", lambda *_: None)
    assert stego.reveal_all(arrival, model="file") == []
