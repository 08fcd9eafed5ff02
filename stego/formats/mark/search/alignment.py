"""Step 4 of the search: refines a guess at the tile's place by fitting it to the pilots' phases.

The evidence is cut into small square *patches*, and each pilot's complex coefficient is measured in
each. A `to_tile`, which is a 3x3 homography from pixels to tiles, predicts the coefficients'
phases. To *derotate* a coefficient is to take the predicted phase away. Under the true homography
the derotated coefficients are real and positive, but for noise. So the fit maximises the
*agreement*, which is the sum of their real parts.

Phases wrap around, so the fit must start where the guess is nearly right. It begins in the guess's
own window, and grows outwards for as long as the agreement holds up.
"""

from typing import NamedTuple

import numpy as np

from stego.formats.mark.pilots import Pilots
from stego.formats.mark.search.phases import TileGuess
from stego.formats.mark.search.spectra import MAX_FREQUENCY
from stego.images import homographies
from stego.images.arrays import Array
from stego.images.homographies import moved_points, shift
from stego.signal.phasors import phasors
from stego.signal.rectangles import Window, best_rectangle

PATCH = 32
"""A patch is this many pixels square. The fit works on the patches' coefficients, not on pixels."""

_RADIUS_GROWTH = 1.45
"""The radius of the fitted area grows by this factor at a time."""
_GAUSS_NEWTON_STEPS = 3
"""The fit takes this many steps at each radius."""
_MIN_SHARE_OF_PEAK = 0.8
"""Beyond the mark's edge the z-score falls. Growing stops once it is this share of its peak."""

_GENERATORS = np.array([
    [[0, 0, 1], [0, 0, 0], [0, 0, 0]],  # shift across
    [[0, 0, 0], [0, 0, 1], [0, 0, 0]],  # shift down
    [[1, 0, 0], [0, 1, 0], [0, 0, 0]],  # scale
    [[0, -1, 0], [1, 0, 0], [0, 0, 0]],  # rotation
    [[1, 0, 0], [0, -1, 0], [0, 0, 0]],  # stretch
    [[0, 1, 0], [1, 0, 0], [0, 0, 0]],  # shear
    [[0, 0, 0], [0, 0, 0], [1, 0, 0]],  # tilt across
    [[0, 0, 0], [0, 0, 0], [0, 1, 0]],  # tilt down
])  # fmt: skip
"""A homography's eight parameters. A step adds a mix of them to the identity, in tiles."""
_HOMOGRAPHY_PRIOR = np.array([0.02, 0.02, 0.005, 0.005, 0.005, 0.005, 0.002, 0.002])
"""Each parameter is expected to be off by this standard deviation, which limits a step in noise."""
_SIMILARITY_PRIOR = _HOMOGRAPHY_PRIOR[:4]
"""A fit under this prior has only the first four parameters: the shifts, scale and rotation."""
_CAMERA_PRIOR = np.array([0.03, 0.03, 0.015, 0.015, 0.015, 0.015, 0.04, 0.04])
"""This wider prior is for a photo that a camera has seen from the side."""

_MIN_HOMOGRAPHY_ADVANTAGE = 9
"""A homography replaces a similarity only if it raises the squared z-score by more than this.

Its four further parameters add 4 by chance, and seldom this much.
"""
_MIN_CAMERA_ADVANTAGE = 1.05
"""The fit for a camera replaces that homography only if its z-score is higher by this factor."""
_MIN_Z_SCORE = 7.5
"""A fit must exceed this z-score. That only saves time: the frame's check keeps wrong texts out."""
_HOPELESS_Z_SCORE = 7
"""Where a homography stays below this z-score, a similarity would not reach the minimum either."""

_PRESENCE_BLUR = 2
"""The presence is smoothed by a Gaussian whose standard deviation is this many patches."""
_PRESENCE_NOISE_FLOOR = 0.1
"""This share of the mean noise is added to each patch's, so that an empty patch has no presence."""


