"""`stego import` on the layouts of HiNet, HiDDeN and MBRS, and on plain state dicts."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

import stego
from stego.lab.losses import LOGITS_PER_UNIT

from helpers import ROOT, photo, same_pixels
from published_weights import seeded_inputs, seeded_tensor

OPTIMIZER = {"state": {0: {"exp_avg": torch.ones(3)}}, "param_groups": [{"lr": 0.1}]}
# The name of each repository's checkpoint, and how it wraps the state dict.
SAVED_AS = {
    "hinet": ("model.pt", lambda x: {"opt": OPTIMIZER, "net": x}),
    "hidden": (
        "run--epoch-3.pyt",
        lambda x: {
            "enc-dec-model": x,
            "enc-dec-optim": OPTIMIZER,
            "discrim-model": {"linear.weight": torch.ones(1, 64), "linear.bias": torch.ones(1)},
            "epoch": 3,
        },
    ),
    "mbrs": ("EC_3.pth", dict),
    "mbrs-diffusion": ("EC_3.pth", dict),
}


def published(name):
    return np.load(ROOT / f"tests/published/{name}.npz")


def checkpoint(name, change=dict):
    shapes = json.loads(published(name)["shapes"].item())
    path, wrap = SAVED_AS[name]
    torch.save(
        wrap(change({key: seeded_tensor(key, shape) for key, shape in shapes.items()})), path
    )
    return path


@pytest.mark.parametrize(
    ("name", "side", "bits"),
    [
        ("hinet", 32, 0),
        ("hidden", 32, 48),
        pytest.param("mbrs", 128, 64, marks=pytest.mark.slow),
        pytest.param("mbrs-diffusion", 128, 30, marks=pytest.mark.slow),
    ],
)
def test_imported_nets_give_what_the_published_code_gave(cli, name, side, bits):
    assert cli("import", checkpoint(name), "-o", "out.safetensors").status == 0
    model = stego.load("out.safetensors", device="cpu")
    cover, secret, received = seeded_inputs(side, bits)
    with torch.no_grad():
        container, revealed = model.hnet(cover, secret), model.rnet(received)
    if bits:  # Their pictures span -1 to 1, and their decoders estimate the bits.
        container, revealed = 2 * container - 1, 0.5 + revealed / LOGITS_PER_UNIT
    if side == 128:  # Only every third pixel is kept.
        container = container[..., ::3, ::3]
    np.testing.assert_allclose(container, published(name)["hnet"], rtol=0, atol=1e-4)
    np.testing.assert_allclose(revealed, published(name)["rnet"], rtol=0, atol=1e-4)


def test_hinets_blocks_are_counted_and_its_spare_tensors_dropped(cli):
    def two_blocks(tensors):
        kept = {key: x for key, x in tensors.items() if ".inv1." in key or ".inv2." in key}
        return {**kept, "module.model.tmp_var_1": torch.ones(1)}

    assert cli("import", checkpoint("hinet", two_blocks), "-o", "out.safetensors").status == 0
    assert len(stego.load("out.safetensors", device="cpu").hnet.net.blocks) == 2


@pytest.mark.slow
def test_mbrs_takes_its_bits_from_the_settings(cli):
    flags = ["--config", "mbrs", "--set", "model.bits=256", "data.image_size=256"]
    status, out, _ = cli("import", checkpoint("mbrs"), "-o", "out.safetensors", *flags)
    assert (status, "MBRS, with 256 bits" in out) == (0, True)
    assert stego.load("out.safetensors", device="cpu").mark_bytes == 18


def test_another_layout_is_refused_with_the_nearest_and_the_keys_that_differ(refused):
    def renamed(tensors):
        return {key.replace("final_layer", "last"): x for key, x in tensors.items()}

    message = refused("import", checkpoint("hidden", renamed), "-o", "out.safetensors")
    assert "The nearest is HiDDeN: it has no enc-dec-model.encoder.final_layer.weight" in message
    assert "it also has enc-dec-model.encoder.last.bias" in message


def test_settings_that_contradict_the_shapes_are_refused(refused):
    message = refused("import", checkpoint("hidden"), "-o", "out.safetensors", "--config", "hidden")
    assert "after_concat_layer.layers.0.weight is (64, 115, 3, 3), not (64, 97, 3, 3)" in message


class Blend(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Conv2d(3, 3, 1)

    def forward(self, images, secrets=0):
        return self.mix(images + secrets / 4)


@pytest.fixture
def own(unregister):
    """A plug-in's nets that have the same keys, and the flags that import into them."""
    stego.register_model("blend")(lambda: (Blend(), Blend()))
    Path("mine.yaml").write_text("model: {kind: blend}")
    return Blend(), Blend(), ["--config", "mine.yaml", "-o", "out.safetensors"]


@pytest.mark.parametrize("form", ["two files", "nested", "safetensors"])
def test_plain_state_dicts_load_into_a_plug_ins_nets(cli, own, form):
    hnet, rnet, flags = own
    torch.save({"state_dict": hnet.state_dict(prefix="module.")}, "h.pt")
    torch.save(rnet.state_dict(), "r.pt")
    torch.save({"hnet": hnet.state_dict(), "rnet": rnet.state_dict(), "step": 4}, "both.pt")
    both = nn.ModuleDict({"hnet": hnet, "rnet": rnet}).state_dict()
    safetensors.torch.save_file(both, "both.safetensors")
    files = {"two files": ["h.pt", "r.pt"], "nested": ["both.pt"]}.get(form, ["both.safetensors"])
    assert cli("import", *files, *flags).status == 0
    model = stego.load("out.safetensors", device="cpu")
    assert torch.equal(model.hnet.mix.weight, hnet.mix.weight)
    assert torch.equal(model.rnet.mix.weight, rnet.mix.weight)


def test_nets_that_cannot_be_told_apart_are_refused(refused, own):
    hnet, rnet, flags = own
    torch.save({"a": hnet.state_dict(), "b": rnet.state_dict()}, "both.pt")
    assert "twice, under 'a.' and 'b.'" in refused("import", "both.pt", *flags)
    torch.save(hnet.state_dict(), "h.pt")
    assert "only one net" in refused("import", "h.pt", *flags)


def test_a_model_saves_its_changed_weights(trained):
    model = stego.load(trained, device="cpu")
    with torch.no_grad():
        model.hnet.body[-1].weight *= 2
    model.save("louder.safetensors")
    pictures = photo(0), photo(1)
    again = stego.load("louder.safetensors", device="cpu").hide(*pictures)
    assert same_pixels(again, model.hide(*pictures))
    assert not same_pixels(again, stego.load(trained, device="cpu").hide(*pictures))
    with pytest.raises(stego.InputError, match="already exists"):
        model.save("louder.safetensors")
    model.save("louder.safetensors", force=True)


@pytest.mark.parametrize("name", ["file-1", "mark-2"])
def test_a_shipped_model_saves_weights_of_its_own_format(name):
    stego.load(name).save("copy.safetensors")
    copy = stego.load("copy.safetensors", device="cpu")
    assert type(copy.scheme) is type(stego.load(name).scheme)


def test_a_method_has_nothing_to_save():
    with pytest.raises(stego.InputError, match="no weights"):
        stego.load("lsb").save("lsb.safetensors")
