"""The file formats' writer: fits a frame into one cover, by trials through the real attacks.

A *frame* is the secret as checked, perhaps encrypted bytes. A *form* says how bits lie in the
cover: on which *grid* of blocks, on which of a block's DCT coefficients (its *carriers*), and with
which step of the lattice. An *error* is a mean square error against the cover. The *room* is how
many bytes a frame may have. An *arrival* is a container as it comes out of an attack.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import islice

import numpy as np
from PIL import Image

from stego.attacks.channel import attacks_of
from stego.formats.base import CheckedCandidate, ReceivedPhoto, Strength
from stego.formats.file.alignment import measure_shifts_and_noise
from stego.formats.file.dither import Dither
from stego.formats.file.embedding import GridEmbedder
from stego.formats.file.format import MIN_SIDE, GridForm
from stego.formats.file.frame import MAX_FRAME_BYTES, frame_size, seal
from stego.formats.file.header import header_for, measure_header, robust_step
from stego.formats.file.plan import (
    COARSE_GRID_SHARE,
    FINE_GRID_SHARE,
    measure_capacity,
    measure_jitter,
    widest_grid,
    with_step_for_error,
)
from stego.formats.file.reader import readings
from stego.formats.payload import packed, payload_of
from stego.formats.payload_writer import PayloadWriter
from stego.formats.requirements import Requirements
from stego.images.arrays import luma_planes
from stego.images.difference import error_at
from stego.images.geometry import check_cover_side
from stego.runtime.contract import Runtime
from stego.secrets import File, Picture, Recovery, Secret
from stego.signal.code import Bits, Logits
from stego.signal.long_code import EFFICIENCY, decode_bytes, encode_bytes, fits, information

MIN_PSNR = {"subtle": 45, "normal": 41, "strong": 37}

# A picture that does not come back is compressed again, for a room smaller by this factor.
_PICTURE_SHRINKAGE = 0.96
_PICTURE_TRIES = 6
# Below this mean square error, the header and the rounding to 8 bits leave the secret no margin.
_MIN_ERROR = 0.9
# The multiples of the estimated error that are tried, before all that the strength allows.
_ERROR_FACTORS = (1, 1.2, 1.8, 3.5)
# On a stretched grid the noise is uneven, and costs this much more than white noise of its size.
_UNEVEN_NOISE_FACTOR = 1.3
# The trained nets can beat the estimate of the room, but not by this factor.
_HOPELESS_ROOM_FACTOR = 2.0
# A frame may take this share of the capacity. With more, a real app's least difference loses it.
_MAX_CAPACITY_SHARE = EFFICIENCY + 0.015
# A user is told this share of a proven room, since the capacity differs a little between secrets.
_PROMISED_ROOM_SHARE = 0.97
# The shares of the estimated room that are tried. The code loses most at its highest rates.
_PROVEN_ROOM_SHARES = (1, 0.8, 0.4)
# The factors by which the header's step is raised, for as long as the header is lost.
_HEADER_BOOSTS = (1, 1.5, 2.2)
# A header that takes more than this many times its usual share of the error leaves the secret none.
_MAX_HEADER_ERROR_FACTOR = 3
# The noise is measured after this many of the required attacks, of which the harshest come first.
_MEASURED_ATTACKS = 3
# An attack that leaves less than this share of the first one's room is looked at for jitter.
_JITTERED_ROOM_SHARE = 0.75
# If an attack leaves a shorter side, too few of the smallest grid's carriers remain.
_MIN_ARRIVING_SIDE = MIN_SIDE // 3


class FileWriter(PayloadWriter):
    """Tries the fine grid, and then the coarse one, which shows more."""

    def __init__(
        self,
        runtime: Runtime,
        requirements: Requirements,
        strength: Strength,
        key: str | None,
        dither: Dither,
    ) -> None:
        super().__init__(runtime, requirements, strength, key)
        check_cover_side(self.channel.cover.size, MIN_SIDE)
        self._embedder = GridEmbedder(runtime, self.channel.cover, dither)
        self._max_error = error_at(MIN_PSNR[strength] if isinstance(strength, str) else strength)
        self._overhead = frame_size(b"", is_keyed=key is not None)
        self._grid_writers: dict[GridForm, GridWriter] = {}

    def candidates(self, secret: Secret) -> Iterator["GridCandidate"]:
        for grid in self._grid_writers.values():
            grid.lost_header_step = 0  # Each secret starts with the faintest header.
        if isinstance(secret, Picture):
            for grid in self._grids():
                yield from self._picture_candidates(secret, grid)
        else:
            body = packed(payload_of(secret))
            frame = cache(partial(self._sealed, body))
            for grid in self._grids():
                if not grid.is_hopeless(len(body) + self._overhead):
                    yield from grid.candidates(frame(), Recovery(secret.kind))

    def is_limited_by_room(self, secret: Secret) -> bool:
        return True

    def estimated_room(self) -> int:
        grid = self._roomiest_grid()
        return max(0, grid.estimated_room - self._overhead) if grid else 0

    def proven_room(self, too_large: Secret, to_beat: int = 0) -> int:
        grid = self._roomiest_grid()
        if grid is None or isinstance(too_large, Picture) or grid.estimated_room <= to_beat:
            return 0
        too_many = len(packed(payload_of(too_large))) + self._overhead
        most = min(grid.estimated_room, _PROMISED_ROOM_SHARE * too_many)
        frame_bytes = self._first_proven(
            (int(share * most) for share in _PROVEN_ROOM_SHARES),
            lambda size: grid.candidates(np.random.default_rng(0).bytes(size), Recovery(File.kind)),
        )
        return max(0, int(_PROMISED_ROOM_SHARE * frame_bytes) - self._overhead)

    def _sealed(self, body: bytes) -> bytes:
        """A key takes a while to derive, so trials, whose containers are dropped, share one."""
        return seal(body, self.key, has_fresh_salt=not self.requirements.is_trial)

    def _roomiest_grid(self) -> "GridWriter | None":
        best = None
        for grid in self._grids():
            if best is None or grid.has_capacity(best.capacity):
                best = grid
        return best

    def _picture_candidates(
        self, picture: Picture, grid: "GridWriter"
    ) -> Iterator["GridCandidate"]:
        """Compresses the picture ever further, from the grid's estimated room down."""
        rooms = (
            int(grid.estimated_room * _PICTURE_SHRINKAGE**number) - self._overhead
            for number in range(_PICTURE_TRIES)
        )
        for each in self._packed_pictures(picture, rooms, self.requirements.enough_psnr):
            frame = self._sealed(each.content)
            yield from grid.filling(frame, each.recovery, each.room + self._overhead)

    def _grids(self) -> Iterator["GridWriter"]:
        """Yields a writer for each grid that is worth a try. Each is made when first needed."""
        cover = self._embedder.cover
        arrivals = (self.channel.attacked(cover, attack) for attack in self.channel.attacks)
        arriving = next(arrivals, cover).size
        if min(arriving) < _MIN_ARRIVING_SIDE:
            return
        for grid in dict.fromkeys(
            widest_grid(cover.size, arriving, x) for x in (FINE_GRID_SHARE, COARSE_GRID_SHARE)
        ):
            if grid not in self._grid_writers:
                self._grid_writers[grid] = GridWriter(
                    self.runtime, self._embedder, self.requirements, self._max_error, grid
                )
            yield self._grid_writers[grid]


