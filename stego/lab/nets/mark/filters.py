"""The filters that both nets see a photo through: windowed waves, in cells of 4x4 pixels."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

CELL = 4
_WINDOW = 3 * CELL
_HIGHEST_SQUARE = 20
_CYCLES = [
    (across, down)
    for down in range(_WINDOW // 2)
    for across in range(-_WINDOW // 2, _WINDOW // 2)
    if across**2 + down**2 <= _HIGHEST_SQUARE and (down > 0 or across >= 0)
]
BANDS = len(_CYCLES)
"""Each has a cosine and a sine."""

# The filters learn slowly beside the nets' layers, being a good start already.
_CHANGE_SCALE = 0.02


class FilterBank(nn.Module):
    """Untrained, `synthesise` undoes `analyse`, but for detail finer than any mark's."""

    waves: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("waves", _waves())
        self.change = nn.Parameter(torch.zeros_like(self.waves))

    def analyse(self, planes: Tensor) -> Tensor:
        """Converts (N, 1, H, W), with sides of whole cells, to (N, H / 4, W / 4, 2, bands)."""
        padded = functional.pad(planes, (CELL,) * 4, "replicate")
        cells = strided_convolution(padded, self._filters(), CELL)
        return torch.unflatten(cells.permute(0, 2, 3, 1), -1, (2, BANDS))

    def synthesise(self, cells: Tensor) -> Tensor:
        kernels = functional.pixel_unshuffle(self._filters(), CELL).transpose(0, 1).flip(2, 3)
        pixels = functional.conv2d(cells.flatten(3).permute(0, 3, 1, 2), kernels, padding=1)
        return functional.pixel_shuffle(pixels, CELL)

    def _filters(self) -> Tensor:
        return (self.waves + _CHANGE_SCALE * self.change).view(-1, 1, _WINDOW, _WINDOW)


class Enlargement(nn.Module):
    """Enlarges (N, 1, H, W) bilinearly, from cells to pixels.

    It is a convolution, since ONNX Runtime's own enlargement takes several times as long.
    """

    kernels: Tensor

    def __init__(self) -> None:
        super().__init__()
        pixel_centres = (torch.arange(CELL)[:, None] + 0.5) / CELL - 0.5
        taps = (1 - (pixel_centres - torch.arange(-1, 2)).abs()).clamp(min=0)
        kernels = torch.einsum("ai,bj->abij", taps, taps).reshape(CELL**2, 1, 3, 3)
        self.register_buffer("kernels", kernels, persistent=False)

    def forward(self, cells: Tensor) -> Tensor:
        padded = functional.pad(cells, (1,) * 4, "replicate")
        return functional.pixel_shuffle(functional.conv2d(padded, self.kernels), CELL)


def strided_convolution(planes: Tensor, filters: Tensor, stride: int) -> Tensor:
    """Convolves (N, 1, H, W), in the way that is quickest for the library that will run it."""
    if torch.compiler.is_exporting():
        return functional.conv2d(planes, filters, stride=stride)
    # torch is slow with one channel, so each square of pixels becomes channels. They come last, as
    # in the layers that follow, since arithmetic between two layouts is slow too.
    cells = functional.pixel_unshuffle(planes, stride).contiguous(memory_format=torch.channels_last)
    return functional.conv2d(cells, functional.pixel_unshuffle(filters, stride))


def band_frequencies() -> Tensor:
    """Returns each band's cycles a window."""
    return torch.tensor(_CYCLES).square().sum(dim=1).sqrt()


def smoothed(planes: Tensor, sigma: float) -> Tensor:
    """Blurs (N, 1, H, W). Written out, since kornia's is too slow to import for `hide`."""
    radius = math.ceil(2.5 * sigma)
    taps = torch.exp(-((torch.arange(-radius, radius + 1, device=planes.device) / sigma) ** 2) / 2)
    taps = (taps / taps.sum()).expand(1, 1, 1, -1)
    padded = functional.pad(planes, (radius,) * 4, "replicate")
    # A CPU convolves one channel about twice as fast if it is laid out channels-last.
    padded = padded.squeeze(1).unsqueeze(-1).permute(0, 3, 1, 2)
    return functional.conv2d(functional.conv2d(padded, taps), taps.mT)


def local_variance(planes: Tensor, sigma: float) -> Tensor:
    """Without a convolution, whose rounding in TF32 or bf16 is larger than a sky's variance."""
    taps, (height, width) = _gaussian(sigma), planes.shape[-2:]
    moments = functional.pad(
        torch.cat([planes, planes * planes], 1), (len(taps) // 2,) * 4, "replicate"
    )
    for axis, length in ((-1, width), (-2, height)):
        total = moments.narrow(axis, 0, length) * taps[0]
        for place, tap in enumerate(taps[1:], 1):
            total = total.add(moments.narrow(axis, place, length), alpha=tap)
        moments = total
    return moments[:, 1:] - moments[:, :1] ** 2


def _gaussian(sigma: float) -> list[float]:
    radius = math.ceil(2.5 * sigma)
    taps = [math.exp(-((place / sigma) ** 2) / 2) for place in range(-radius, radius + 1)]
    return [tap / sum(taps) for tap in taps]


def _waves() -> Tensor:
    centred = torch.arange(_WINDOW) - (_WINDOW - 1) / 2
    window = torch.cos(math.pi * centred / _WINDOW) / math.sqrt(_WINDOW * _WINDOW / CELL / 2)
    across, down = (torch.tensor(_CYCLES) * (2 * math.pi / _WINDOW)).T[..., None, None]
    angles = across * centred + down * centred[:, None]
    # Every band but the first stands for its mirror image too.
    scales = torch.where(band_frequencies() > 0, math.sqrt(2), 1)[:, None, None]
    waves = torch.stack([angles.cos(), angles.sin()]) * scales * window * window[:, None]
    return waves.view(2 * BANDS, -1)
