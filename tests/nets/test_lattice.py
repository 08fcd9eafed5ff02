import hashlib

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import stego
from stego.formats.picture.format import MAX_SIDE, TRAINING_LEVEL, draw_layout
from stego.lab.attacks.jpeg.tables import quantisation_steps
from stego.lab.nets.block_transform import block_dct, from_blocks, to_blocks
from stego.lab.nets.picture.carriers import MAX_CARRIERS, Carriers, Signal
from stego.lab.nets.picture.interleaver import Interleaver, gain_at
from stego.lab.tensors import as_saved, to_tensor

from helpers import photo

CARRIERS = Carriers(20)
CHANNEL = Interleaver(draw_layout(b"", None, 256, CARRIERS.count), torch.device("cpu"))
ONE = torch.ones(1)


def blocks_of(image):
    return to_blocks(to_tensor(image)).flatten(1, 2)


def symbols(weight, carriers=20):
    phases = 0.2 * torch.randn(1, 256, carriers, generator=torch.Generator().manual_seed(0))
    return Signal(phases, torch.full_like(phases, weight))


def header_after_jpeg(level, size, quality):
    signal = CHANNEL.scatter(symbols(3), level, size)
    written = CARRIERS.write(blocks_of(photo(0, (128, 128))), signal, gain_at(ONE * level))
    saved = stego.JPEG()(from_blocks(written.view(1, 16, 16, -1)), quality)
    return CHANNEL.gather(CARRIERS.read(to_blocks(saved).flatten(1, 2)))[1]


def test_a_layout_never_changes():
    layout = draw_layout(b"model", "key", 300, 21)
    assert (np.arange(300) == np.sort(layout.places, axis=0).T).all()
    assert set(layout.signs.flat) == {-1, 1}
    digest = hashlib.sha256(b"".join(part.tobytes() for part in layout)).hexdigest()
    assert digest[:16] == "b39a1947aefe4a58"


def test_carriers_are_jpegs_finest_coefficients():
    carriers = Carriers(MAX_CARRIERS)
    places = (carriers.to_grey[:, :64].double() @ block_dct().T).argmax(dim=1)
    table = quantisation_steps([50])[0].flatten()
    assert carriers.jpeg_steps.tolist() == table[places].tolist()
    assert sorted(table[places]) == sorted(table[1:])[: len(places)]


@pytest.mark.parametrize("colour", [None, "white", "black", "grey", "yellow", "blue"], ids=str)
def test_phases_are_reached_whatever_the_cover(colour):
    cover = Image.new("RGB", (128, 128), colour) if colour else photo(0, (128, 128))
    signal = symbols(30, CARRIERS.count)
    written = as_saved(CARRIERS.write(blocks_of(cover), signal, ONE))
    error = CARRIERS.read(written) / CARRIERS.steps(ONE) - signal.phases
    # JPEG 80 alone adds 0.04.
    assert (error - error.round()).square().mean().sqrt() < 0.02


def test_weightless_symbols_leave_the_cover_alone():
    cover = blocks_of(photo(0, (128, 128)))
    assert torch.equal(as_saved(CARRIERS.write(cover, symbols(-30, CARRIERS.count), ONE)), cover)


def test_the_change_keeps_to_texture():
    noise = 0.1 * torch.randn(1, 256, 64, generator=torch.Generator().manual_seed(1))
    covers = 0.5 + torch.cat([0 * noise, noise]).repeat(1, 1, 3)
    change = CARRIERS.write(covers, symbols(2, CARRIERS.count), ONE) - covers
    on_flat, on_texture = change.square().mean(dim=(1, 2))
    assert on_flat < on_texture / 3


@given(st.integers(130, 255), st.integers(1, MAX_SIDE), st.integers(1, MAX_SIDE))
def test_a_header_outlasts_jpeg_50(level, width, height):
    header = header_after_jpeg(level, (width, height), 50)
    assert header.secret_sizes.tolist() == [[width, height]]
    assert header.gains == gain_at(torch.tensor([level]))


@pytest.mark.parametrize(("quality", "step"), [(50, 16), (80, 6)])
def test_a_header_tells_how_coarse_the_jpeg_was(quality, step):
    noise = header_after_jpeg(TRAINING_LEVEL, (1, 1), quality).noise
    assert float(noise) == pytest.approx(step, rel=0.2)
