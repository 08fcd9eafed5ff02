"""Train nets of your own, on secrets of your own, with stego's loop.

python examples/own_nets.py [STEPS]
"""

import sys
from pathlib import Path

import torch
from torch import Tensor, nn

import stego

SIZE = 64


def patch_net(channels: int, width: int = 96) -> nn.Module:
    """Each 8x8 patch becomes a vector, meets its neighbours, and becomes a patch again."""
    return nn.Sequential(
        nn.Conv2d(channels, width, 8, stride=8),
        nn.GELU(),
        nn.Conv2d(width, width, 3, padding=1),
        nn.GELU(),
        nn.ConvTranspose2d(width, 3, 8, stride=8),
    )


class Hnet(nn.Module):
    size_multiple = 8  # stego pads photos of other sizes.

    def __init__(self) -> None:
        super().__init__()
        self.net = patch_net(6)

    def forward(self, covers: Tensor, secrets: Tensor) -> Tensor:
        signal: Tensor = self.net(torch.cat([covers, secrets], dim=1) - 0.5)
        return covers + 0.2 * signal


class Rnet(nn.Module):
    size_multiple = 8

    def __init__(self) -> None:
        super().__init__()
        self.net = patch_net(3)

    def forward(self, images: Tensor) -> Tensor:
        difference: Tensor = self.net(4 * (images - 0.5))
        return difference + 0.5


class Stripes:
    """Grey stripes, labelled by their direction. torch's generator is seeded for every step."""

    def sample(self, n: int) -> tuple[Tensor, list[str]]:
        waves = torch.linspace(0, 12, SIZE) * torch.rand(n, 1, 1, 1) + 6 * torch.rand(n, 1, 1, 1)
        stripes = (0.5 + 0.4 * waves.sin()).expand(n, 1, SIZE, SIZE)
        upright = torch.rand(n) < 0.5
        secrets = torch.where(upright.view(n, 1, 1, 1), stripes, stripes.mT)
        return secrets, ["upright" if flag else "level" for flag in upright]


def main(steps: int = 1000) -> Path:
    overrides = {
        "data.image_size": SIZE,
        "data.val_size": SIZE,
        "train.max_steps": steps,
        "train.lr": 2e-3,
    }
    torch.manual_seed(0)
    run = stego.fit(stego.load_settings("blocks", overrides), Hnet(), Rnet(), Stripes())

    # A weights file holds no code, so loading takes new instances.
    model = stego.load(run, hnet=Hnet(), rnet=Rnet())
    figures = stego.score(model, run / "val.txt", "jpeg:80")
    print(f"With photos as secrets: {figures['attacks']['jpeg:80']['psnr']:.1f} dB")
    return run


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
