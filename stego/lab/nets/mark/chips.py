"""Between chips and pixels."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from stego.formats.mark.v2.format import BLOCK, CHIPS, waves
from stego.lab.nets.mark.filters import strided_convolution
from stego.signal.orders import fixed_numbers

_SCRAMBLED_BLOCKS = 37


class Chips(nn.Module):
    """Chips are (N, rows, columns, chips), and planes (N, 1, H, W) with sides of whole blocks."""

    filters: Tensor
    kernels: Tensor
    scrambling: Tensor

    def __init__(self) -> None:
        super().__init__()
        filters = torch.tensor(waves())[:, None]
        kernels = functional.pixel_unshuffle(filters, BLOCK).transpose(0, 1).flip(2, 3)
        bits = fixed_numbers("stego chips", _SCRAMBLED_BLOCKS**2 * CHIPS) & 1
        scrambling = torch.tensor(2.0 * bits - 1).float().view(_SCRAMBLED_BLOCKS, -1, CHIPS)
        self.register_buffer("filters", filters, persistent=False)
        self.register_buffer("kernels", kernels, persistent=False)
        self.register_buffer("scrambling", scrambling, persistent=False)

    def analyse(self, planes: Tensor) -> Tensor:
        padded = functional.pad(planes, (BLOCK // 2,) * 4, "replicate")
        return strided_convolution(padded, self.filters, BLOCK).permute(0, 2, 3, 1)

    def synthesise(self, chips: Tensor) -> Tensor:
        half = BLOCK // 2
        pixels = functional.conv2d(chips.permute(0, 3, 1, 2), self.kernels, padding=1)
        return functional.pixel_shuffle(pixels, BLOCK)[..., half:-half, half:-half]

    def spread(self, bits: Tensor, rows: int, columns: int) -> Tensor:
        """Deals (N, bits) out to the chips in turn, as signs that look like chance."""
        numbers, signs = self._dealing(bits.shape[1], rows, columns)
        dealt = (2 * bits - 1).index_select(1, numbers)
        return dealt.view(bits.shape[0], rows, columns, CHIPS) * signs

    def despread(self, logits: Tensor, count: int) -> Tensor:
        """Sums the chips' logits for each of `count` bits."""
        numbers, signs = self._dealing(count, logits.shape[1], logits.shape[2])
        votes, numbers = (logits * signs).flatten(1), numbers.expand(logits.shape[0], -1)
        return votes.new_zeros(votes.shape[0], count).scatter_add(1, numbers, votes)

    def _dealing(self, count: int, rows: int, columns: int) -> tuple[Tensor, Tensor]:
        device = self.scrambling.device
        down, across = (torch.arange(n, device=device) % _SCRAMBLED_BLOCKS for n in (rows, columns))
        signs = self.scrambling.index_select(0, down).index_select(1, across)
        return torch.arange(rows * columns * CHIPS, device=device) % count, signs
