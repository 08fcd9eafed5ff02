import pytest
import torch
from torch import nn

from stego.lab.nets.base import Nets, count_parameters, evaluating
from stego.lab.nets.block_transform import ToCoefficients, ToPixels, photo_scales
from stego.lab.nets.blocks import BlockSettings
from stego.lab.nets.hidden import Adversary, HiddenSettings
from stego.lab.nets.hinet import HiNetSettings
from stego.lab.nets.mbrs import MbrsSettings
from stego.lab.nets.picture.nets import LatticeSettings
from stego.lab.nets.unet import UNetSettings


def test_the_classic_pair_has_its_published_parameter_counts():
    nets = UNetSettings().build()
    assert (count_parameters(nets.hnet), count_parameters(nets.rnet)) == (41_832_067, 742_659)
    assert nets.size_multiple == 128


def test_hiddens_nets_have_their_published_parameter_counts():
    nets = HiddenSettings().build()
    counts = [count_parameters(net) for net in (nets.hnet, nets.rnet, Adversary())]
    assert counts == [169_347, 242_556, 76_097]


def test_hinet_and_mbrs_have_their_published_parameter_counts():
    hinet, mbrs = HiNetSettings().build(), MbrsSettings().build()
    assert count_parameters(hinet) == count_parameters(hinet.hnet) == 4_050_240
    assert (count_parameters(mbrs.hnet), count_parameters(mbrs.rnet)) == (561_292, 20_244_099)


def test_hinet_inverts_given_its_true_latent():
    torch.manual_seed(0)
    net, (covers, secrets) = HiNetSettings().build().hnet.net, torch.rand(2, 1, 3, 16, 24)
    with torch.no_grad():
        # Untrained, it is the identity.
        for weight in net.parameters():
            weight.normal_(std=0.01)
        containers, latent = net(covers, secrets)
        assert (containers - covers).abs().max() > 0.1
        for ours, true in zip(net.inverse(containers, latent), (covers, secrets), strict=True):
            torch.testing.assert_close(ours, true, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("settings", "shape"),
    [
        (LatticeSettings(), (2, 3, 64, 72)),
        (BlockSettings(), (2, 3, 24, 40)),
        (UNetSettings(), (2, 3, 128, 256)),
    ],
    ids=["lattice", "blocks", "unet"],
)
@pytest.mark.slow
def test_nets_keep_the_shape_and_every_parameter_gets_a_gradient(settings, shape):
    torch.manual_seed(0)
    nets = settings.build()
    containers = nets.hnet(torch.rand(shape), torch.rand(shape))
    revealed = nets.rnet(containers)
    assert containers.shape == revealed.shape == shape
    assert 0 <= containers.min() < containers.max() <= 1
    revealed.square().mean().backward()
    assert [name for name, p in nets.named_parameters() if not p.grad.any()] == []


def test_block_coefficients_turn_back_into_their_pixels():
    images = torch.rand(2, 3, 16, 24, generator=torch.Generator().manual_seed(0))
    coefficients = ToCoefficients(photo_scales())(images)
    assert coefficients.shape == (2, 2, 3, 192)
    torch.testing.assert_close(ToPixels(photo_scales())(coefficients) + 0.5, images)


def test_flat_grey_has_one_coefficient():
    coefficients = ToCoefficients(torch.ones(192))(torch.full((1, 3, 8, 8), 0.75)).flatten()
    torch.testing.assert_close(coefficients, torch.eye(192)[0] * 8 * 0.25)


def test_evaluating_puts_each_modules_mode_back():
    nets = Nets(nn.BatchNorm2d(3), nn.BatchNorm2d(3).eval())
    with evaluating(nets):
        assert not nets.hnet.training
    assert (nets.hnet.training, nets.rnet.training) == (True, False)
