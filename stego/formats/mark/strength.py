"""What a strength allows a mark's residual, which is the grey change that Hnet makes to a view.

A *view* is the cover at its working size. The *gain* is the factor on the residual.
"""

import math
from typing import NamedTuple

import numpy as np

from stego.images.arrays import Array
from stego.runtime.contract import Runtime
from stego.signal.residual import rms

_VISIBILITY_ROUNDS = 2
"""The gain for a visibility is corrected at most this many times."""
_CLIPPING_TOLERANCE = 0.002
"""No further correction is needed if what clipping leaves has changed by less than this share."""


class StrengthLimits(NamedTuple):
    """What one of the user's strengths, such as "normal", allows a residual."""

    visibility: float
    """How much the residual may show at a gain of 1, by the model's graph `visibility`."""
    min_psnr: float
    """No gain takes a container below this PSNR, in decibels."""


def gain_for(visibility: float, runtime: Runtime, view: Array, residuals: Array) -> float:
    """Returns the gain at which Hnet's residual has this visibility on the view.

    `view` is (1, 3, H, W) and `residuals` is (1, 1, H, W). In both, white is 1.
    """
    gain = 1 / (255 * rms(residuals))  # The first try has an RMS of one grey level.
    previous_clipped_rms = 0.0
    for _ in range(_VISIBILITY_ROUNDS):
        change = (np.clip(view + gain * residuals, 0, 1) - view).mean(axis=1)
        # Visibility goes as the gain's square, so one correction is enough, unless clipping at
        # black and white now takes another share of the residual.
        clipped_rms = rms(change) / gain
        if math.isclose(clipped_rms, previous_clipped_rms, rel_tol=_CLIPPING_TOLERANCE):
            break
        measured = runtime.run("visibility", view, change[:, None])[0]
        gain *= math.sqrt(visibility / (float(measured[0]) + 1e-9))
        previous_clipped_rms = clipped_rms
    return gain