@dataclass
class GridCandidate(CheckedCandidate):
    container: Image.Image
    grid: "GridWriter"
    frame: bytes
    bits: Bits
    """The frame's codeword."""
    recovery: Recovery
    """What a receiver gets, if the frame comes back."""

    def read_back(self, arrival: Image.Image) -> Recovery | None:
        """Also fails a frame that only just decodes."""
        return self.recovery if self._decodes(arrival, _MAX_CAPACITY_SHARE) else None

    def missed_attacks(self) -> tuple[str, ...]:
        """Misses every edit, since the lattice is not found again once the photo has moved."""
        channel, preferred = self.grid.requirements.channel, self.grid.requirements.preferred
        sent = channel.sent(channel.saved(self.container))[0]
        lost = (
            spec
            for spec in preferred.compressions
            if not self._decodes(channel.attacked(sent, attacks_of(spec)[0]), math.inf)
        )
        return *lost, *preferred.edits

    def _decodes(self, arrival: Image.Image, max_capacity_share: float) -> bool:
        return any(
            8 * len(self.frame) <= max_capacity_share * information(llrs, self.bits)
            and decode_bytes(llrs, len(self.frame)) == self.frame
            for llrs in self.grid.llrs_of(arrival, len(self.bits), len(self.frame))
        )


