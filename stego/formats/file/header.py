"""The header, which tells the reader a container's form and the length of its frame.

The header's 11 bytes are coded into 532 bits. Each bit lies on one *term*, which is a low-frequency
coefficient of the whole picture's DCT, so the header can be read without knowing the form or the
original size. A 1 lies a quarter of a step above a whole number of steps, and a 0 a quarter below,
once the dither is taken off. The header has its own step, in grey levels of a term's root mean
square over the picture.

The reader knows neither that step nor how the picture has been turned, so it searches for the best
*fit*. The fit is the mean of -cos(4 pi (term / step - dither)), which is 1 if every term lies on
the point of a 0 or a 1, and about 0 by chance.
"""

import hashlib
import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from stego.formats.file.dither import Dither, flipped
from stego.formats.file.format import (
    HEADER_TERMS,
    IS_HEADER_TERM,
    MAX_JPEG_BLOCKS,
    MIN_CELLS,
    GridForm,
)
from stego.formats.file.frame import MAX_FRAME_BYTES
from stego.formats.file.grid import Shifts, cosines, from_terms, picture_waves, to_terms
from stego.images.arrays import Array
from stego.images.geometry import BLOCK, Size
from stego.images.turns import TURNS, Turn
from stego.signal.code import Code

FORMAT_VERSION = 1
"""The header's first field has this value, in both file-1 and file-2."""

# The header's fields have these widths in bits, from the most significant down.
_FIELD_BITS = (
    2,  # The format's version.
    8,  # The stretched grid's columns, or 0 for JPEG's own grid.
    8,  # The stretched grid's rows, or 0 for JPEG's own grid.
    6,  # The number of carriers that hold a first bit.
    6,  # The number of carriers that hold a second bit.
    6,  # The number of carriers that hold a third bit.
    10,  # The level of the carriers' step.
    21,  # The frame's length in bytes.
    5,  # The level of the header's own step.
)
# The fields are followed by a check, which is the last this many bits of their SHA-256.
_CHECK_BITS = 16
# The fields and their check fill this many bytes.
_HEADER_BYTES = (sum(_FIELD_BITS) + _CHECK_BITS) // 8
# The header's codeword has this many bits, one for each of its terms.
_CODEWORD_BITS = int(IS_HEADER_TERM.sum())

# The header's step at level 0 is this many grey levels.
_MIN_STEP = 0.02
# The header's step doubles whenever its level rises by this much.
_LEVELS_PER_DOUBLING = 6
# This is the highest level that the field's 5 bits can hold.
_MAX_LEVEL = 31
WRITTEN_STEPS = [_MIN_STEP * 2 ** (level / _LEVELS_PER_DOUBLING) for level in range(_MAX_LEVEL + 1)]
"""A writer gives the header one of these steps, in grey levels. The index is the step's level."""

# The header's step should be at least this many standard deviations of the noise on its terms.
_STEP_TO_NOISE_RATIO = 10
# To outlast the noise, the header may take at most this share of the container's error.
_MAX_ERROR_SHARE = 0.25
# The header's step is at least this many times the carriers', so that it is the sturdier one.
_MARGIN_OVER_CARRIERS = 1.2

# The reader tries these steps, in grey levels. They lie so close together because a term can be a
# hundred steps large, and its place on the lattice must still be found to a fraction of a step.
_SEARCHED_STEPS = np.geomspace(0.5 * _MIN_STEP, 1.0, 8192, dtype="f")
# So many steps are tried at once, so that their angles stay in the processor's cache.
_STEPS_PER_BATCH = 128
# A step needs this fit to be tried, which is five standard deviations of the fit that chance gives.
_MIN_FIT = 0.16
# The reader tries to decode the header at no more than this many peaks of the fit.
_MAX_PEAKS = 3
# Steps that differ from a peak's step by less than this share count as the same peak.
_PEAK_WIDTH = 0.05
# A term that lies exactly on the point of a 1 gets this log-likelihood ratio (LLR).
_MAX_LLR = 3


