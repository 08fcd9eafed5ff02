import json
from pathlib import Path

import pytest

import stego

from helpers import logged_steps, same_weights, tiny_settings, train_command


def records(run):
    return list(map(json.loads, Path(run, "metrics.jsonl").read_text().splitlines()))


def test_each_callback_gets_its_own_copy_of_every_record(photos):
    seen = []
    for steps in (3, 6):
        settings = tiny_settings(photos, None, {"train.max_steps": steps})
        stego.fit(settings, resume="run", callbacks=[dict.clear, seen.append])
    assert seen == records("run")
    assert {record["kind"] for record in seen} == {"train", "val", "change"}


@pytest.mark.parametrize("step", [2, 6])
def test_a_callback_that_raises_costs_no_step(photos, step):
    def upload(record):
        if record["step"] == step:
            raise ConnectionError("no route")

    words = rf"callback 'upload' failed: .*no route.* saved up to step {step}, so this costs 0"
    with pytest.raises(stego.StegoError, match=words):
        stego.fit(tiny_settings(photos, "run"), callbacks=[upload])
    stego.fit(tiny_settings(photos, None), resume="run")
    assert logged_steps("run") == [1, 2, 3, 4, 5, 6]
    assert same_weights("run", stego.fit(tiny_settings(photos, "whole")))


def test_a_registered_class_is_built_once_and_closed_also_after_a_failure(photos, cli, unregister):
    events = []

    @stego.register_callback("tracker")
    class Tracker:
        def __init__(self, last: int = 99):
            self.last = last
            events.append("built")

        def __call__(self, record):
            events.append(record["step"])
            if record["step"] == self.last:
                raise ValueError("over the quota")

        def close(self):
            events.append("closed")

    changes = {"train.callbacks": "[{kind: tracker, last: 2}]", "out_dir": "run"}
    status, _, err = cli(*train_command(photos, changes))
    assert (status, events) == (3, ["built", 1, 2, "closed"])
    [message] = err.splitlines()
    assert "over the quota" in message
    assert "stego train --resume run" in message


def test_what_cannot_be_called_is_refused(photos):
    with pytest.raises(stego.InputError, match="callbacks must be given as functions"):
        stego.fit(tiny_settings(photos, "run"), callbacks=["wandb"])
