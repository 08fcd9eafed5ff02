"""Fits a guess at the tile's place to the pilots' phases, outwards from where it was made."""

from typing import NamedTuple

import numpy as np

from stego.formats.mark.pilots import Pilots
from stego.formats.mark.search.phases import TileGuess
from stego.formats.mark.search.spectra import HIGHEST_FREQUENCY
from stego.images.arrays import Array
from stego.signal.rectangles import Window, best_rectangle

PATCH = 32
"""The pilots are measured once in each square of this side, and only their phases turned after."""

_GROWTH = 1.45
_STEPS_EACH = 3
# Beyond the mark's edge agreement falls, and growing stops when it is down to this share.
_GIVE_UP = 0.8
# The tile's changes: shifts, scale and angle; then stretch, shear and the two tilts.
_CHANGES = np.array([
    [0, 0, 1, 0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 1, 0, 0, 0],
    [1, 0, 0, 0, 1, 0, 0, 0, 0], [0, -1, 0, 1, 0, 0, 0, 0, 0],
    [1, 0, 0, 0, -1, 0, 0, 0, 0], [0, 1, 0, 1, 0, 0, 0, 0, 0],
    [0, 0, 0, 0, 0, 0, 1, 0, 0], [0, 0, 0, 0, 0, 0, 0, 1, 0],
]).reshape(-1, 3, 3)  # fmt: skip
_RIGID = 4
# How far each is expected to be off, which keeps a step in noise from going far.
_DOUBTS = np.array([0.02, 0.02, 0.005, 0.005, 0.005, 0.005, 0.002, 0.002])
_CAMERA_DOUBTS = np.array([0.03, 0.03, 0.015, 0.015, 0.015, 0.015, 0.04, 0.04])
# Four more free numbers gain 4 in squared deviations by chance, and seldom this much.
_WORTH_BENDING, _WORTH_FOLLOWING = 9, 1.05
# This only saves time. It is the frame's check that keeps a wrong text out.
_WORTH_READING = 7.5


class Alignment(NamedTuple):
    z_score: float
    to_tile: Array
    presence: Array
    """For each patch, from 0 to 1: how much of what is there is the mark."""
    polarity: int

    def window(self, least: float) -> Window:
        """Returns the rectangle of pixels that best holds those with more than such a presence."""
        rows, columns = best_rectangle(self.presence - least)[1]
        return np.s_[
            PATCH * rows.start : PATCH * rows.stop, PATCH * columns.start : PATCH * columns.stop
        ]

    def weights(self, shape: tuple[int, ...]) -> Array:
        """Returns the presence at each pixel."""
        pixels = self.presence.astype(np.float32).repeat(PATCH, 0).repeat(PATCH, 1)
        return pixels[: shape[0], : shape[1]]


def aligned(evidence: Array, pilots: Pilots, candidate: TileGuess) -> Alignment | None:
    """Returns None if the pilots are not there."""
    patches = _Patches(evidence, pilots, candidate)
    rigid, bent = (patches.grown(doubts) for doubts in (_DOUBTS[:_RIGID], _DOUBTS))
    if bent.z_score**2 <= rigid.z_score**2 + _WORTH_BENDING:
        return patches.settled(rigid)
    found = patches.settled(bent)
    further = found and followed(evidence, pilots, candidate)
    return further if further and further.z_score > _WORTH_FOLLOWING * bent.z_score else found


def followed(evidence: Array, pilots: Pilots, candidate: TileGuess) -> Alignment | None:
    """For a camera's perspective, under which the pilots' frequencies change from side to side."""
    patches = _Patches(evidence, pilots, candidate, follows=True)
    return patches.settled(patches.grown(_CAMERA_DOUBTS))


class _Fit(NamedTuple):
    z_score: float
    to_tile: Array
    doubts: Array


