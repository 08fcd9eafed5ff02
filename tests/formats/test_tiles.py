import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

import stego
from stego.formats import generic
from stego.formats.picture import reader, writer
from stego.lab.nets.unet import UNetSettings
from stego.signal.tiles import in_tiles

from helpers import photo, psnr


def largest_difference(picture, other):
    return np.abs(np.asarray(picture, int) - np.asarray(other, int)).max()


@given(st.integers(1, 20), st.integers(1, 20), st.integers(1, 8), st.integers(0, 4))
def test_tiles_give_the_result_of_the_whole(rows, columns, side, reach):
    fine = torch.randperm(rows * columns * 4).view(1, 2 * rows, 2 * columns, 1).float().numpy()
    coarse = torch.randperm(rows * columns).view(1, rows, columns, 1).float().numpy()
    widest = 0

    def compute(fine, coarse):
        nonlocal widest
        widest = max(widest, *coarse.shape)
        cells = torch.from_numpy(fine[:, ::2, 1::2] + coarse)[..., 0]
        peaks = functional.max_pool2d(cells, 2 * reach + 1, 1, reach)
        return peaks.repeat_interleave(3, 1).repeat_interleave(3, 2)[..., None].numpy()

    tiled = in_tiles(compute, fine, coarse, cell=2, side=side, reach=reach)
    assert widest <= side + 2 * reach
    assert np.array_equal(tiled, compute(fine, coarse))


def test_lattice_nets_leave_no_seams(monkeypatch):
    model, cover, secret = stego.load("picture"), photo(0, (301, 203)), photo(6, (250, 230))
    container = model.hide(cover, secret)
    revealed = model.reveal(container)
    for module in (reader, writer):
        monkeypatch.setattr(module, "NET_TILE", 9)
        monkeypatch.setattr(module, "CARRIER_TILE", 7)
    # A last bit's difference can send a carrier to its phase the other way round.
    assert psnr(model.hide(cover, secret), container) > 60
    assert largest_difference(model.reveal(container), revealed) <= 1


def test_block_nets_leave_no_seams(model, monkeypatch):
    cover, secret = photo(0, (150, 101)), photo(6)
    container = model.hide(cover, secret)
    revealed = model.reveal(container)
    monkeypatch.setattr(generic, "_TILE_PIXELS", 24)
    assert largest_difference(model.hide(cover, secret), container) <= 1
    assert largest_difference(model.reveal(container), revealed) <= 1


@pytest.mark.parametrize(("name", "inputs", "height"), [("hnet", 2, 128), ("rnet", 1, 8)])
def test_the_classic_nets_see_no_further_than_they_say(name, inputs, height):
    net = getattr(UNetSettings().build(), name).eval().requires_grad_(False)
    images = torch.rand(1, 3, height, 2 * net.contract.reach + 3 * height, requires_grad=True)
    start, stop = height + net.contract.reach, 2 * height + net.contract.reach
    net(*[images] * inputs)[..., start:stop].sum().backward()
    seen = images.grad.abs().sum((0, 1, 2)).nonzero()
    assert start - net.contract.reach <= seen.min() < seen.max() < stop + net.contract.reach


def test_a_cover_too_large_to_measure_whole_keeps_the_promise():
    model, cover = stego.load("picture"), photo(0, (1024, 768))
    assert 38 <= psnr(model.hide(cover, photo(6, cover.size), "subtle"), cover) < 42
