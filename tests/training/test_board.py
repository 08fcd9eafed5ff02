import sys

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import stego

from helpers import metric_lines, tiny_settings, train_command


def test_tensorboard_gets_scalars_and_grids_and_each_step_once(photos):
    changes = {"train.tensorboard": True, "train.log_every": 2, "train.checkpoint_every": 3}
    run = stego.fit(tiny_settings(photos, "run", changes))
    (run / "checkpoints/step_00000006.safetensors").unlink()
    stego.fit(run / "config.yaml", resume=run)
    events = EventAccumulator(str(run / "tensorboard")).Reload()
    logged = {line["step"]: line["loss_sum"] for line in metric_lines(run, "train")}
    shown = [(event.step, event.value) for event in events.Scalars("train/loss_sum")]
    assert shown == [(step, pytest.approx(logged[step])) for step in (2, 4, 6)]
    assert [event.step for event in events.Scalars("val/secret_psnr")] == [3, 6]
    assert {"train/images_per_second", "peak_memory_gb/host"} < set(events.Tags()["scalars"])
    assert sorted(events.Tags()["images"]) == ["train/grid", "val/grid"]


def test_the_missing_extra_is_named(photos, refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    message = refused(*train_command(photos, {"train.tensorboard": "true"}))
    assert "pip install '.[tensorboard]'" in message