class Alignment(NamedTuple):
    """Where the tile lies in the evidence, and in which parts of the evidence its pilots show."""

    z_score: float
    """The pilots' agreement with the fit, in standard deviations of chance."""
    to_tile: Array
    """(3, 3): the homography from the evidence's pixels to tiles, up to whole tiles."""
    presence: Array
    """(rows, columns) of patches, from 0 to 1: how clearly the pilots show in each."""
    polarity: int
    """-1 if the pilots are negated, as in a photo whose colours were inverted, and else 1."""

    def window(self, threshold: float) -> Window:
        """Returns the rectangle of pixels that best holds the patches above this presence."""
        _, (rows, columns) = best_rectangle(self.presence - threshold)
        return np.s_[
            PATCH * rows.start : PATCH * rows.stop, PATCH * columns.start : PATCH * columns.stop
        ]

    def weights(self, shape: tuple[int, ...]) -> Array:
        """Returns the presence at each pixel of the evidence, whose `shape` is (H, W)."""
        pixels = self.presence.astype(np.float32).repeat(PATCH, axis=0).repeat(PATCH, axis=1)
        return pixels[: shape[0], : shape[1]]


def aligned(evidence: Array, pilots: Pilots, guess: TileGuess) -> Alignment | None:
    """Refines a guess in the evidence (H, W; float32). Returns None if the pilots are not there.

    A model with more parameters also fits more noise, so each must clearly beat the simpler one.
    """
    fitter = _PhaseFitter(evidence, pilots, guess)
    homography = fitter.grow(_HOMOGRAPHY_PRIOR)
    if homography.z_score < _HOPELESS_Z_SCORE:
        return None
    similarity = fitter.grow(_SIMILARITY_PRIOR)
    if homography.z_score**2 <= similarity.z_score**2 + _MIN_HOMOGRAPHY_ADVANTAGE:
        return fitter.finish(similarity)
    alignment = fitter.finish(homography)
    if alignment is None:
        return None
    for_camera = aligned_for_camera(evidence, pilots, guess)
    if for_camera and for_camera.z_score > _MIN_CAMERA_ADVANTAGE * homography.z_score:
        return for_camera
    return alignment


def aligned_for_camera(evidence: Array, pilots: Pilots, guess: TileGuess) -> Alignment | None:
    """Works as `aligned`, for a perspective that changes the frequencies from side to side."""
    fitter = _PhaseFitter(evidence, pilots, guess, tracks_frequencies=True)
    return fitter.finish(fitter.grow(_CAMERA_PRIOR))


class _Fit(NamedTuple):
    """The result of growing a fit, with the prior that it was made under."""

    z_score: float
    to_tile: Array
    prior: Array


