"""A remark for a run that learns nothing, so that nobody waits hours to find that out."""

from collections import deque
from statistics import fmean

from stego.lab.training.loggers.base import Logger, StepReport
from stego.system.terminal import remark

# 52% of bits right, or 0.2 dB better than grey.
_LEAST_SKILL = 0.04
# A long time is half of a short run, within these bounds.
_FEWEST_STEPS = 100
_MOST_STEPS = 500


class StallWatch(Logger):
    """Remarks once on each long stretch in which Rnet does no better than a blind guess."""

    def __init__(self, symptom: str, run_steps: float) -> None:
        """`symptom` is the task's wording for it."""
        self._symptom = symptom
        self._skills = deque[float](maxlen=int(min(_MOST_STEPS, max(_FEWEST_STEPS, run_steps / 2))))
        self._has_remarked = False

    def record(self, report: StepReport) -> None:
        if report.result.skipped:
            return
        self._skills.append(report.result.skill)
        if len(self._skills) != self._skills.maxlen:
            return
        # The later quarter by itself, so that a bad start does not hide a run that now learns.
        skills = list(self._skills)
        is_stalled = max(fmean(skills), fmean(skills[-len(skills) // 4 :])) < _LEAST_SKILL
        if is_stalled and not self._has_remarked:
            remark(
                f"At step {report.at.step:,}, {self._symptom} for {len(skills)} steps. Try a "
                "higher train.beta or another train.lr, or start with no attack and a low weight "
                "on the container's loss, and ramp them in with phases"
            )
        self._has_remarked = is_stalled or (self._has_remarked and fmean(skills) < 2 * _LEAST_SKILL)
