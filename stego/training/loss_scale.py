"""The factor on the loss that keeps fp16 gradients from vanishing. One serves both nets.

torch's GradScaler decides for each optimizer apart, has no floor, and tells its scale only by
waiting for the device.
"""

from pydantic import BaseModel

FIRST, LEAST, MOST = 2.0**16, 1.0, 2.0**24
STEPS_TO_GROW = 2000


class LossScale(BaseModel):
    value: float
    dynamic: bool
    good_steps: int = 0

    @classmethod
    def for_precision(cls, precision: str, setting: float | str) -> "LossScale":
        if precision != "fp16":
            return cls(value=1, dynamic=False)
        if isinstance(setting, str):
            return cls(value=FIRST, dynamic=True)
        return cls(value=setting, dynamic=False)

    def update(self, overflowed: bool) -> None:
        if not self.dynamic:
            return
        self.good_steps += 1
        if overflowed:
            self.value, self.good_steps = max(LEAST, self.value / 2), 0
        elif self.good_steps == STEPS_TO_GROW:
            self.value, self.good_steps = min(MOST, self.value * 2), 0
