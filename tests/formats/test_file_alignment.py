"""Files in photos that an app has moved by a fraction of a pixel."""

import random
from itertools import cycle

import numpy as np
import pytest
from PIL import Image

import stego
from stego.formats.file import reader
from stego.formats.file.alignment import find_shifts
from stego.formats.file.dither import PLAIN_DITHER, keyed_dither
from stego.formats.file.grid import cosines, shifted_cosines
from stego.formats.file.header import WRITTEN_STEPS
from stego.images.arrays import luma_planes

from helpers import SAMPLE_FILES, after, photo

CONTENT = random.Random(0).randbytes(900)


@pytest.fixture(scope="module")
def model():
    return stego.load("file-2")


@pytest.fixture(scope="module")
def container(model):
    return model.hide(photo(9, (961, 643)), CONTENT, survive="fit:480+jpeg:70")


def moved(image, size, left, top, right, bottom):
    """Shrinks it, with each edge moved inwards by so many of the new pixels."""
    margin, (across, down) = 8, np.divide(image.size, size)
    wider = Image.fromarray(np.pad(image, [(margin,) * 2] * 2 + [(0, 0)], "symmetric"))
    box = (left * across, top * down, image.width - right * across, image.height - bottom * down)
    return wider.resize(size, Image.Resampling.BICUBIC, tuple(margin + x for x in box))


def test_no_shift_gives_the_plain_waves_and_any_keeps_flat_colour_in_the_mean():
    assert shifted_cosines(30, np.zeros(19)) == pytest.approx(cosines(30, 20), abs=1e-5)
    means = shifted_cosines(9, np.linspace(-1.2, 0.7, 99)).mean(axis=1)
    assert means == pytest.approx(np.eye(9)[0], abs=1e-5)


@pytest.mark.parametrize("turn", [None, *Image.Transpose])
def test_an_offset_and_a_scale_on_each_axis_are_undone(model, container, turn):
    received = after("jpeg:75", moved(container, (480, 321), 0.3, -0.2, 0.6, -0.7))
    assert model.reveal(received if turn is None else received.transpose(turn)) == CONTENT


def test_the_fit_finds_where_the_edges_went(container):
    [plane] = luma_planes(after("jpeg:75", moved(container, (480, 321), 0.3, -0.2, 0.6, -0.7)))
    down, across = find_shifts(plane, WRITTEN_STEPS, keyed_dither(None).header_offsets)
    assert [*down[[0, -1]], *across[[0, -1]]] == pytest.approx([-0.2, 0.7, 0.3, -0.6], abs=0.15)


@pytest.mark.parametrize("spec", ["app-halve:480", "app-halve:480+app-sample:470", "app-boxes:400"])
def test_the_steps_of_real_apps_are_read(model, container, spec):
    assert model.reveal(after(f"{spec}+jpeg:80", container)) == CONTENT


def test_jpegs_own_grid_is_read_after_a_shift(model):
    sent = model.hide(photo(9, (403, 301)), CONTENT, survive="jpeg:70")
    assert model.reveal(after("jpeg:90", moved(sent, sent.size, 0.4, 0.3, -0.4, -0.3))) == CONTENT


def test_an_unshifted_container_is_read_without_the_fit(model, container, monkeypatch):
    monkeypatch.setattr(reader, "find_shifts", None)
    assert model.reveal(after("fit:480+jpeg:70", container)) == CONTENT


@pytest.mark.slow
def test_the_fit_finds_nothing_in_plain_photos():
    for path, dither in zip(SAMPLE_FILES, cycle([PLAIN_DITHER, keyed_dither(None)])):
        assert (
            find_shifts(luma_planes(Image.open(path))[0], WRITTEN_STEPS, dither.header_offsets)
            is None
        )
