import pytest

import stego

from helpers import TINY_HIDDEN, tiny_settings

SHORT = {"train.max_steps": 110, "train.steps_per_epoch": 110}


@pytest.mark.slow
@pytest.mark.parametrize(("nets", "words"), [({}, "grey"), (TINY_HIDDEN, "chance")])
def test_a_run_that_learns_nothing_gets_one_remark(photos, capsys, nets, words):
    stego.fit(tiny_settings(photos, "run", {**SHORT, **nets, "train.lr": 1e-9}))
    [remark] = capsys.readouterr().err.splitlines()
    assert "At step 100" in remark
    assert words in remark


@pytest.mark.slow
def test_a_run_that_learns_gets_none(photos, capsys):
    stego.fit(
        tiny_settings(
            photos, "run", {**SHORT, "train.lr": 6e-3, "model.width": 64, "train.beta": 2}
        )
    )
    assert not capsys.readouterr().err
