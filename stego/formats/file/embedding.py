"""Embedding a form's raw bits and its header in a cover, within a limit on the error.

The cover's luma is cut into a *grid* of blocks. A *carrier* is a DCT coefficient of a block that
holds bits, by lying near one point of a lattice. A *form* names the grid, the carriers, and the
lattice's step. The header tells a reader the form. It lies on *terms*, which are low-frequency
coefficients of the whole picture's DCT.

An *error* is a mean square error against the cover, in squared grey levels. A *move* is what is
added to a carrier or a term, to take it towards its lattice point. Hnet chooses the carriers'
moves. Rounding and clipping to 8 bits spoil the moves a little, so they are compensated on a sample
of the cover's pixels. All this is repeated with other steps of the lattice, until the error is just
under its limit.
"""

import math
from collections.abc import Callable

import numpy as np
from PIL import Image

from stego.formats.file.dither import Dither
from stego.formats.file.format import MAX_DEPTH, GridForm
from stego.formats.file.grid import CLIPPING_ROUNDS, Grid
from stego.formats.file.header import GridHeader, draw_header, header_moves, measure_header
from stego.images.arrays import Array, image_of, luma_planes, pixels_of
from stego.images.geometry import BLOCK, Size
from stego.runtime.contract import Runtime
from stego.signal.code import Bits
from stego.signal.painting import Painted, with_grey
from stego.signal.tiles import in_tiles

NET_TILE = 64
"""The nets run on parts of the grid that have at most this many blocks a side."""

# The search for the step aims at this share of the allowed error.
_TARGET_ERROR_SHARE = 0.99
# A *strict* try is accepted only if it spends at least this share of the allowed error.
_MIN_ERROR_SHARE = 0.975
# The number of strict tries is this many bits divided by the container's raw bits. With few bits,
# the error varies more from step to step, and a try costs less.
_STRICT_TRY_BITS = 2**18
# However many raw bits there are, the number of strict tries stays within this range.
_STRICT_TRY_RANGE = (3, 10)
# The search gives up after this many tries.
_MAX_TRIES = 16
# At most this share of the error is taken as fixed, so that the step always has some to act on.
_MAX_FIXED_ERROR_SHARE = 0.8
# Rounding to whole grey levels adds this error.
_ROUNDING_ERROR = 1 / 12
# Compensation ends once the carriers miss their moves by this standard deviation, in grey levels.
# That is no more than rounding leaves, which another round would not mend.
_CARRIER_TOLERANCE = 0.3
# The header's terms have this tolerance, in grey levels, for the same reason.
_HEADER_TOLERANCE = 0.001
# The share of a test signal that clipping spares is measured on one pixel in this many.
_PROBE_STRIDE = 7


