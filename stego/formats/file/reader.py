"""GridReading a form's bits from a picture."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from stego.errors import NothingFound
from stego.formats.base import Finding, Reader, ReceivedPhoto
from stego.formats.file.alignment import fitted_shifts
from stego.formats.file.dither import PLAIN_DITHER, Dither, keyed_dither
from stego.formats.file.embedding import TILE
from stego.formats.file.format import NEARLY_CLIPPED
from stego.formats.file.frame import opened
from stego.formats.file.grid import Grid, Shifts
from stego.formats.file.header import WRITTEN_STEPS, FoundHeader, find_header
from stego.formats.payload import secret_of
from stego.images.arrays import Array, luma_planes
from stego.images.geometry import BLOCK
from stego.images.turns import UPRIGHT, Turn
from stego.runtime.contract import Runtime
from stego.signal.code import Logits
from stego.signal.keys import key_advice
from stego.signal.long_code import decode_bytes
from stego.signal.tiles import in_tiles

_FILTER_SYMBOLS = 40_000
# Shifting JPEG's own grid takes time as the cube of the side.
_LONGEST_SHIFTED_SIDE = 2048
_CLIPPING = [min(x, NEARLY_CLIPPED) + max(x - 255 + NEARLY_CLIPPED, 0) for x in range(256)]


class FileReader(Reader):
    def __init__(self, runtime: Runtime, has_keyed_dither: bool) -> None:
        super().__init__(runtime)
        self._has_keyed_dither = has_keyed_dither

    def dither(self, key: str | None) -> Dither:
        return keyed_dither(key) if self._has_keyed_dither else PLAIN_DITHER

    def read(
        self, photo: ReceivedPhoto, key: str | None, is_quick: bool = False
    ) -> Iterator[Finding]:
        all_readings = readings(self.runtime, photo.rgb, self.dither(key), is_quick)
        # Only the first frame that decodes is checked, so chance gets one try to pass the check.
        frame = next(filter(None, (decode_bytes(*reading) for reading in all_readings)), None)
        start = f"{key_advice(key)} Otherwise" if self._has_keyed_dither else "nothing found:"
        finding: Finding = NothingFound(
            f"{start} the photo holds no file from this model, "
            "or it was cropped, or shrunk or compressed harder than it was made for"
        )
        try:
            if frame and (payload := opened(frame, key)):
                finding = secret_of(payload)
        except NothingFound as error:
            finding = error
        yield finding


class GridReading(NamedTuple):
    logits: Logits
    length: int
    """The frame's bytes."""


def readings(
    runtime: Runtime, image: Image.Image, dither: Dither, is_quick: bool = False
) -> Iterator[GridReading]:
    """Yields the picture as it lies, and only on request as it lay before an app shifted it."""
    planes = luma_planes(image)
    if found := find_header(planes, dither):
        yield _reading(runtime, image, planes, found, dither, None)
    dithers = dither.of_header[: 1 if is_quick else None]
    shifts = fitted_shifts(
        planes[0], [found.gain * found.header.step] if found else WRITTEN_STEPS, dithers
    )
    found = find_header(planes, dither, shifts) if shifts else None
    if found and (found.header.form.cells or max(image.size) <= _LONGEST_SHIFTED_SIDE):
        yield _reading(runtime, image, planes, found, dither, shifts)


def _reading(
    runtime: Runtime,
    image: Image.Image,
    planes: Array,
    found: FoundHeader,
    dither: Dither,
    shifts: Shifts | None,
) -> GridReading:
    if found.turn != UPRIGHT:
        image = found.turn.of_image(image)
        planes = luma_planes(image)
    form = found.header.form
    grid = Grid(
        form, image.size, shifts=_turned(shifts, found.turn) if shifts else None, dither=dither
    )
    (depths, scalars), used = form.net_inputs, np.s_[..., 1 : 1 + form.carriers[0]]
    terms = grid.filter_terms(planes / np.float32(found.gain))
    every = 1 + terms[0][used].size // _FILTER_SYMBOLS
    sample = np.stack([x.reshape(-1, BLOCK**2)[::every][used] for x in terms], axis=-1) / scalars[0]
    orders = np.tile(2**depths, len(sample))
    [mix] = runtime.run("filter", sample.reshape(1, -1, len(terms)), orders)[0]
    fits = -np.cos(math.tau * 2**depths * (sample @ mix)).mean(axis=0, keepdims=True)
    blocks = np.tensordot(mix, terms, axes=1)
    clipped = grid.measure(luma_planes(image.convert("RGB").point(_CLIPPING * 3)))

    def logits(blocks: Array, *damage: Array) -> Array:
        traces = np.stack([each[used] for each in damage], axis=-1)
        [result] = runtime.run("rnet", blocks, traces, fits, depths, scalars)
        return result.reshape(*result.shape[:3], -1)[..., form.slots]

    reach = runtime.constants()["rnet_depth"]
    tiled = in_tiles(logits, blocks, terms[1], clipped, cell=1, side=TILE, reach=reach)
    return GridReading(tiled.ravel(), found.header.length)


def _turned(shifts: Shifts, turn: Turn) -> Shifts:
    down, across = (-x[::-1] if flips else x for x, flips in zip(shifts, turn, strict=False))
    return (across, down) if turn.swaps_axes else (down, across)
