"""The Python API inside someone else's program."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn
from torch.nn.modules.module import register_module_parameter_registration_hook

import stego
from stego.lab import devices
from stego.lab.seeding import OwnGenerator, seeded
from stego.registry import MODELS

from helpers import SAMPLE_FILES, photo, same_pixels, tiny_settings


@pytest.mark.parametrize("name", ["picture", "message", "mark"])
def test_loading_never_touches_the_global_generator(name):
    states, before = [], torch.get_rng_state()
    with register_module_parameter_registration_hook(
        lambda *_: states.append(torch.get_rng_state())
    ):
        assert stego.load(name).hnet
    assert states
    assert all(torch.equal(state, before) for state in [*states, torch.get_rng_state()])


@pytest.mark.parametrize("kind", ["blocks", "hidden", "hinet", "lattice", "mark", "message"])
def test_an_own_generator_draws_what_the_global_one_would(kind):
    before = torch.get_rng_state()
    with OwnGenerator(3):
        ours = MODELS[kind]().build().state_dict()
    assert torch.equal(torch.get_rng_state(), before)
    with seeded(3):
        torch.testing.assert_close(ours, MODELS[kind]().build().state_dict(), rtol=0, atol=0)


def test_fit_puts_the_callers_generator_back(photos):
    torch.manual_seed(77)
    before = torch.get_rng_state()
    stego.fit(tiny_settings(photos, "run"))
    assert torch.equal(torch.get_rng_state(), before)
    assert torch.initial_seed() == 77


def test_threads_share_a_model():
    model, covers = stego.load("picture"), [photo(n, (160, 128)) for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda x: model.reveal(model.hide(x, covers[0])), covers))
    alone = [model.reveal(model.hide(cover, covers[0])) for cover in covers]
    assert all(map(same_pixels, together, alone))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: stego.score(m, SAMPLE_FILES[:2], [lambda x: x]), "not as a function"),
        (lambda m: stego.score(m, SAMPLE_FILES[:2], lambda x: x), "not as a function"),
        (lambda m: stego.score((m.hnet, m.rnet), SAMPLE_FILES[:2]), "not be a tuple"),
        (lambda m: stego.score(m, [photo()]), "not as a Image"),
        (lambda m: stego.Model(m.hnet, m.rnet), "get a model from stego.load"),
        (lambda m: stego.export_onnx("picture", "out"), "not be a str"),
        (lambda m: stego.load(nn.Identity()), "a name or a path"),
        (lambda m: stego.reveal_all("a.jpg"), "must be a PIL image"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(model, call, message):
    with pytest.raises(stego.InputError, match=message):
        call(model)


def test_a_gpu_without_kernels_is_passed_over_with_one_remark(monkeypatch, capsys):
    # Like such a GPU, the meta device is there, and cannot give a number back.
    monkeypatch.setattr(devices, "_present_devices", lambda: ["meta", "cpu"])
    assert [devices.pick_device("auto").type for _ in range(2)] == ["cpu", "cpu"]
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith("this torch cannot run on meta")
    with pytest.raises(stego.InputError, match="or choose cpu"):
        devices.pick_device("meta")
