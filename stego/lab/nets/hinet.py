"""HiNet (Jing, Deng, Xu, Wang and Guan, 2021): one invertible net, run forwards and backwards."""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from stego.config.fields import Count
from stego.lab.nets.base import ModelSettings, Net, Nets
from stego.lab.nets.layers import SecretCount
from stego.lab.tensors import in_fp32
from stego.runtime.contract import Contract

_BANDS = 12
_GROWTH = 32
_LAYERS = 5
_CLAMP = 4


class HiNetSettings(ModelSettings):
    kind: Literal["hinet"] = "hinet"
    """The invertible net of the HiNet paper. Hnet and Rnet share all its weights."""
    blocks: Annotated[Count, Field(le=64)] = 16
    """Its coupling blocks."""
    secrets: SecretCount = 1
    """Pictures that are hidden in one cover. They share the secret's branch, as in ISN."""

    def build(self) -> Nets:
        net = InvertibleNet(self.blocks, self.secrets)
        # Each block has two dense nets in a row, at half size.
        reach = 2 * (2 * _LAYERS * self.blocks + 1)
        contract = Contract(size_multiple=2, reach=reach, secrets=self.secrets)
        return Nets(HiNetHnet(contract, net), HiNetRnet(contract, net))


class InvertibleNet(nn.Module):
    def __init__(self, blocks: int, secrets: int = 1) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(_Coupling(secrets * _BANDS) for _ in range(blocks))
        self.haar = _Haar()

    def forward(self, covers: Tensor, secrets: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the containers, and the latent that is thrown away."""
        cover, secret = self.haar(covers), self.haar(secrets)
        for block in self.blocks:
            cover, secret = block(cover, secret)
        return self.haar(cover, inverse=True), secret

    def inverse(self, containers: Tensor, latent: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the covers and the secrets."""
        cover, secret = self.haar(containers), latent
        for block in reversed(self.blocks):
            cover, secret = block(cover, secret, inverse=True)
        return self.haar(cover, inverse=True), self.haar(secret, inverse=True)


class _Half(Net):
    def __init__(self, contract: Contract, net: InvertibleNet) -> None:
        super().__init__(contract)
        self.net = net


class HiNetHnet(_Half):
    def forward(self, covers: Tensor, secrets: Tensor) -> Tensor:
        containers: Tensor = self.net(covers, secrets)[0]
        return containers


class HiNetRnet(_Half):
    def forward(self, images: Tensor) -> Tensor:
        """Trains on a latent of noise, and reveals with its mean, so that results repeat."""
        blank = torch.zeros_like(functional.pixel_unshuffle(images.float(), 2))
        blank = blank.repeat(1, self.contract.secrets, 1, 1) if self.contract.secrets > 1 else blank
        return self.net.inverse(images, torch.randn_like(blank) if self.training else blank)[1]


class _Coupling(nn.Module):
    def __init__(self, secret_bands: int) -> None:
        super().__init__()
        self.phi = _Dense(secret_bands, _BANDS)
        self.rho = _Dense(_BANDS, secret_bands)
        self.eta = _Dense(_BANDS, secret_bands)

    def forward(
        self, cover: Tensor, secret: Tensor, inverse: bool = False
    ) -> tuple[Tensor, Tensor]:
        if inverse:
            secret = (secret - self.eta(cover)) / self._scale(cover)
            return cover - self.phi(secret), secret
        cover = cover + self.phi(secret)
        return cover, secret * self._scale(cover) + self.eta(cover)

    def _scale(self, cover: Tensor) -> Tensor:
        return torch.exp(_CLAMP * (torch.sigmoid(self.rho(cover)) - 0.5))


class _Dense(nn.Module):
    def __init__(self, bands_in: int, bands_out: int) -> None:
        super().__init__()
        inputs = [bands_in + _GROWTH * layer for layer in range(_LAYERS)]
        self.layers = nn.ModuleList(nn.Conv2d(each, _GROWTH, 3, padding=1) for each in inputs[:-1])
        self.head = nn.Conv2d(inputs[-1], bands_out, 3, padding=1)
        for weight in self.layers.parameters():
            nn.init.normal_(weight, std=0.01)
        for weight in self.head.parameters():
            nn.init.zeros_(weight)

    def forward(self, features: Tensor) -> Tensor:
        for layer in self.layers:
            more = functional.leaky_relu(layer(features), 0.01)
            features = torch.cat([features.to(more.dtype), more], dim=1)
        output: Tensor = self.head(features)
        return output.float()


class _Haar(nn.Module):
    """Orthonormal and symmetric, so one matrix serves both ways."""

    kernel: Tensor

    def __init__(self) -> None:
        super().__init__()
        pair = torch.tensor([[1.0, 1.0], [1.0, -1.0]])
        matrix = torch.kron(torch.eye(3), torch.kron(pair, pair) / 2)
        self.register_buffer("kernel", matrix[..., None, None], persistent=False)

    def forward(self, planes: Tensor, inverse: bool = False) -> Tensor:
        with in_fp32(planes):
            if inverse:
                return functional.pixel_shuffle(self._mixed(planes), 2)
            return self._mixed(functional.pixel_unshuffle(planes.float(), 2))

    def _mixed(self, planes: Tensor) -> Tensor:
        """Applies the matrix to each of the pictures that are stacked along the channels."""
        pictures = planes.split(_BANDS, dim=1)
        return torch.cat([functional.conv2d(each, self.kernel) for each in pictures], dim=1)
