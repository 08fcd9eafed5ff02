import numpy as np
import pytest
import torch
from torch import nn

import stego
from stego.lab.nets.base import Nets
from stego.runtime.contract import Contract, contract_of

from helpers import logits_in, metric_lines, model_of, photo, psnr, tiny_settings


class Blend(nn.Module):
    def __init__(self, loss_terms=(), **contract):
        super().__init__()
        self.loss_terms = loss_terms
        self.contract, self.share, self.sizes = Contract(**contract), nn.Linear(1, 1), set()

    def forward(self, covers, secrets=None):
        self.sizes.add(tuple(covers.shape[-2:]))
        output = covers + 0.1 + 0 * self.share.weight
        terms = {name: self.share.bias.square() for name in self.loss_terms}
        return (output, terms) if terms else output


class FixedBitReader(nn.Module):
    contract = Contract(fixed_side=32, bits=4)

    def __init__(self):
        super().__init__()
        self.head = nn.Linear(3 * 32 * 32, 4)

    def forward(self, images):
        return self.head(images.flatten(1))


def test_plain_attributes_make_a_contract():
    net = nn.Identity()
    assert contract_of(net) == Contract()
    net.size_multiple, net.reach, net.bits = 8, np.int64(20), 30
    assert contract_of(net) == Contract(size_multiple=8, reach=20, bits=30)
    net.bits = nn.Linear(1, 1)
    assert contract_of(net).bits == 0
    assert stego.load("message").rnet.bits == 1152


def test_a_familys_coder_serves_only_both_of_its_own_nets():
    model = stego.load("picture")
    pairs = [
        (model.hnet, model.rnet),
        (model.hnet, nn.Identity()),
        (torch.compile(model.hnet), model.rnet),
    ]
    assert [len(model_of(Nets(*pair)).scheme.format.strengths) for pair in pairs] == [3, 1, 3]


@pytest.mark.parametrize(
    "wrong", [{"size_multiple": 0}, {"reach": -1}, {"bits": 1.5}, {"min_side": None}], ids=str
)
def test_a_wrong_contract_is_named(wrong):
    with pytest.raises(stego.InputError, match=f"{next(iter(wrong))} should be a whole number"):
        Contract(**wrong)


def test_nets_of_a_fixed_size_see_no_other_and_cost_the_cover_no_detail(photos):
    hnet, rnet = Blend(fixed_side=32), Blend(fixed_side=32)
    attacks = {"attacks": [{"kind": "resize"}, {"kind": "crop"}], "data.val_size": 48}
    stego.fit(tiny_settings(photos, "run", attacks), hnet, rnet)
    model, cover = model_of(Nets(hnet, rnet)), photo(0, (150, 90)).point(lambda x: x // 2)
    container = model.hide(cover, photo(1))
    assert psnr(container, cover.point(lambda x: x + 25.5)) > 47
    assert model.reveal(container).size == cover.size
    assert hnet.sizes == rnet.sizes == {(32, 32)}
    with pytest.raises(stego.InputError, match="image_size should be 32 for these nets, not 48"):
        stego.fit(tiny_settings(photos, "other", {"data.image_size": 48}), hnet, rnet)


def test_nets_of_bits_may_have_a_fixed_size_and_are_exported_with_it(photos):
    settings = tiny_settings(photos, "run", {"secret.kind": "bits", "attacks": ["resize"]})
    nets = Nets(Blend(fixed_side=32), FixedBitReader())
    stego.fit(settings, nets.hnet, nets.rnet)
    stego.export_onnx(model := model_of(nets), "onnx")
    exported, image = stego.load_onnx("onnx"), photo(0, (90, 70))
    assert exported.rnet.get_inputs()[0].shape == ["batch", 3, 32, 32]
    assert logits_in(exported, image) == pytest.approx(logits_in(model, image), abs=1e-4)


def test_a_nets_own_loss_terms_are_logged_and_minimised(photos):
    torch.manual_seed(0)
    hnet, rnet = Blend(loss_terms=("low_pass",)), Blend(loss_terms=("latent",))
    run = stego.fit(tiny_settings(photos, "run", {"train.schedule.warmup_steps": 1}), hnet, rnet)
    first, *_, last = metric_lines(run, "train")
    own = first["loss_low_pass"] + first["loss_latent"]
    assert first["loss_sum"] == pytest.approx(first["loss_h"] + 0.75 * first["loss_r"] + own)
    assert all(last[name] < first[name] for name in ("loss_low_pass", "loss_latent"))
    [*_, validation] = metric_lines(run, "val")
    errors = (10 ** (-validation[part]["psnr"] / 10) for part in ("container", "secret"))
    own = float(hnet.share.bias.detach() ** 2 + rnet.share.bias.detach() ** 2)
    assert validation["val_loss"] == pytest.approx(next(errors) + 0.75 * next(errors) + own, 0.05)


@pytest.mark.parametrize("name", ["h", "r_mse", "sum", "latent"])
def test_a_loss_term_needs_a_name_of_its_own(photos, name):
    with pytest.raises(stego.InputError, match="logged already"):
        stego.fit(tiny_settings(photos, "run"), Blend(["latent"]), Blend([name]))
