"""What a strength allows a mark's residual, which is the grey change that Hnet makes to a view.

A *view* is the cover at its working size. The *gain* is the factor on the residual.
"""

import math
from typing import NamedTuple

import numpy as np

from stego.images.arrays import Array
from stego.runtime.contract import Runtime
from stego.signal.residual import rms

_USUAL_RMS = 1.5
"""A layer of a mark has about this RMS, in grey levels."""
_VISIBILITY_ROUNDS = 2
"""The gain for a visibility is corrected at most this many times."""
_CLIPPING_TOLERANCE = 0.04
"""If what clipping leaves has changed by less than this share, that is made up for unmeasured."""


class StrengthLimits(NamedTuple):
    """What one of the user's strengths, such as "normal", allows a residual."""

    visibility: float
    """How much the residual may show at a gain of 1, by the model's graph `visibility`."""
    min_psnr: float
    """No gain takes a container below this PSNR, in decibels."""


def gain_for(
    visibility: float,
    runtime: Runtime,
    view: Array,
    residuals: Array,
    likely_rms: float = _USUAL_RMS,
) -> float:
    """Returns the gain at which Hnet's residual has this visibility on the view.

    `view` is (1, 3, H, W) and `residuals` is (1, 1, H, W). In both, white is 1. The search
    starts from `likely_rms`, in grey levels.
    """
    gain = likely_rms / (255 * rms(residuals))
    change = _clipped(view, gain * residuals)
    for _ in range(_VISIBILITY_ROUNDS):
        measured = runtime.run("visibility", view, change)[0]
        factor = math.sqrt(visibility / (float(measured[0]) + 1e-9))
        wanted_rms, gain = factor * rms(change), factor * gain
        # Visibility goes as the gain's square, so one correction is enough, unless clipping at
        # black and white now takes another share of the residual.
        change = _clipped(view, gain * residuals)
        if math.isclose(rms(change), wanted_rms, rel_tol=_CLIPPING_TOLERANCE):
            return gain * wanted_rms / rms(change)
    return gain


def _clipped(view: Array, residuals: Array) -> Array:
    """Returns the grey change (1, 1, H, W) that is left once black and white have clipped it."""
    sums = view + residuals
    np.clip(sums, 0, 1, out=sums)
    sums -= view
    change: Array = sums.mean(axis=1, keepdims=True)
    return change