class GridHeader(NamedTuple):
    """What a container's header says."""

    form: GridForm
    frame_bytes: int
    level: int
    """The level of the header's own step. If a reader finds another, the contrast has changed."""

    @property
    def step(self) -> float:
        """The step with which the header was written, in grey levels."""
        return float(WRITTEN_STEPS[self.level])


class FoundHeader(NamedTuple):
    """A header that was read from a picture, and what it shows to have happened to the picture."""

    header: GridHeader
    gain: float
    """The factor by which the picture's contrast has been multiplied."""
    turn: Turn
    """The turn that makes the picture upright again."""


def measure_header(planes: Array, shifts: Shifts | None = None) -> Array:
    """Returns the terms (HEADER_TERMS, HEADER_TERMS) of luma (1, H, W), with 0 for unused ones.

    With `shifts`, the terms are those that the picture had before an app shifted it.
    """
    _, height, width = planes.shape
    waves = picture_waves((HEADER_TERMS, HEADER_TERMS), (width, height), shifts)
    terms: Array = to_terms(planes[0], *waves)
    terms[~IS_HEADER_TERM] = 0
    return terms


def draw_header(terms: Array, size: Size) -> Array:
    """Draws terms (HEADER_TERMS, HEADER_TERMS) as grey levels (1, H, W), for a `size` of (W, H)."""
    width, height = size
    plane: Array = from_terms(terms, cosines(HEADER_TERMS, height), cosines(HEADER_TERMS, width))
    return plane[None]


def robust_step(noise: float, error: float) -> float:
    """Returns a step at which the header outlasts noise, as far as its share of the error allows.

    `noise` is a term's standard deviation, and `error` the container's mean square error.
    """
    # Moving a term to its nearest lattice point adds an error of step² / 12 on average.
    max_step = math.sqrt(12 * _MAX_ERROR_SHARE * error / _CODEWORD_BITS)
    return min(_STEP_TO_NOISE_RATIO * noise, max_step)


def header_for(form: GridForm, length: int, size: Size, least: float) -> GridHeader:
    """Returns the header for a frame of `length` bytes, in a cover of this width and height.

    The header's step is the written one nearest to `least`, unless the carriers call for more.
    """
    # Three bits on a carrier are a sign of little noise, so the header needs only half the step.
    carrier_step = form.step / 2 if form.carriers[2] else form.step
    # A term has the energy of a block's coefficient that is this many times as large.
    scale = BLOCK * math.sqrt(math.prod(form.blocks(size)))
    step = max(_MIN_STEP, least, _MARGIN_OVER_CARRIERS * (carrier_step / scale))
    level = round(_LEVELS_PER_DOUBLING * math.log2(step / _MIN_STEP))
    return GridHeader(form, length, min(level, _MAX_LEVEL))


def header_moves(terms: Array, header: GridHeader, dither: Dither) -> Array:
    """Returns what to add to each of a cover's terms, to reach the nearest point of its bit.

    `terms` come from `measure_header`, and the result has their shape.
    """
    bits = _code().encode(_packed(header))
    # The targets and the offsets are in steps. A 1 lies at +1/4, and a 0 at -1/4.
    targets = (bits - 0.5) / 2 + dither.header_offsets[0]
    offsets = targets - terms[IS_HEADER_TERM] / header.step
    moves = np.zeros_like(terms)
    moves[IS_HEADER_TERM] = (offsets - offsets.round()) * header.step
    return moves


def find_header(planes: Array, dither: Dither, shifts: Shifts | None = None) -> FoundHeader | None:
    """Reads the header from luma (1, H, W) in any turn and at any contrast, or returns None.

    `shifts` says how an app has moved the picture, if that is known.
    """
    _, height, width = planes.shape
    terms = measure_header(planes, shifts)
    for step, turn in _likely_steps(terms[IS_HEADER_TERM], dither):
        upright_terms = flipped(terms, turn)
        upright_size = width, height
        if turn.swaps_axes:
            upright_terms = upright_terms.T
            upright_size = height, width
        # The LLR falls linearly with the distance from the point of a 1, which is 1/2 for a 0.
        offsets = upright_terms[IS_HEADER_TERM] / step
        offsets -= dither.header_offsets[0] + 0.25
        distances = np.abs(offsets - offsets.round())
        content = _code().decode(_MAX_LLR * (1 - 4 * distances))
        if content and (header := _unpacked(content, upright_size)):
            return FoundHeader(header, step / header.step, turn)
    return None


