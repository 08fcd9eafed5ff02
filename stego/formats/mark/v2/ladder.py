"""One frame's containers in one cover, at ever higher gains."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import numpy as np
from PIL import Image

from stego.formats.mark.change import Change
from stego.formats.mark.v2.trial import LEAST_MARGIN, Trial

_LEAST_STEP = 1.12
_MOST_STEP = 1.5
_EVEN_STEP = 1.2
_MOST_TRIES = 10
# Where JPEG rounds faint chips away, the capacity grows with at most this power of the gain.
_STEEPEST_GROWTH = 4
# Where white or black clips the change, the least PSNR comes at a higher gain.
_CLIPPING_ALLOWANCE = 1.5


class Ladder:
    def __init__(
        self, change: Change, min_psnr: float, trial_of: Callable[[Image.Image], Trial]
    ) -> None:
        # A climb often starts where the last one ended, and painting a large photo takes a while.
        self._container = lru_cache(maxsize=1)(partial(change.container, min_psnr=min_psnr))
        self._trial_of = trial_of
        self._highest = _CLIPPING_ALLOWANCE * change.gain_at(min_psnr)

    def at(self, gain: float) -> tuple[Trial, bool]:
        """Returns a new trial at this gain, and whether the least PSNR allows none stronger."""
        container, is_strongest = self._container(gain)
        return self._trial_of(container), is_strongest or gain >= self._highest

    def climb(self, gain: float, most: float) -> Iterator[tuple[float, Trial]]:
        """Yields gains up to `most`. Each step up is by what the trial before it lacked."""
        most = min(most, self._highest)
        for _ in range(_MOST_TRIES):
            trial, is_strongest = self.at(gain)
            yield gain, trial
            lack = LEAST_MARGIN / max(trial.margin, 1e-3)
            is_hopeless = not trial.form.is_short and (most / gain) ** _STEEPEST_GROWTH < lack
            if is_strongest or gain >= most or is_hopeless:
                return
            step = float(np.clip(1.03 * math.sqrt(lack), _LEAST_STEP, _MOST_STEP))
            gain = min(most, gain * step)

    def evenly_above(self, gain: float) -> Iterator[tuple[float, Trial]]:
        """Yields higher gains in even steps, for a loss that no margin measures: the search's."""
        _, is_strongest = self.at(gain)
        for _ in range(_MOST_TRIES):
            if is_strongest:
                return
            gain *= _EVEN_STEP
            trial, is_strongest = self.at(gain)
            yield gain, trial