class _Patches:
    """Most guesses are wrong and soon given up, so a patch is only measured once it is reached."""

    def __init__(
        self, evidence: Array, pilots: Pilots, candidate: TileGuess, follows: bool = False
    ) -> None:
        padded = np.pad(evidence, [(0, -side % PATCH) for side in evidence.shape])
        self._shape = rows, columns = padded.shape[0] // PATCH, padded.shape[1] // PATCH
        self._pilots, self._candidate, self._follows = pilots, candidate, follows
        self._pixels = padded.reshape(rows, PATCH, columns, PATCH).swapaxes(1, 2)
        y, x = (np.indices(self._shape).reshape(2, -1) + 0.5) * PATCH
        self._points = np.stack([x, y, np.ones_like(x)], axis=1)
        self._distances = np.abs(self._points[:, :2] - candidate.centre).max(axis=1)
        self._values = np.zeros((rows * columns, len(pilots.tones)), np.complex64)
        self._noise, self._reach = np.zeros(rows * columns), -1.0
        near = self._measured(candidate.to_tile, self._distances <= _GROWTH * candidate.radius)
        is_left = np.abs(pilots.tones @ candidate.to_tile[:2, :2]).max(axis=1) < HIGHEST_FREQUENCY
        self._scales = candidate.polarity * is_left / (np.linalg.norm(near, axis=0) + 1e-20)

    def grown(self, doubts: Array) -> _Fit:
        # Tiles are counted from the candidate's, so that a change of scale is little of a shift.
        to_tile, radius = self._candidate.to_tile.copy(), self._candidate.radius
        to_tile[:2, 2] -= np.rint(to_tile[:2] @ [*self._candidate.centre, 1])
        best, most = to_tile, 0.0
        while True:
            self._measure(to_tile, radius)
            to_tile, z_score = self._fitted(to_tile, self._distances <= radius, doubts)
            if z_score > _GIVE_UP * most:
                best, most = to_tile, max(most, z_score)
            if z_score <= _GIVE_UP * most or radius >= self._distances.max():
                return _Fit(most, best, doubts)
            radius *= _GROWTH

    def settled(self, fit: _Fit) -> Alignment | None:
        """Fits once more, to all patches that have the pilots."""
        if fit.z_score <= _WORTH_READING:
            return None
        self._measure(fit.to_tile, np.inf)
        to_tile, _ = self._fitted(fit.to_tile, self._presence(fit.to_tile), fit.doubts)
        presence = self._presence(to_tile).reshape(self._shape)
        return Alignment(fit.z_score, to_tile, presence, self._candidate.polarity)

    def _measure(self, to_tile: Array, radius: float) -> None:
        is_chosen = (self._distances <= radius) & (self._follows | (self._distances > self._reach))
        values = self._values[is_chosen] = self._measured(to_tile, is_chosen) * self._scales
        self._noise[is_chosen] = np.square(np.abs(values)).sum(axis=1) / 2
        self._reach = max(self._reach, radius)

    def _measured(self, to_tile: Array, is_chosen: Array) -> Array:
        """If it follows, each patch is taken at the frequencies that the pilots have there."""
        slopes = self._candidate.to_tile[:2, :2]
        if self._follows:
            tiles = (self._points[is_chosen] @ to_tile.T)[..., None]
            slopes = (to_tile[:2, :2] - tiles[:, :2] / tiles[:, 2:] * to_tile[2, :2]) / tiles[:, 2:]
        across, down = _waves(self._pilots.tones @ slopes)
        lines = self._pixels[is_chosen.reshape(self._shape)] @ across.view(np.float32)
        values: Array = (lines.view(np.complex64) * down).sum(axis=1)
        return values

    def _fitted(self, to_tile: Array, weights: Array, doubts: Array) -> tuple[Array, float]:
        """Takes Gauss-Newton steps. Returns where they lead, and the pilots' agreement there."""
        inside, pilots, changes = weights > 0, self._pilots.tones, _CHANGES[: len(doubts)]
        values, points = self._values[inside] * weights[inside, None], self._points[inside]
        noise = float(self._noise @ weights**2) + 1e-20
        shares = self._noise[inside] * weights[inside]
        shares = shares / (shares.sum() + 1e-20)
        spread = (2 * np.pi) ** 2 * pilots.T @ pilots / len(pilots)
        for _ in range(_STEPS_EACH):
            tiles, turned = self._turned_back(values, points, to_tile)
            total = max(float(turned.real.sum()), noise**0.5)
            moved = np.einsum("cij,pj->cpi", changes, tiles)
            moves = moved[..., :2] - tiles[:, :2] * moved[..., 2:]
            slope = 2 * np.pi * np.einsum("cpi,pi->c", moves, turned.imag @ pilots)
            bend = total * np.tensordot(moves @ spread * shares[:, None], moves, ((1, 2), (1, 2)))
            step = np.linalg.solve(bend + np.diag(noise / total / doubts**2), slope)
            to_tile = (np.eye(3) + np.tensordot(step, changes, 1)) @ to_tile
        return to_tile, float(self._turned_back(values, points, to_tile)[1].real.sum()) / noise**0.5

    def _presence(self, to_tile: Array) -> Array:
        agreement = self._turned_back(self._values, self._points, to_tile)[1].real.sum(axis=1)
        signal, noise = (_blurred(each.reshape(self._shape)) for each in (agreement, self._noise))
        ratios = (signal / (noise + 0.1 * noise.mean() + 1e-20)).clip(0).ravel()
        typical = (ratios**2 @ self._noise + 1e-20) / (ratios @ self._noise + 1e-20)
        presence: Array = np.minimum(ratios / typical, 1)
        return presence

    def _turned_back(self, values: Array, points: Array, to_tile: Array) -> tuple[Array, Array]:
        """Returns the points in tiles, and the values less the pilots' phases there."""
        tiles, pilots = points @ to_tile.T, self._pilots
        tiles = tiles / tiles[:, 2:]
        phases = (2 * np.pi * tiles[:, :2] % (2 * np.pi)) @ pilots.tones.T + pilots.phases
        return tiles, values * _unturned(phases)


def _waves(frequencies: Array) -> tuple[Array, Array]:
    """Takes (..., pilots, 2). Returns (..., pixels, pilots) across a patch, and down it."""
    offsets = 2 * np.pi * (np.arange(PATCH) - (PATCH - 1) / 2)[:, None]
    across, down = (_unturned(offsets * frequencies[..., None, :, axis]) for axis in (0, 1))
    return across, down


def _unturned(phases: Array) -> Array:
    phases = phases.astype(np.float32)
    factors: Array = np.cos(phases) - 1j * np.sin(phases)
    return factors


def _blurred(grid: Array) -> Array:
    down, across = (
        np.exp(-((np.subtract.outer(np.arange(n), np.arange(n)) / 2) ** 2) / 2) for n in grid.shape
    )
    blurred: Array = down @ grid @ across
    return blurred
