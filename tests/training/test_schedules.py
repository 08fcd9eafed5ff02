import pytest

from stego.lab.training.optim.schedules import (
    CosineSchedule,
    LinearSchedule,
    PlateauSchedule,
    StepSchedule,
)
from stego.lab.training.progress import Progress


@pytest.mark.parametrize(("step", "factor"), [(0, 0.1), (9, 1), (50, 1), (75, 0.5), (99, 0.02)])
def test_linear_warms_up_holds_and_falls(step, factor):
    schedule = LinearSchedule(warmup_steps=10, decay_share=0.5)
    assert schedule.factors(Progress(step=step), step / 100) == pytest.approx((factor, factor))


@pytest.mark.parametrize(("step", "factor"), [(0, 0.1), (50, 0.6), (100, 0.2)])
def test_cosine_falls_to_its_floor(step, factor):
    schedule = CosineSchedule(warmup_steps=10, floor=0.2)
    assert schedule.factors(Progress(step=step), step / 100) == pytest.approx((factor, factor))


@pytest.mark.parametrize(("step", "factor"), [(4, 0.5), (29, 1), (30, 0.1), (60, 0.01)])
def test_step_cuts_at_regular_steps(step, factor):
    schedule = StepSchedule(warmup_steps=10, every=30, factor=0.1)
    assert schedule.factors(Progress(step=step), 0) == pytest.approx((factor, factor))


def test_plateau_cuts_each_rate_after_its_own_patience():
    schedule, progress = (
        PlateauSchedule(hnet_patience=1, rnet_patience=2, warmup_steps=0),
        Progress(),
    )
    factors = []
    for _ in range(4):
        schedule.observe(progress, loss_sum=1.0, loss_r=1.0)
        factors.append(schedule.factors(progress, 0))
    assert factors == [(1, 1), (1, 1), (0.2, 1), (0.2, 0.2)]