class GridWriter:
    """Writes frames on one grid, after it has measured the noise that the attacks leave there.

    An *error* is a container's mean square error, in grey levels. `max_error` is the strength's.
    """

    def __init__(
        self,
        runtime: Runtime,
        embedder: GridEmbedder,
        requirements: Requirements,
        max_error: float,
        grid: GridForm,
    ) -> None:
        self._runtime = runtime
        self._embedder = embedder
        self.requirements = requirements
        self._channel = channel = requirements.channel
        self._max_error = max_error
        self._capacity_bound = math.inf
        self.lost_header_step = 0.0
        """The header's largest step that an attack has been seen to wipe out."""
        self._has_lost_header = False
        """Whether the last picture that `llrs_of` was given had no readable header."""

        probe, self._unclipped_share = embedder.noise_probe(grid, max_error)
        sent_header = measure_header(luma_planes(probe))
        noise, first_room = np.zeros(1), 0.0
        self._header_noise = 0.0
        measured = min(len(channel.attacks) or 1, _MEASURED_ATTACKS)
        for arrival in islice(channel.arrivals(channel.saved(probe)), measured):
            shifts, header_noise = measure_shifts_and_noise(sent_header, luma_planes(arrival)[0])
            capacity = measure_capacity(grid, probe, arrival, shifts if grid.cells else None)
            room = capacity.room(max_error)
            if grid.cells and room < _JITTERED_ROOM_SHARE * first_room:
                shifts = measure_jitter(grid, probe, arrival, shifts)
                capacity = measure_capacity(grid, probe, arrival, shifts)
            first_room = first_room or room
            noise = np.maximum(noise, capacity.noise)
            self._header_noise = max(self._header_noise, header_noise)
        cost = (_UNEVEN_NOISE_FACTOR if grid.cells else 1) / max(self._unclipped_share, 0.1)
        self._probed_capacity = capacity._replace(noise=cost * noise)

    @property
    def capacity(self) -> float:
        """The bytes that an ideal code would deliver in the widest form, after the worst attack."""
        self.has_capacity(0)
        return self._capacity_bound

    def has_capacity(self, wanted: float) -> bool:
        """Whether `capacity` reaches so many bytes. It is measured only until that is ruled out."""
        while self._capacity_bound >= wanted:
            if (bound := next(self._capacity_bounds, None)) is None:
                return True
            self._capacity_bound = bound
        return False

    @cached_property
    def _capacity_bounds(self) -> Iterator[float]:
        """Gives the least capacity so far, after each attack in turn."""
        return self._measured_bounds()

    def _measured_bounds(self) -> Iterator[float]:
        if self._probed_capacity.room(self._max_error) >= 1:
            form = self._widest_form()
            bit_count = form.raw_bits(self._embedder.size)
            bits = np.random.default_rng(0).integers(2, size=bit_count, dtype="B")
            for container in self._containers(form, 1, bits, self._max_error):
                least = math.inf
                for arrival in self._channel.arrivals(self._channel.saved(container)):
                    most = 0.0
                    for llrs in self.llrs_of(arrival, bit_count, 1):
                        most = max(most, information(llrs, bits) / 8)
                        if most >= least:
                            break  # A better reading of this arrival would change nothing.
                    if self._has_lost_header:
                        break
                    least = min(least, most)
                    yield least
                else:
                    return
        yield 0

    @property
    def estimated_room(self) -> int:
        """About how many bytes a frame may have."""
        return min(MAX_FRAME_BYTES, int(EFFICIENCY * self.capacity))

    def is_hopeless(self, frame_bytes: int) -> bool:
        """Whether a frame is so far beyond the estimated room that it is not worth a trial."""
        hopeless_bytes = _HOPELESS_ROOM_FACTOR * self._probed_capacity.room(self._max_error)
        return frame_bytes > min(MAX_FRAME_BYTES, hopeless_bytes)

    def candidates(self, frame: bytes, recovery: Recovery) -> Iterator[GridCandidate]:
        """Yields ever stronger containers. `recovery` is what the frame gives if it comes back."""
        if self.is_hopeless(len(frame)):
            return
        widest_bits = self._widest_form().raw_bits(self._embedder.size)
        for number, (form, error) in enumerate(dict.fromkeys(self._plans(len(frame)))):
            # Measuring the capacity costs one trial, and rules out all forms like the widest.
            is_wide = form.raw_bits(self._embedder.size) > widest_bits / 4
            is_ruled_out = number > 0 and is_wide and not self.has_capacity(len(frame))
            if not is_ruled_out:
                yield from self._candidates_in(form, error, frame, recovery)

    def filling(self, frame: bytes, recovery: Recovery, room: int) -> Iterator[GridCandidate]:
        """Yields containers of a frame made to fill `room` bytes, first in the widest form."""
        if len(frame) > self.capacity / 2:
            yield from self._candidates_in(
                self._widest_form(room), self._max_error, frame, recovery
            )
        yield from self.candidates(frame, recovery)

    def llrs_of(self, arrival: Image.Image, bit_count: int, frame_bytes: int) -> Iterator[Logits]:
        """Yields the log-likelihood ratios of each reading whose header names these two sizes."""
        self._has_lost_header = True
        for reading in readings(self._runtime, ReceivedPhoto(arrival), self._embedder.dither):
            if (len(reading.logits), reading.length) == (bit_count, frame_bytes):
                self._has_lost_header = False
                yield reading.logits

    def _widest_form(self, frame_bytes: int = MAX_FRAME_BYTES) -> GridForm:
        return self._probed_capacity.widest(self._max_error, frame_bytes)

    def _plans(self, frame_bytes: int) -> Iterator[tuple[GridForm, float]]:
        """Yields forms with the error to spend, the faintest first, in case the estimate errs."""
        form, error = self._probed_capacity.fitted(frame_bytes, self._max_error)
        for factor in _ERROR_FACTORS:
            yield form, min(self._max_error, factor * max(error, _MIN_ERROR))
        yield form, self._max_error
        widest = self._widest_form()
        yield widest, self._max_error
        # The code fails on very noisy carriers, however many there are. Fewer get a larger step.
        fewer = widest._replace(carriers=(math.ceil(widest.carriers[0] / 3), 0, 0))
        yield with_step_for_error(fewer, self._max_error), self._max_error

    def _candidates_in(
        self, form: GridForm, error: float, frame: bytes, recovery: Recovery
    ) -> Iterator[GridCandidate]:
        bit_count = form.raw_bits(self._embedder.size)
        if fits(len(frame), bit_count):
            bits = encode_bytes(frame, bit_count)
            for container in self._containers(form, len(frame), bits, error):
                yield GridCandidate(container, self, frame, bits, recovery)

    def _containers(
        self, form: GridForm, frame_bytes: int, bits: Bits, error: float
    ) -> Iterator[Image.Image]:
        """Yields a container, and one with a sturdier header whenever a test loses the header."""
        for boost in _HEADER_BOOSTS:
            step = boost * robust_step(self._header_noise, self._unclipped_share * error)
            if step > robust_step(math.inf, _MAX_HEADER_ERROR_FACTOR * error):
                return
            if step <= self.lost_header_step:
                continue
            header_of = partial(
                header_for, length=frame_bytes, size=self._embedder.size, least=step
            )
            container = self._embedder.embed(form, header_of, bits, error)
            if container is None:
                return
            yield container
            if not self._has_lost_header:
                return
            self.lost_header_step = step