class GridEmbedder:
    """Makes containers of one cover, in any form. `dither` offsets all their lattices."""

    def __init__(self, runtime: Runtime, cover: Image.Image, dither: Dither) -> None:
        self.cover = cover.convert("RGB")
        self.size = cover.size
        self.dither = dither
        self._runtime = runtime
        self._pixels = pixels_of(cover)
        self._luma = luma_planes(cover)
        self._header_terms = measure_header(self._luma)

    def noise_probe(self, form: GridForm, variance: float) -> tuple[Image.Image, float]:
        """Returns a stand-in for a container: the cover, with Gaussian noise on every carrier.

        The writer attacks it, to measure how much each carrier would suffer before Hnet is run.
        The second result is the share of the picture's change that is this noise. Clipping wastes
        the rest, which is half on white paper.
        """
        columns, rows = form.blocks(self.size)
        carrier_count = form.carriers[0]
        noise = np.random.default_rng(0).standard_normal((1, rows, columns, carrier_count), "f")
        signal = Grid(form, self.size).draw(noise * np.float32(math.sqrt(variance)))
        signal = _padded(signal, self.size)
        pixels, _ = _with_signal(self._pixels, signal)
        probe = image_of(pixels)
        residual = luma_planes(probe) - self._luma
        wanted, actual = (planes.ravel()[::_PROBE_STRIDE] for planes in (signal, residual))
        squared_correlation = (wanted @ actual) ** 2 / (wanted @ wanted * (actual @ actual) + 1e-9)
        return probe, float(squared_correlation)

    def embed(
        self,
        form: GridForm,
        header_of: Callable[[GridForm], GridHeader],
        bits: Bits,
        max_error: float,
    ) -> Image.Image | None:
        """Returns a container with about the largest step that keeps within `max_error`.

        `bits` are the form's raw bits, block by block. The search starts from the form's own step,
        and `header_of` gives the header for the form at each step that is tried. The result is
        None if no step will do, because the header alone takes all the error.
        """
        grid = Grid(form, self.size)
        sample = _CoverSample(self.cover, form)
        hosts = grid.measure(self._luma)
        grid_shape = hosts.shape[:3]
        # Each carrier has a *slot* for every bit that it could hold, and the form fills only some.
        carrier_count = form.carriers[0]
        slotted_bits = np.zeros((*grid_shape, MAX_DEPTH * carrier_count), np.uint8)
        slotted_bits[..., form.slots] = bits.reshape(*grid_shape, -1)
        strict_tries = np.clip(_STRICT_TRY_BITS // len(bits), *_STRICT_TRY_RANGE)

        for attempt in range(_MAX_TRIES):
            term_moves = header_moves(self._header_terms, header_of(form), self.dither)
            header_error = float(np.square(term_moves).sum())
            dither = self.dither.of_carriers(form, self.size)
            moves = self._carrier_moves(hosts - dither, slotted_bits, form)
            if attempt == 0:
                # The first step is only a guess, so its error is estimated without any drawing.
                error = float(np.square(moves).sum() / hosts.size) + header_error + _ROUNDING_ERROR
            else:
                moves, term_moves, error = sample.compensated(moves, term_moves)
                is_strong_enough = error >= _MIN_ERROR_SHARE * max_error or attempt >= strict_tries
                if error <= max_error and is_strong_enough:
                    signal = _signal(grid, moves, term_moves, self.size)
                    pixels, error = _with_signal(self._pixels, signal)
                    if error <= max_error:
                        return image_of(pixels)
            # The carriers' error grows as the square of the step. The header's error does not
            # follow that step, as long as the noise is what decides the header's own step.
            fixed_error = min(header_error, _MAX_FIXED_ERROR_SHARE * min(max_error, error))
            error_ratio = (_TARGET_ERROR_SHARE * max_error - fixed_error) / (error - fixed_error)
            form = form.with_step(form.step * math.sqrt(error_ratio))
        return None

    def _carrier_moves(self, hosts: Array, slotted_bits: Array, form: GridForm) -> Array:
        """Runs Hnet, and returns its moves (1, rows, columns, carriers).

        `hosts` (1, rows, columns, 64) are the cover's coefficients less the dither, and
        `slotted_bits` (1, rows, columns, carriers x MAX_DEPTH) has 0 in the slots that are unused.
        """

        def run_hnet(tile_hosts: Array, tile_bits: Array) -> Array:
            by_carrier = tile_bits.reshape(*tile_bits.shape[:3], -1, MAX_DEPTH).astype("f")
            return self._runtime.run("hnet", tile_hosts, by_carrier, *form.net_inputs)[0]

        reach = self._runtime.constants()["hnet_depth"]
        return in_tiles(run_hnet, hosts, slotted_bits, cell=1, side=NET_TILE, reach=reach)


class _CoverSample:
    """Enough of a cover's pixels to tell what rounding and clipping will do to a signal.

    The sample has at most twice the grid's resolution, so on JPEG's own grid it is the whole cover.
    """

    def __init__(self, cover: Image.Image, form: GridForm) -> None:
        sides = zip(cover.size, form.blocks(cover.size), strict=True)
        width, height = (min(pixels, 2 * BLOCK * blocks) for pixels, blocks in sides)
        self._size = width, height
        sample = cover.resize(self._size, Image.Resampling.NEAREST)
        self._pixels = pixels_of(sample)
        self._luma = luma_planes(sample)
        self._grid = Grid(form, self._size)

    def compensated(self, moves: Array, term_moves: Array) -> tuple[Array, Array, float]:
        """Returns what to draw so that these moves are left after clipping, and the error of that.

        `moves` are the carriers', and `term_moves` the header's. Each round draws both, measures
        what is missing from the 8-bit pixels, and adds that to what is drawn next.
        """
        drawn_moves = moves
        drawn_terms = term_moves
        for round_number in range(CLIPPING_ROUNDS + 1):
            signal = _signal(self._grid, drawn_moves, drawn_terms, self._size)
            pixels, error = _with_signal(self._pixels, signal)
            if round_number == CLIPPING_ROUNDS:
                break  # This last pass only measures the error.
            residual = luma_planes(image_of(pixels)) - self._luma
            # Coefficient 0 is the block's mean, which is no carrier.
            arrived_moves = self._grid.measure(residual)[..., 1 : 1 + moves.shape[-1]]
            missed_moves = moves - arrived_moves
            missed_terms = term_moves - measure_header(residual)
            if (
                np.std(missed_moves) < _CARRIER_TOLERANCE
                and np.std(missed_terms) < _HEADER_TOLERANCE
            ):
                break
            drawn_moves = drawn_moves + missed_moves
            drawn_terms = drawn_terms + missed_terms
        return drawn_moves, drawn_terms, error


def _signal(grid: Grid, moves: Array, term_moves: Array, size: Size) -> Array:
    """Draws the carriers' moves and the header's together, as grey levels (1, H, W)."""
    signal = _padded(grid.draw(moves), size)
    signal += draw_header(term_moves, size)
    return signal


def _with_signal(pixels: Array, signal: Array) -> Painted:
    """Adds grey levels (1, H, W) to pixels (1, H, W, 3). Returns the 8-bit sums and their error."""
    return with_grey(pixels, lambda rows: signal[0, rows])


def _padded(planes: Array, size: Size) -> Array:
    """Pads planes with zeros to `size`, since JPEG's grid leaves out blocks that the edge cuts."""
    padding = (0, 0), (0, size[1] - planes.shape[1]), (0, size[0] - planes.shape[2])
    return np.pad(planes, padding) if np.any(padding) else planes