class _PhaseFitter:
    """Measures the pilots in the evidence's patches, and fits homographies to them from one guess.

    Most guesses are wrong and soon given up, so a patch is only measured once the fit reaches it.
    It is measured once, at the guess's frequencies. With `tracks_frequencies`, it is measured anew
    at each radius, at the frequencies that the fit so far gives the pilots in that patch.
    """

    def __init__(
        self, evidence: Array, pilots: Pilots, guess: TileGuess, tracks_frequencies: bool = False
    ) -> None:
        self._pilots = pilots
        self._guess = guess
        self._tracks_frequencies = tracks_frequencies
        self._evidence = evidence
        rows, columns = self._grid_shape = tuple(-(-side // PATCH) for side in evidence.shape)
        """The arrays below list the patches of this grid along one axis."""
        y, x = (np.indices(self._grid_shape).reshape(2, -1) + 0.5) * PATCH
        self._centres = np.stack([x, y, np.ones_like(x)], axis=1)
        """(patches, 3): each patch's centre in pixels, in homogeneous coordinates."""
        self._distances = np.abs(self._centres[:, :2] - guess.centre).max(axis=1)
        """(patches,): the radius of the square around the guess's centre that reaches each."""
        self._coefficients = np.zeros((rows * columns, len(pilots.tones)), np.complex64)
        """(patches, pilots): the weighted coefficients, which are 0 until they are measured."""
        self._variances = np.zeros(rows * columns)
        """(patches,): the variance that each patch's agreement would have if all were noise."""
        self._measured_radius = -1.0

        # Each pilot is whitened by its power near the guess, and is left out if it has been lost.
        is_near = self._distances <= _RADIUS_GROWTH * guess.radius
        amplitudes = np.linalg.norm(self._demodulate(guess.to_tile, is_near), axis=0)
        frequencies = pilots.tones @ homographies.jacobian(guess.to_tile, guess.centre)
        is_measurable = np.abs(frequencies).max(axis=1) < MAX_FREQUENCY
        self._pilot_weights = np.where(is_measurable, guess.polarity, 0) / (amplitudes + 1e-20)

    def grow(self, prior: Array) -> _Fit:
        """Fits ever larger squares around the guess, until the z-score falls or all is covered.

        `prior` has a standard deviation for each parameter that is fitted. The result has the last
        homography before the fall, and the highest z-score on the way.
        """
        # Tiles are counted from the guess's own, so that a change of scale is little of a shift.
        to_tile = self._guess.to_tile
        to_tile = shift(*-np.rint(moved_points(to_tile, self._guess.centre))) @ to_tile
        radius = self._guess.radius
        accepted = to_tile
        peak_z_score = 0.0
        while True:
            self._measure_within(to_tile, radius)
            to_tile, z_score = self._refine(to_tile, self._distances <= radius, prior)
            holds_up = z_score > _MIN_SHARE_OF_PEAK * peak_z_score
            if holds_up:
                accepted = to_tile
                peak_z_score = max(peak_z_score, z_score)
            if not holds_up or radius >= self._distances.max():
                return _Fit(peak_z_score, accepted, prior)
            radius *= _RADIUS_GROWTH

    def finish(self, fit: _Fit) -> Alignment | None:
        """Refines a fit on all patches, weighted by their presence. Returns None if it is faint."""
        if fit.z_score <= _MIN_Z_SCORE:
            return None
        self._measure_within(fit.to_tile, np.inf)
        to_tile, _ = self._refine(fit.to_tile, self._presence(fit.to_tile), fit.prior)
        presence = self._presence(to_tile).reshape(self._grid_shape)
        return Alignment(fit.z_score, to_tile, presence, self._guess.polarity)

    def _measure_within(self, to_tile: Array, radius: float) -> None:
        """Brings the coefficients and variances of the patches within this radius up to date."""
        is_chosen = self._distances <= radius
        if not self._tracks_frequencies:
            is_chosen &= self._distances > self._measured_radius
        coefficients = self._demodulate(to_tile, is_chosen) * self._pilot_weights
        self._coefficients[is_chosen] = coefficients
        # Half of the noise's power lies in the real parts.
        self._variances[is_chosen] = np.square(np.abs(coefficients)).sum(axis=1) / 2
        self._measured_radius = max(self._measured_radius, radius)

    def _demodulate(self, to_tile: Array, is_chosen: Array) -> Array:
        """Returns (chosen patches, pilots): Fourier coefficients, with phases at their centres."""
        if self._tracks_frequencies:
            # The homography's derivative at each patch's centre follows from the quotient rule.
            projected = (self._centres[is_chosen] @ to_tile.T)[..., None]
            denominators = projected[:, 2:]
            in_tiles = projected[:, :2] / denominators
            jacobians = (to_tile[:2, :2] - in_tiles * to_tile[2, :2]) / denominators
        else:
            jacobians = self._guess.to_tile[:2, :2]
        across, down = _patch_waves(self._pilots.tones @ jacobians)
        patches = _patches(self._evidence, is_chosen.reshape(self._grid_shape))
        # Viewing complex numbers as pairs of floats lets the real pixels stay real in the product.
        row_sums = (patches @ across.view(np.float32)).view(np.complex64)
        row_sums *= down
        coefficients: Array = row_sums.sum(axis=1)
        return coefficients

    def _refine(self, to_tile: Array, weights: Array, prior: Array) -> tuple[Array, float]:
        """Takes Gauss-Newton steps. Returns the homography that they lead to, and its z-score.

        `weights` (patches,) say how much each patch counts, and may be a mask.
        """
        tones = self._pilots.tones.astype(np.float32)
        generators = _GENERATORS[: len(prior)]
        is_used = weights > 0
        coefficients = self._coefficients[is_used] * weights[is_used, None].astype(np.float32)
        centres = self._centres[is_used]
        noise_variance = float(self._variances @ weights**2) + 1e-20
        noise_deviation = noise_variance**0.5
        # The Hessian supposes that the agreement is spread over the patches as their power is, and
        # evenly over the pilots.
        patch_shares = self._variances[is_used] * weights[is_used]
        patch_shares = patch_shares / (patch_shares.sum() + 1e-20)
        # For a displacement d in tiles, the pilots' mean squared change of phase is d @ this @ d.
        phase_curvature = (2 * np.pi) ** 2 * tones.T @ tones / len(tones)
        for _ in range(_GAUSS_NEWTON_STEPS):
            in_tiles, derotated = self._derotate(coefficients, centres, to_tile)
            agreement = max(float(derotated.real.sum()), noise_deviation)
            # The Jacobian (parameters, patches, 2) is how far each parameter moves each centre.
            homogeneous = in_tiles @ generators.mT
            jacobian = homogeneous[..., :2] - in_tiles[:, :2] * homogeneous[..., 2:]
            by_parameter = jacobian.reshape(len(prior), -1)
            # A small error of phase shows in a derotated coefficient's imaginary part.
            gradient = 2 * np.pi * by_parameter @ (derotated.imag @ tones).ravel()
            weighted_jacobian = jacobian @ phase_curvature * patch_shares[:, None]
            hessian = agreement * (weighted_jacobian.reshape(len(prior), -1) @ by_parameter.T)
            # The fainter the pilots are against the noise, the more the prior damps the step.
            damping = np.diag(noise_variance / agreement / prior**2)
            step = np.linalg.solve(hessian + damping, gradient)
            to_tile = to_tile + (generators.T @ step).T @ to_tile
        _in_tiles, derotated = self._derotate(coefficients, centres, to_tile)
        return to_tile, float(derotated.real.sum()) / noise_deviation

    def _presence(self, to_tile: Array) -> Array:
        """Returns (patches,): the local ratio of agreement to noise, where 1 is a typical ratio."""
        _, derotated = self._derotate(self._coefficients, self._centres, to_tile)
        signal = _blurred(derotated.real.sum(axis=1).reshape(self._grid_shape))
        noise = _blurred(self._variances.reshape(self._grid_shape))
        ratios = (signal / (noise + _PRESENCE_NOISE_FLOOR * noise.mean() + 1e-20)).clip(0).ravel()
        # This mean weights each ratio by itself too, so that unmarked patches do not lower it.
        typical_ratio = (ratios**2 @ self._variances + 1e-20) / (ratios @ self._variances + 1e-20)
        presence: Array = np.minimum(ratios / typical_ratio, 1)
        return presence

    def _derotate(self, coefficients: Array, centres: Array, to_tile: Array) -> tuple[Array, Array]:
        """Returns the centres (patches, 3) in tiles, and the derotated coefficients there."""
        projected = centres @ to_tile.T
        in_tiles = projected / projected[:, 2:]
        # Whole tiles change no phase, and dropping them keeps the phases precise in float32.
        tile_angles = 2 * np.pi * (in_tiles[:, :2] - np.rint(in_tiles[:, :2]))
        phases = tile_angles @ self._pilots.tones.T + self._pilots.phases
        return in_tiles, coefficients * phasors(-phases)


def _patches(evidence: Array, is_chosen: Array) -> Array:
    """Returns (chosen, PATCH, PATCH) by a mask (rows, columns), with 0 past the edge."""
    if not is_chosen.any():
        return np.zeros((0, PATCH, PATCH), np.float32)
    # Only the box around the chosen patches is padded, since the evidence may be far larger.
    (top, bottom), (left, right) = ((x.min(), x.max() + 1) for x in np.nonzero(is_chosen))
    box = evidence[PATCH * top : PATCH * bottom, PATCH * left : PATCH * right]
    box = np.pad(box, [(0, -side % PATCH) for side in box.shape])
    grid = box.reshape(bottom - top, PATCH, right - left, PATCH).swapaxes(1, 2)
    patches: Array = grid[is_chosen[top:bottom, left:right]]
    return patches


def _patch_waves(frequencies: Array) -> tuple[Array, Array]:
    """Returns the complex waves (..., PATCH, pilots) that demodulate a patch: across, and down.

    `frequencies` (..., pilots, 2) are in cycles per pixel. The phase is 0 at the patch's centre.
    """
    offsets = 2 * np.pi * (np.arange(PATCH, dtype=np.float32) - (PATCH - 1) / 2)[:, None]
    across, down = np.moveaxis(frequencies[..., None, :, :], -1, 0).astype(np.float32)
    return phasors(-offsets * across), phasors(-offsets * down)


def _blurred(grid: Array) -> Array:
    """Blurs (rows, columns) with a Gaussian. It is not normalised, since only ratios are used."""
    down, across = (_gaussian_matrix(length) for length in grid.shape)
    blurred: Array = down @ grid @ across
    return blurred


def _gaussian_matrix(length: int) -> Array:
    """Returns (length, length): the matrix that blurs along one axis."""
    positions = np.arange(length)
    distances = np.subtract.outer(positions, positions) / _PRESENCE_BLUR
    matrix: Array = np.exp(-(distances**2) / 2)
    return matrix
