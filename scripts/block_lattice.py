"""The baseline that message nets must beat: a lattice on block DCT coefficients, with no learning.

Luma is scaled to 256x256, and the bits fill the lowest AC coefficient of its 1,024 blocks, then the
next. The change is scaled back up, in four rounds that make up for resampling and clipping.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from stego.formats.coder import Candidate, Received
from stego.formats.message.coder import MIN_PSNR
from stego.images.difference import psnr
from stego.signal.code import Bits, Logits

Plane = NDArray[np.float64]

_SIDE = 256
_ZIGZAG = ((0, 1), (1, 0), (1, 1))
_ROUNDS = 4
_DCT = np.cos(np.pi * np.arange(8)[:, None] * (np.arange(8) + 0.5) / 8)
_DCT /= np.linalg.norm(_DCT, axis=1, keepdims=True)
_WAVES = np.stack([np.outer(_DCT[down], _DCT[across]) for down, across in _ZIGZAG])


class BlockLattice:
    """It reads with the step of the last container that it wrote, which a real reader lacks."""

    def __init__(self, bits: int) -> None:
        random = np.random.default_rng(0)
        self.bits, self._step = bits, 40.0
        self._dither = random.random(bits)
        places = [random.permutation(1024) + 1024 * wave for wave in range(len(_WAVES))]
        self._places = np.concatenate(places)[:bits]

    def write_bits(self, cover: Image.Image, bits: Bits, strength: str) -> list[Candidate]:
        for _ in range(6):
            spare = psnr(self._written(cover, bits), cover) - MIN_PSNR[strength] - 0.06
            if abs(spare) < 0.06:
                break
            self._step *= 10 ** (spare / 20)
        return [Candidate(self._written(cover, bits))]

    def readings(self, photo: Received) -> Iterator[Logits]:
        phases = self._carriers(photo.image) / self._step - self._dither
        yield (-6 * np.cos(2 * np.pi * phases)).astype(np.float32)

    def _written(self, cover: Image.Image, bits: Bits) -> Image.Image:
        offsets = self._dither + bits / 2
        targets = (np.round(self._carriers(cover) / self._step - offsets) + offsets) * self._step
        moves, container = np.zeros(3 * 1024), cover
        # Plain rounding would move a block's mean by whole grey levels only.
        pixels = np.asarray(cover) + np.random.default_rng(0).random((*cover.size[::-1], 1))
        for _ in range(_ROUNDS):
            moves[self._places] += targets - self._carriers(container)
            change = np.einsum("kab,kij->aibj", moves.reshape(3, 32, 32), _WAVES)
            changed = pixels + _scaled(change.reshape(_SIDE, _SIDE), cover.size)[..., None]
            container = Image.fromarray(changed.clip(0, 255).astype(np.uint8))
        return container

    def _carriers(self, image: Image.Image) -> Plane:
        luma = _scaled(np.asarray(image) @ [0.299, 0.587, 0.114], (_SIDE, _SIDE))
        blocks: Plane = np.einsum("aibj,kij->kab", luma.reshape(32, 8, 32, 8), _WAVES)
        return blocks.flatten()[self._places]


def _scaled(plane: Plane, size: tuple[int, int]) -> Plane:
    image = Image.fromarray(plane.astype(np.float32))
    return np.asarray(image.resize(size, Image.Resampling.LANCZOS), np.float64)
