from pathlib import Path

import pytest
import torch
from torch import nn

import stego
from stego.lab.tensors import to_tensor

from helpers import photo


class Level(nn.Module):
    """The classic U-Net as its checkpoints name it: each level holds the next."""

    def __init__(self, outer, inner, next_level=None, outermost=False):
        super().__init__()
        self.outermost = outermost
        down = nn.Conv2d(6 if outermost else outer, inner, 4, 2, 1, bias=False)
        up = nn.ConvTranspose2d(inner * (2 if next_level else 1), outer, 4, 2, 1, bias=outermost)
        if outermost:
            self.model = nn.Sequential(down, next_level, nn.ReLU(), up, nn.Sigmoid())
        else:
            middle = [nn.BatchNorm2d(inner), next_level] if next_level else []
            self.model = nn.Sequential(
                nn.LeakyReLU(0.2), down, *middle, nn.ReLU(), up, nn.BatchNorm2d(outer)
            )

    def forward(self, features):
        output = self.model(features)
        return output if self.outermost else torch.cat([features, output], 1)


@pytest.fixture(scope="module")
def classic():
    torch.manual_seed(0)
    level = None
    for outer, inner in [(512, 512)] * 3 + [(256, 512), (128, 256), (64, 128)]:
        level = Level(outer, inner, level)
    layers, widths = [], [3, 64, 128, 256, 128, 64, 3]
    for index in range(6):
        layers += [
            nn.Conv2d(*widths[index : index + 2], 3, padding=1),
            nn.BatchNorm2d(widths[index + 1]),
            nn.ReLU(),
        ]
    hnet = nn.ModuleDict({"model": Level(3, 64, level, outermost=True)})
    rnet = nn.ModuleDict({"main": nn.Sequential(*layers[:-2], nn.Sigmoid())})
    for module in [*hnet.modules(), *rnet.modules()]:
        if isinstance(module, nn.BatchNorm2d):
            for tensor in (module.weight.data, module.running_var):
                tensor.uniform_(0.5, 1.5)
            for tensor in (module.bias.data, module.running_mean):
                tensor.normal_(std=0.1)
    return hnet.eval(), rnet.eval()


@pytest.fixture(scope="module")
def files(classic, tmp_path_factory):
    """One as DataParallel and a wrapper leave it, and one as torch 0.3 did."""
    folder, (hnet, rnet) = tmp_path_factory.mktemp("classic"), classic
    torch.save({"epoch": 3, "state_dict": hnet.state_dict(prefix="module.")}, folder / "netH_3.pth")
    old = {name: t for name, t in rnet.state_dict().items() if "num_batches" not in name}
    torch.save(old, folder / "netR_3.pth", _use_new_zipfile_serialization=False)
    return folder / "netH_3.pth", folder / "netR_3.pth"


@pytest.mark.slow
def test_imported_nets_compute_what_the_classic_ones_do(cli, classic, files):
    assert cli("import", *files, "-o", "classic.safetensors").status == 0
    model, (hnet, rnet) = stego.load("classic.safetensors", device="cpu"), classic
    cover, secret = (to_tensor(photo(index, (128, 128))) for index in range(2))
    with torch.no_grad():
        container = hnet["model"](torch.cat([cover, secret], 1))
        torch.testing.assert_close(model.hnet(cover, secret), container, rtol=0, atol=1e-6)
        torch.testing.assert_close(model.rnet(cover), rnet["main"](cover), rtol=0, atol=1e-6)


class MakesAFile:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tensors: {**tensors, "code": MakesAFile()}, "could run code"),
        (lambda tensors: list(tensors.values()), "not a whole PyTorch state dict"),
        (
            lambda tensors: {**tensors, "main.0.bias": torch.ones(3)},
            "main.0.bias is (3,), not (64,)",
        ),
        (lambda tensors: {**tensors, "main.0.bias": torch.ones(64) / 0}, "is not finite"),
        (lambda tensors: {**tensors, "main.18.bias": torch.ones(3)}, "also has main.18.bias"),
    ],
)
@pytest.mark.slow
def test_a_file_that_is_not_the_classic_net_is_refused(refused, classic, files, change, message):
    torch.save(change(classic[1].state_dict()), "netR.pth")
    assert message in refused("import", files[0], "netR.pth", "-o", "out.safetensors")


def test_swapped_and_missing_files_are_named(refused, files):
    assert "netH_*.pth comes first" in refused("import", *reversed(files), "-o", "out.safetensors")
    assert "cannot read nowhere" in refused("import", "nowhere", files[1], "-o", "out.safetensors")
