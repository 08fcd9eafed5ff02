import pytest
import torch
from PIL import Image

import stego

from helpers import photo, psnr, same_pixels


@pytest.mark.parametrize("size", [(1, 1), (7, 130), (67, 45)])
def test_any_cover_keeps_its_size(model, size):
    container = model.hide(photo(0, size), photo(1))
    assert (container.size, container.mode, model.reveal(container).size) == (size, "RGB", size)


def test_a_secret_is_fitted_not_stretched(model):
    secret = photo(6, (96, 96))
    revealed = model.reveal(model.hide(photo(0, (192, 96)), secret))
    assert psnr(revealed.crop((48, 0, 144, 96)), secret) > 18


def test_a_partial_block_at_the_edge_is_not_revealed_as_noise(model):
    cover, secret = Image.new("RGB", (68, 68), "grey"), Image.new("RGB", (68, 68), (200, 60, 60))
    revealed = model.reveal(model.hide(cover, secret))
    for edge in [(64, 0, 68, 68), (0, 64, 68, 68)]:
        assert psnr(revealed.crop(edge), secret.crop(edge)) > 18


@pytest.mark.slow
def test_every_kind_of_model_path_opens(trained_run):
    expected = stego.load(trained_run, device="cpu").hide(photo(0), photo(1))
    checkpoint = max((trained_run / "checkpoints").iterdir())
    for path in [str(trained_run), trained_run / "last.safetensors", checkpoint]:
        assert same_pixels(stego.load(path, device="cpu").hide(photo(0), photo(1)), expected)


def test_the_module_functions_do_what_the_methods_do(trained):
    model = stego.load(trained)
    container = stego.hide(photo(0), photo(1), model=trained)
    assert same_pixels(container, model.hide(photo(0), photo(1)))
    assert same_pixels(stego.reveal(container, model=trained), model.reveal(container))


def test_loading_leaves_the_callers_random_numbers_alone(trained):
    state = torch.get_rng_state()
    stego.load(trained)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.hide(photo(), "text"), "it hides no texts"),
        (lambda model: model.hide(photo(), photo(), "strong"), "one strength"),
        (lambda model: model.hide(photo(), photo(), key=""), "takes no key"),
        (lambda model: model.reveal(photo(), key="k"), "takes no key"),
    ],
)
def test_what_a_model_cannot_honour_is_refused(model, call, message):
    with pytest.raises(stego.InputError, match=message):
        call(model)
