"""The header: a lattice on a few low terms of the whole picture's DCT, which any form can find."""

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

# Bits for the version, columns, rows, three counts of carriers, the form's level, and the rest.
_FIELDS = (2, 8, 8, 6, 6, 6, 10, 21, 5)
_CHECK_BITS = 16
_BYTES = (sum(_FIELDS) + _CHECK_BITS) // 8

# Steps are in grey levels: a term's root mean square over the picture.
_LEAST_STEP, _LEVELS_PER_DOUBLING, _TOP_LEVEL = 0.02, 6, 31
# A step is at least so many deviations of the noise, and this much sturdier than the carriers.
_DEVIATIONS, _LEAD_OVER_CARRIERS = 10, 1.2
_MOST_SHARE = 0.25
WRITTEN_STEPS = [_LEAST_STEP * 2 ** (n / _LEVELS_PER_DOUBLING) for n in range(_TOP_LEVEL + 1)]
# A term can be a hundred steps large, so the step must be found to a fraction of that.
_STEPS = np.geomspace(0.5 * _LEAST_STEP, 1.0, 8192, dtype="f")
# Five deviations of the fit that chance gives.
_LEAST_FIT = 0.16
_STEPS_TRIED = 3


class GridHeader(NamedTuple):
    form: GridForm
    length: int
    """The frame's bytes."""
    level: int
    """Of its own step. A reader that finds another step knows that the contrast has changed."""

    @property
    def step(self) -> float:
        return float(WRITTEN_STEPS[self.level])


class FoundHeader(NamedTuple):
    header: GridHeader
    gain: float
    """What the picture's contrast has been multiplied by."""
    turn: Turn


def measure_header(planes: Array, shifts: Shifts | None = None) -> Array:
    size = planes.shape[2], planes.shape[1]
    terms: Array = to_terms(planes[0], *picture_waves((HEADER_TERMS, HEADER_TERMS), size, shifts))
    terms[~IS_HEADER_TERM] = 0
    return terms


def draw_header(terms: Array, size: Size) -> Array:
    planes: Array = from_terms(terms, *(cosines(HEADER_TERMS, side) for side in size[::-1]))[None]
    return planes


def sturdy_step(noise: float, error: float) -> float:
    """Returns a step that outlasts such noise, as far as its share of the error allows."""
    return min(_DEVIATIONS * noise, math.sqrt(12 * _MOST_SHARE * error / IS_HEADER_TERM.sum()))


def header_for(form: GridForm, length: int, size: Size, least: float) -> GridHeader:
    # Three bits on a carrier are a sign of little noise.
    spacing = form.step / (2 if form.carriers[2] else 1)
    like_carriers = spacing / (BLOCK * math.sqrt(math.prod(form.blocks(size))))
    step = max(_LEAST_STEP, least, _LEAD_OVER_CARRIERS * like_carriers)
    level = round(_LEVELS_PER_DOUBLING * math.log2(step / _LEAST_STEP))
    return GridHeader(form, length, min(level, _TOP_LEVEL))


def header_moves(terms: Array, header: GridHeader, dither: Dither) -> Array:
    """Returns what takes each term to its bit's nearest point: a quarter step up for a 1."""
    step, moves = header.step, np.zeros_like(terms)
    offsets = (
        (_code().encode(_packed(header)) - 0.5) / 2
        + dither.of_header[0]
        - terms[IS_HEADER_TERM] / step
    )
    moves[IS_HEADER_TERM] = (offsets - offsets.round()) * step
    return moves


def find_header(planes: Array, dither: Dither, shifts: Shifts | None = None) -> FoundHeader | None:
    terms, size = measure_header(planes, shifts), (planes.shape[2], planes.shape[1])
    for step, turn in _likely_steps(terms[IS_HEADER_TERM], dither):
        turned = flipped(terms, turn)
        offsets = (turned.T if turn.swaps_axes else turned)[IS_HEADER_TERM] / step
        offsets -= dither.of_header[0] + 0.25
        content = _code().decode(3 * (1 - 4 * np.abs(offsets - offsets.round())))
        upright = size[::-1] if turn.swaps_axes else size
        if content and (header := _unpacked(content, upright)):
            return FoundHeader(header, step / header.step, turn)
    return None


def _likely_steps(terms: Array, dither: Dither) -> Iterator[tuple[float, Turn]]:
    """Without a dither, the fit is the same however the picture has been turned."""
    angles, shifts = terms * (4 * np.pi / _STEPS[:, None]), 4 * np.pi * dither.of_header.T
    fits = np.cos(angles) @ np.cos(shifts) + (
        np.sin(angles) @ np.sin(shifts) if shifts.any() else 0
    )
    fits /= -len(terms)
    for _ in range(_STEPS_TRIED):
        best, turn = divmod(int(fits.argmax()), fits.shape[1])
        if fits[best, turn] < _LEAST_FIT:
            return
        yield from ((float(_STEPS[best]), x) for x in TURNS[turn :: fits.shape[1]])
        fits[np.abs(_STEPS / _STEPS[best] - 1) < 0.05] = 0


@cache
def _code() -> Code:
    return Code(8 * _BYTES, int(IS_HEADER_TERM.sum()))


def _packed(header: GridHeader) -> bytes:
    form, number = header.form, 0
    values = (FORMAT_VERSION, *(form.cells or (0, 0)), *form.carriers, form.level, *header[1:])
    for value, bits in zip(values, _FIELDS, strict=True):
        number = number << bits | value
    check = int.from_bytes(hashlib.sha256(number.to_bytes(_BYTES)).digest()) % (1 << _CHECK_BITS)
    return (number << _CHECK_BITS | check).to_bytes(_BYTES)


def _unpacked(content: bytes, size: Size) -> GridHeader | None:
    number, values = int.from_bytes(content) >> _CHECK_BITS, []
    for bits in reversed(_FIELDS):
        number, value = divmod(number, 2**bits)
        values.append(value)
    _, columns, rows, *carriers, level, length, own_level = reversed(values)
    form = GridForm((columns, rows) if columns or rows else None, tuple(carriers), level)
    is_sound = (
        carriers[0] >= max(1, carriers[1])
        and carriers[1] >= carriers[2]
        and min(form.blocks(size)) >= MIN_CELLS
        and math.prod(form.blocks(size)) <= MAX_JPEG_BLOCKS
        and 0 < 8 * length < form.raw_bits(size)
        and length <= MAX_FRAME_BYTES
    )
    header = GridHeader(form, length, own_level)
    return header if is_sound and _packed(header) == content else None
