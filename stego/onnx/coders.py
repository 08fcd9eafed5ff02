"""All that stays outside the graphs: padding, rounding, and a lattice's layout."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from stego.codec.bits import BitCoder
from stego.codec.lattice_fitting import LatticeFitting, count_blocks, secret_grid
from stego.codec.strengths import DEFAULT_STRENGTH
from stego.images.geometry import BLOCK, Size, check_cover_side, padded_size, whole_part
from stego.onnx.description import Description
from stego.payload.code import Bits, Logits
from stego.payload.layout import draw_layout

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

Array = NDArray[Any]


def run_on_pictures(net: "InferenceSession", multiple: int, *pictures: Image.Image) -> Image.Image:
    size = pictures[0].size
    arrays = (_array(each, padded_size(size, multiple)) for each in pictures)
    return _picture(_run(net, *arrays)[0], size)


class _Sessions:
    def __init__(self, hnet: "InferenceSession", rnet: "InferenceSession", about: Description):
        self._hnet, self._rnet, self._about = hnet, rnet, about
        self.bits = about.bits


class OnnxBitCoder(_Sessions, BitCoder):
    def write_bits(self, cover: Image.Image, bits: Bits, strength: str) -> Image.Image:
        check_cover_side(cover.size, self._about.min_side)
        covers = _array(cover, padded_size(cover.size, self._about.hnet_multiple))
        return _picture(_run(self._hnet, covers, bits[None].astype(np.float32))[0], cover.size)

    def read_bits(self, container: Image.Image) -> Logits:
        images = _array(container, padded_size(container.size, self._about.rnet_multiple))
        logits: Logits = _run(self._rnet, images)[0][0]
        return logits


class OnnxLatticeCoder(_Sessions, LatticeFitting):
    strengths = (DEFAULT_STRENGTH,)

    def _write(
        self, cover: Image.Image, fitted: Image.Image, size: Size, strength: str, key: str | None
    ) -> Image.Image:
        whole = whole_part(cover.size, BLOCK)
        inputs = _array(cover, whole), _array(fitted, fitted.size), np.array(size, np.int64)
        [containers] = _run(self._hnet, *inputs, *self._layout(whole, key))
        container = cover.convert("RGB")
        container.paste(_picture(containers, whole))
        return container

    def _read(self, container: Image.Image, key: str | None) -> tuple[Image.Image, Size] | None:
        whole = whole_part(container.size, BLOCK)
        images, layout = _array(container, whole), self._layout(whole, key)
        # The secret's grid follows from the header, so a first run on one block reads that.
        width, height = _run(self._rnet, images, _grid(1, 1), *layout)[1][0].tolist()
        if not width or not height:
            return None
        columns, rows = secret_grid((width, height), count_blocks(whole))
        revealed, _ = _run(self._rnet, images, _grid(columns, rows), *layout)
        return _picture(revealed, (columns * BLOCK, rows * BLOCK)), (width, height)

    def _layout(self, size: Size, key: str | None) -> tuple[Array, ...]:
        fingerprint = bytes.fromhex(self._about.fingerprint)
        return draw_layout(fingerprint, key, count_blocks(size), self._about.carriers)


def _grid(columns: int, rows: int) -> Array:
    return np.arange(rows * columns, dtype=np.int64).reshape(rows, columns)


def _run(net: "InferenceSession", *inputs: Array) -> list[Array]:
    names = (each.name for each in net.get_inputs())
    outputs: list[Array] = net.run(None, dict(zip(names, inputs, strict=True)))
    return outputs


def _array(picture: Image.Image, size: Size) -> Array:
    """A batch of one, cut or padded to `size` at the right and the bottom."""
    pixels = np.asarray(picture)[: size[1], : size[0], :3]
    padding = (0, size[1] - pixels.shape[0]), (0, size[0] - pixels.shape[1]), (0, 0)
    return np.pad(pixels, padding, "edge").transpose(2, 0, 1)[None].astype(np.float32, "C") / 255


def _picture(batch: Array, size: Size) -> Image.Image:
    levels = np.nan_to_num(batch[0, :, : size[1], : size[0]] * 255, nan=128).clip(0, 255).round()
    return Image.fromarray(levels.astype(np.uint8).transpose(1, 2, 0))