def _likely_steps(terms: Array, dither: Dither) -> Iterator[tuple[float, Turn]]:
    """Yields the steps and turns at which the header's terms (532,) fit a lattice, best first."""
    dither_angles = 4 * np.pi * dither.header_offsets.T
    dither_cosines, dither_sines = np.cos(dither_angles), np.sin(dither_angles)

    def fits_at(steps: Array) -> Array:
        """Returns (steps, dithers), by cos(a - b) = cos a cos b + sin a sin b."""
        angles = terms * (4 * np.pi / steps[:, None])
        sums: Array = np.cos(angles) @ dither_cosines
        if dither_sines.any():
            sums += np.sin(angles) @ dither_sines
        return sums / -len(terms)

    fits = np.vstack([fits_at(steps) for steps in _SEARCHED_STEPS.reshape(-1, _STEPS_PER_BATCH)])
    dither_count = fits.shape[1]
    for _ in range(_MAX_PEAKS):
        step_index, dither_index = divmod(int(fits.argmax()), dither_count)
        if fits[step_index, dither_index] < _MIN_FIT:
            return
        step = _SEARCHED_STEPS[step_index]
        # With a dither for each turn, this slice is the one turn that fits. Without a dither,
        # the fit is the same however the picture has been turned, and the slice has every turn.
        for turn in TURNS[dither_index::dither_count]:
            yield float(step), turn
        fits[np.abs(_SEARCHED_STEPS / step - 1) < _PEAK_WIDTH] = 0


@cache
def _code() -> Code:
    """Returns the error-correcting code between the header's bytes and its terms' bits."""
    return Code(8 * _HEADER_BYTES, _CODEWORD_BITS)


def _packed(header: GridHeader) -> bytes:
    """Returns a header's bytes: its fields as `_FIELD_BITS` lists them, and then their check."""
    form, frame_bytes, header_level = header
    columns, rows = form.cells or (0, 0)
    values = (FORMAT_VERSION, columns, rows, *form.carriers, form.level, frame_bytes, header_level)
    fields = 0
    for value, bits in zip(values, _FIELD_BITS, strict=True):
        fields = fields << bits | value
    digest = hashlib.sha256(fields.to_bytes(_HEADER_BYTES)).digest()
    check = int.from_bytes(digest) % (1 << _CHECK_BITS)
    return (fields << _CHECK_BITS | check).to_bytes(_HEADER_BYTES)


def _unpacked(content: bytes, size: Size) -> GridHeader | None:
    """Undoes `_packed`. Returns None unless the header is valid for an upright picture's `size`."""
    fields = int.from_bytes(content) >> _CHECK_BITS
    values = []
    for bits in reversed(_FIELD_BITS):
        fields, value = divmod(fields, 2**bits)
        values.append(value)
    _version, columns, rows, *carriers, form_level, frame_bytes, header_level = reversed(values)
    cells = (columns, rows) if columns or rows else None
    form = GridForm(cells, tuple(carriers), form_level)
    blocks = form.blocks(size)
    is_possible = (
        carriers[0] >= max(1, carriers[1])
        and carriers[1] >= carriers[2]
        and min(blocks) >= MIN_CELLS
        and math.prod(blocks) <= MAX_JPEG_BLOCKS
        and 0 < 8 * frame_bytes < form.raw_bits(size)
        and frame_bytes <= MAX_FRAME_BYTES
    )
    header = GridHeader(form, frame_bytes, header_level)
    # Packing the header again verifies both the version and the check.
    return header if is_possible and _packed(header) == content else None
