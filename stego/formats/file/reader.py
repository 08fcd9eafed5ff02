"""The file formats' reader: from a photo to log-likelihood ratios (LLRs), and on to the secret.

The header gives the form, the photo's turn and any change of its contrast. The reader measures the
form's carriers, undoes the filter of any resize, and has Rnet give an LLR for each raw bit. These
LLRs are one *reading*. If the photo does not decode as it lies, the reader finds how an app has
shifted it, and makes a second reading. A third undoes the jitter of single rows and columns.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from stego.errors import NothingFound
from stego.formats.base import Finding, Reader, ReceivedPhoto
from stego.formats.file.alignment import find_shifts
from stego.formats.file.dither import PLAIN_DITHER, Dither, keyed_dither
from stego.formats.file.embedding import NET_TILE
from stego.formats.file.format import NEARLY_CLIPPED, GridForm
from stego.formats.file.frame import unseal
from stego.formats.file.grid import Grid, Shifts
from stego.formats.file.header import WRITTEN_STEPS, FoundHeader, find_header
from stego.formats.file.jitter import find_jitter, with_jitter
from stego.formats.payload import secret_of
from stego.images.arrays import Array, luma_planes
from stego.images.geometry import BLOCK
from stego.images.turns import UPRIGHT, Turn
from stego.runtime.contract import Runtime
from stego.signal.code import Logits
from stego.signal.keys import key_advice
from stego.signal.long_code import decode_bytes
from stego.signal.tiles import in_tiles

# A resize's filter is estimated from an even sample of about this many carriers at most.
_MAX_FILTER_SAMPLE = 40_000
# JPEG's own grid is read with shifts only in photos of up to this many pixels a side, since the
# time for that grows as the cube of the side.
_MAX_SHIFTED_SIDE = 2048
# This table maps the red, green and blue levels. It follows a level near black or white, and is
# flat in between, so the mapped photo has detail only where the signal may have been clipped.
_CLIPPING_TABLE = 3 * [
    min(level, NEARLY_CLIPPED) + max(level - 255 + NEARLY_CLIPPED, 0) for level in range(256)
]


class FileReader(Reader):
    """Reads file-2 if `has_keyed_dither` is true, and otherwise file-1."""

    def __init__(self, runtime: Runtime, has_keyed_dither: bool) -> None:
        super().__init__(runtime)
        self._has_keyed_dither = has_keyed_dither

    def dither(self, key: str | None) -> Dither:
        """Returns the offsets that this format's lattices have under a key."""
        return keyed_dither(key) if self._has_keyed_dither else PLAIN_DITHER

    def read(
        self, photo: ReceivedPhoto, key: str | None, is_quick: bool = False
    ) -> Iterator[Finding]:
        all_readings = readings(self.runtime, photo, self.dither(key), is_quick)
        frames = (decode_bytes(llrs, frame_bytes) for llrs, frame_bytes in all_readings)
        # Only the first frame that decodes is checked, so chance gets one try to pass the check.
        frame = next(filter(None, frames), None)
        # With a keyed dither, a wrong key looks just like a photo that holds nothing.
        opening = f"{key_advice(key)} Otherwise" if self._has_keyed_dither else "nothing found:"
        finding: Finding = NothingFound(
            f"{opening} the photo holds no file from this model, "
            "or it was cropped, or shrunk or compressed harder than it was made for"
        )
        try:
            if frame and (payload := unseal(frame, key)):
                finding = secret_of(payload)
        except NothingFound as error:
            finding = error
        yield finding


class GridReading(NamedTuple):
    """All that the error-correcting code needs to decode a frame."""

    logits: Logits
    """The LLR of each raw bit, block by block."""
    length: int
    """The frame's length in bytes, as the header gives it."""


def readings(
    runtime: Runtime, photo: ReceivedPhoto, dither: Dither, is_quick: bool = False
) -> Iterator[GridReading]:
    """Yields readings of the photo: as it lies, without an app's shifts, and without jitter.

    Each is left out if its header is not found, and is only made once the caller asks for it. If
    `is_quick`, only the upright photo's dither is tried for the shifts, and the third is left out.
    """
    image, planes = photo.rgb, photo.shared(luma_planes)
    last = None
    if found := find_header(planes, dither):
        last = _Measurement(runtime, image, planes, found, dither, shifts=None)
        yield last.reading()

    header_steps = [found.gain * found.header.step] if found else WRITTEN_STEPS
    header_dithers = dither.header_offsets[:1] if is_quick else dither.header_offsets
    shifts = find_shifts(planes[0], header_steps, header_dithers)
    found = find_header(planes, dither, shifts) if shifts else None
    if found and (found.header.form.cells or max(image.size) <= _MAX_SHIFTED_SIDE):
        last = _Measurement(runtime, image, planes, found, dither, shifts)
        yield last.reading()
    if last and last.form.cells and not is_quick and last.undo_jitter():
        yield last.reading()


