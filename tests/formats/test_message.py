"""Untrained message nets are a working lattice, so these tests need no training."""

import numpy as np
import pytest
import torch
from PIL import Image

import stego
from stego.formats.message.format import nominal_step
from stego.lab.nets.hidden import HiddenSettings
from stego.lab.nets.message.basis import CarrierBasis, measure
from stego.lab.nets.message.nets import MessageSettings, find_steps

from helpers import logits_in, model_of, photo, psnr, reopened, screenshot, with_bits

TEXT = "Grüße, 世界 🙂"


@pytest.fixture(scope="module")
def model():
    return model_of(MessageSettings(width=16).build().eval())


@pytest.mark.parametrize("size", [(256, 256), (700, 300)])
def test_drawn_waves_are_measured_again_at_any_size(size):
    waves, values = (
        CarrierBasis(1024),
        torch.randn(1, 1024, generator=torch.Generator().manual_seed(0)),
    )
    down, across = map(waves.along, size)
    measured = measure(waves.draw(values, down, across), down, across)
    torch.testing.assert_close(waves.to_bits(measured[..., 1:]), values, atol=1e-3, rtol=0)
    assert measured[..., 0].abs().max() < 1e-3


@pytest.mark.parametrize("share", [0.4, 0.71, 1, 2.2])
def test_the_step_is_found_from_the_coefficients_alone(share):
    random, step = torch.Generator().manual_seed(0), share * nominal_step(1024)
    points = torch.randint(-8, 8, (1, 1024), generator=random) / 2 + 0.25
    found, _ = find_steps(step * (points + 0.05 * torch.randn(1, 1024, generator=random)), 1024)
    assert found.item() == pytest.approx(step, rel=0.005)


@pytest.mark.parametrize(("strength", "least"), [("subtle", 47), ("normal", 44), ("strong", 41)])
@pytest.mark.parametrize("size", [(128, 128), (333, 257), (1500, 200)])
def test_a_strength_keeps_its_promise_and_spends_what_it_may(model, strength, least, size):
    cover = photo(3, size)
    container = model.hide(cover, TEXT, strength)
    assert least <= psnr(container, cover) < least + 0.5
    assert model.reveal(container) == TEXT


@pytest.mark.parametrize("turn", Image.Transpose)
def test_a_turned_or_mirrored_photo_is_read(model, turn):
    container = model.hide(photo(4, (400, 300)), TEXT)
    assert model.reveal(reopened(container.transpose(turn), "JPEG", quality=70)) == TEXT


@pytest.mark.parametrize("size", [(256, 256), (1000, 260), (1900, 1400)])
def test_a_photo_may_be_stretched_to_any_shape(model, size):
    assert model.reveal(model.hide(photo(5, (640, 480)), TEXT).resize(size)) == TEXT


def test_sharp_edges_in_a_large_cover_cost_no_bits(model):
    bits = np.random.default_rng(0).integers(2, size=model.scheme.modem.bits, dtype="B")
    container = with_bits(model, screenshot(), bits)
    assert np.array_equal(logits_in(model, container) > 0, bits)


@pytest.mark.slow
def test_transparency_is_kept_and_does_not_harm_the_text(model):
    cover = photo(2, (900, 400))
    cover.putalpha(Image.linear_gradient("L").resize(cover.size))
    container = model.hide(cover, TEXT)
    assert container.getchannel("A").tobytes() == cover.getchannel("A").tobytes()
    assert model.reveal(container) == TEXT


def test_a_second_text_replaces_the_first(model):
    assert model.reveal(model.hide(model.hide(photo(1, (400, 300)), "old"), "new")) == "new"


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (127, 127), (256, 256)])
def test_an_unmarked_photo_of_any_size_holds_nothing(model, size):
    for image in (photo(0, size), Image.new("RGB", size), Image.new("RGB", size, "white")):
        with pytest.raises(stego.NothingFound):
            model.reveal(image)


def test_what_cannot_be_hidden_is_refused(model):
    with pytest.raises(stego.InputError, match="needs 128 pixels a side"):
        model.hide(photo(0, (300, 127)), TEXT)
    with pytest.raises(stego.InputError, match="this model hides texts"):
        model.hide(photo(0, (256, 256)), photo(1))
    with pytest.raises(stego.InputError, match="this model hides pictures"):
        stego.load("picture").hide(photo(0, (256, 256)), TEXT)


def test_nets_that_see_the_whole_photo_refuse_a_huge_one():
    model = model_of(HiddenSettings().build().eval())
    with pytest.raises(stego.InputError, match="too large for this model"):
        with_bits(model, Image.new("RGB", (3000, 2000)), np.zeros(30, np.uint8))
