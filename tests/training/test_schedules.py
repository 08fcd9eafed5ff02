import pytest

from stego.training.progress import Progress
from stego.training.schedules import LinearSchedule, PlateauSchedule


@pytest.mark.parametrize(("step", "factor"), [(0, 0.1), (9, 1), (50, 1), (75, 0.5), (99, 0.02)])
def test_linear_warms_up_holds_and_falls(step, factor):
    schedule = LinearSchedule(warmup_steps=10, decay_share=0.5)
    assert schedule.factors(Progress(step=step), step / 100) == pytest.approx((factor, factor))


def test_plateau_cuts_each_rate_after_its_own_patience():
    schedule, progress = PlateauSchedule(hnet_patience=1, rnet_patience=2), Progress()
    factors = []
    for _ in range(4):
        schedule.observe(progress, loss_sum=1.0, loss_r=1.0)
        factors.append(schedule.factors(progress, 0))
    assert factors == [(1, 1), (1, 1), (0.2, 1), (0.2, 0.2)]