class _Measurement:
    """The carriers that a header describes, as they are measured in the upright picture."""

    def __init__(
        self,
        runtime: Runtime,
        image: Image.Image,
        planes: Array,
        found: FoundHeader,
        dither: Dither,
        shifts: Shifts | None,
    ) -> None:
        """`planes` (1, H, W) is the luma of `image`."""
        if found.turn != UPRIGHT:
            image = found.turn.of_image(image)
            planes = luma_planes(image)
            if shifts:
                shifts = _turned_shifts(shifts, found.turn)
        self._runtime = runtime
        self._image = image
        self._planes = planes / np.float32(found.gain)
        self._dither = dither
        self._frame_bytes = found.header.frame_bytes
        self.form = found.header.form
        self._measure(shifts)

    def undo_jitter(self) -> bool:
        """Measures the carriers again without the jitter, if there is any. Returns whether so."""
        carriers = _used_carriers(self._coefficients, self.form)
        spacings = self.form.step / 2**self.form.depths
        if jitter := find_jitter(self._planes[0], self._grid, carriers, spacings):
            self._measure(with_jitter(self._shifts, jitter))
        return jitter is not None

    def reading(self) -> GridReading:
        form, runtime = self.form, self._runtime
        # Rnet corrects each carrier by two traces of damage: what a blur and clipping change.
        clipping_trace = self._grid.measure(luma_planes(self._image.point(_CLIPPING_TABLE)))

        def run_rnet(tile: Array, *traces: Array) -> Array:
            damage = np.stack([_used_carriers(trace, form) for trace in traces], axis=-1)
            [llrs] = runtime.run("rnet", tile, damage, self._fits, *form.net_inputs)
            # Rnet gives every carrier the LLRs of three bits, of which the form may use fewer.
            return llrs.reshape(*llrs.shape[:3], -1)[..., form.slots]

        inputs = self._coefficients, self._blur_trace, clipping_trace
        reach = runtime.constants()["rnet_depth"]
        llrs = in_tiles(run_rnet, *inputs, cell=1, side=NET_TILE, reach=reach)
        return GridReading(llrs.ravel(), self._frame_bytes)

    def _measure(self, shifts: Shifts | None) -> None:
        self._shifts = shifts
        self._grid = Grid(self.form, self._image.size, shifts=shifts, dither=self._dither)
        coefficient_sets = self._grid.filter_basis(self._planes)
        weights, self._fits = _estimated_filter(self._runtime, self.form, coefficient_sets)
        self._coefficients = np.tensordot(weights, coefficient_sets, axes=1)
        self._blur_trace = coefficient_sets[1]


def _estimated_filter(
    runtime: Runtime, form: GridForm, coefficient_sets: list[Array]
) -> tuple[Array, Array]:
    """Finds the weighted sum of `Grid.filter_basis`' four sets that lies best on the lattice.

    Returns the weights (4,), and each carrier's fit (1, carriers) in that sum. A fit is 1 if the
    carrier lies on a lattice point in every block, and about 0 if it is noise.
    """
    depths, (step, _) = form.net_inputs
    points_per_step = 2**depths
    stride = 1 + _used_carriers(coefficient_sets[0], form).size // _MAX_FILTER_SAMPLE
    samples = [coefficients.reshape(-1, BLOCK**2)[::stride] for coefficients in coefficient_sets]
    # The phases are (blocks, carriers, sets), in steps.
    phases = np.stack([_used_carriers(sample, form) for sample in samples], axis=-1) / step
    [weights] = runtime.run(
        "filter", phases.reshape(1, -1, len(samples)), np.tile(points_per_step, len(phases))
    )[0]
    # The points lie half a spacing off zero, where this cosine is -1.
    fits = -np.cos(math.tau * points_per_step * (phases @ weights)).mean(axis=0, keepdims=True)
    return weights, fits


def _used_carriers(coefficients: Array, form: GridForm) -> Array:
    """Picks a form's carriers from blocks (..., 64), whose first coefficient is the mean."""
    return coefficients[..., 1 : 1 + form.carriers[0]]


def _turned_shifts(shifts: Shifts, turn: Turn) -> Shifts:
    """Returns a photo's shifts as they are once the photo has been turned."""
    down, across = shifts
    if turn.flips_rows:
        down = -down[::-1]
    if turn.flips_columns:
        across = -across[::-1]
    return (across, down) if turn.swaps_axes else (down, across)
