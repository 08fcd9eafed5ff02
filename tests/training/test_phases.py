import itertools
from pathlib import Path

import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st

import stego
from stego.lab.training.phases import Timeline, changeable
from stego.lab.training.resuming import resumed_settings

from helpers import (
    TINY_HIDDEN,
    metric_lines,
    same_weights,
    stored_tensors,
    tiny_settings,
    train_command,
)

CONSTANT = {"train.schedule": {"kind": "constant", "warmup_steps": 0}}


def timeline(*phases, **settings):
    return Timeline(stego.load_settings({**settings, "phases": list(phases)}))


def logged(run, key):
    return [line[key] for line in metric_lines(run, "train")]


def test_numbers_and_ranges_move_in_a_straight_line():
    Path("mine.yaml").write_text(
        "train: {beta: 0.25}\nattacks: [{kind: jpeg, quality: [80, 90]}]\nphases:\n"
        "  - {step: 1000, ramp: 500, set: {train.beta: 0.75, attacks.0.quality: [40, 70]}}\n"
        "  - {step: 8000, set: {train.freeze: [hnet]}}\n"
    )
    course = Timeline(stego.load_settings("mine.yaml"))
    at = [course.at(step) for step in (999, 1000, 1250, 1500, 7999, 8000)]
    assert [each.train.beta for each in at] == [0.25, 0.25, 0.5, 0.75, 0.75, 0.75]
    assert [each.attacks[0].quality for each in at[1:4]] == [(80, 90), (60, 80), (40, 70)]
    assert [each.train.freeze for each in at[-2:]] == [(), ("hnet",)]


def test_a_phase_takes_over_from_where_a_ramp_has_got_to_in_whatever_order_they_are_listed():
    course = timeline(
        {"step": 5, "ramp": 5, "set": {"train.beta": 1}},
        {"step": 0, "ramp": 10, "set": {"train.beta": 11}},
        train={"beta": 1},
    )
    assert [course.at(step).train.beta for step in (4, 5, 6, 10, 99)] == [5, 6, 5, 1, 1]


def test_a_rate_that_followed_lr_ramps_from_it():
    course = timeline({"step": 0, "ramp": 2, "set": {"train.rnet_lr": 3}}, train={"lr": 1})
    assert course.at(1).train.rnet_lr == 2


@pytest.mark.parametrize(
    ("phase", "words"),
    [
        ("{step: 2, set: {model.width: 8}}", "model.width cannot change during a run"),
        ("{step: 2, set: {train.betta: 1}}", "train.betta cannot change"),
        ("{step: 2, set: {attacks.3.weight: 1}}", "attacks.3.weight cannot change"),
        ("{step: 2, set: {attacks.0.kind: webp}}", "attacks.0.kind cannot change"),
        ("{step: 2, set: {attacks: [{kind: webp}]}}", "attacks cannot change as a whole"),
        ("{step: 2, set: {attacks.0.quality: 200}}", "attacks.0.quality"),
        (
            "{step: 2, set: {attacks.0.weight: 0, attacks.1.weight: 0}}",
            "phases.0: set: every attack has a weight of 0",
        ),
        ("{step: 2, set: {train.secret_loss.0.weight: 2}}", "lists no losses"),
        ("{step: 2, set: {train.beta: -1}}", "train.beta"),
        ("{step: -2, set: {train.beta: 1}}", "phases.0.step"),
        ("{step: 2}", "phases.0.set"),
        ("{step: 2, set: {train.freeze: [hent]}}", "no parameter's name starts with 'hent'"),
        ("{step: 2, set: {train.freeze: [hnet, rnet]}}", "leaves nothing to train"),
    ],
)
def test_a_wrong_phase_is_refused_before_training(photos, refused, phase, words):
    assert words in refused(*train_command(photos, {"phases": f"[{phase}]"}))


def test_a_run_follows_its_phases_and_resumes_within_a_ramp(photos):
    ramp = {"train.lr": 0.005, "train.beta": 5, "train.secret_loss.1.weight": 4}
    changes = {**CONSTANT, "train.lr": 0.001, "train.beta": 1}
    changes["train.secret_loss"] = [{"kind": "mse"}, {"kind": "l1", "weight": 0}]
    changes["phases"] = [{"step": 1, "ramp": 4, "set": ramp}, {"step": 99, "set": {"train.lr": 1}}]
    whole = stego.fit(tiny_settings(photos, "whole", changes))
    for line, factor in zip(metric_lines(whole, "train"), (1, 1, 2, 3, 4, 5), strict=True):
        assert line["lr"] == pytest.approx(factor / 1000)
        assert line["loss_sum"] == pytest.approx(line["loss_h"] + factor * line["loss_r"], 1e-5)
        terms = line["loss_r_mse"] + (factor - 1) * line["loss_r_l1"]
        assert line["loss_r"] == pytest.approx(terms, 1e-5)

    stego.fit(tiny_settings(photos, "parts", {**changes, "train.max_steps": 3}))
    stego.fit(tiny_settings(photos, None, changes), resume="parts")
    assert same_weights("parts", whole)
    assert Path("parts/config.yaml").read_text() == (whole / "config.yaml").read_text()


def test_a_plug_ins_attack_comes_in_with_its_settings(photos, unregister):
    gains = []

    @stego.register_attack("dim")
    def dim(images, gain: float = 1.0):
        gains.extend([gain] if images.requires_grad else [])
        return gain * images

    attacks = [{"kind": "none"}, {"kind": "dim", "weight": 0}]
    phases = [
        {"step": 2, "set": {"attacks.0.weight": 0, "attacks.1.weight": 1}},
        {"step": 2, "ramp": 2, "set": {"attacks.1.gain": 0.5}},
    ]
    seen = []

    def note(record):
        if record["kind"] == "train":
            seen.append(gains[:])
            gains.clear()

    stego.fit(tiny_settings(photos, "run", {"attacks": attacks, "phases": phases}), callbacks=note)
    assert seen[1:] == [[], [1], [0.75], [0.5], [0.5]]


@pytest.mark.parametrize(
    ("prefix", "more"),
    [("hnet", {"train.average": 0.9}), ("rnet", {"train.optimizer": "muon"})],
)
def test_a_frozen_part_keeps_its_weights_and_statistics_until_it_is_thawed(photos, prefix, more):
    phases = [
        {"step": 2, "set": {"train.freeze": [prefix]}},
        {"step": 4, "set": {"train.freeze": []}},
    ]
    changes = {**TINY_HIDDEN, **more, "phases": phases, "train.checkpoint_every": 2}
    run = stego.fit(tiny_settings(photos, "run", changes))
    saved = [stored_tensors(run / f"checkpoints/step_{n:08}.safetensors") for n in (2, 4, 6)]
    names = {name for name in saved[0] if name.startswith(("hnet", "rnet"))}
    frozen = {name for name in names if name.startswith(prefix)}
    first, then = (
        {name for name in names if not torch.equal(before[name], after[name])}
        for before, after in itertools.pairwise(saved)
    )
    assert not first & frozen
    for changed in (first, then & frozen):
        assert {"weight", "running_mean"} <= {name.rpartition(".")[2] for name in changed}


def test_a_change_on_resuming_is_recorded_with_its_step(photos, cli):
    stego.fit(tiny_settings(photos, "run", {**CONSTANT, "train.max_steps": 3, "train.lr": 0.001}))
    changes = ["train.lr=0.002", "train.max_steps=6", "train.log_every=7"]
    assert cli("train", "--resume", "run", "--set", *changes).status == 0

    stored = yaml.safe_load(Path("run/config.yaml").read_text())
    assert stored["train"]["lr"] == 0.001
    assert stored["phases"] == [{"step": 3, "ramp": 0, "set": {"train.lr": 0.002}}]
    assert logged("run", "lr") == 3 * [0.001] + 3 * [0.002]
    [change] = metric_lines("run", "change")
    assert change["step"] == 3
    assert change["settings"] == {
        "train.max_steps": {"from": 3, "to": 6},
        "train.log_every": {"from": 100, "to": 7},
    }
    assert same_weights("run", stego.fit("run/config.yaml", resume="again"))
    assert cli("report", "run", "-o", "report.html").status == 0


_VALUES = st.dictionaries(
    st.sampled_from(["train.lr", "train.beta", "attacks.0.weight"]), st.integers(1, 9), min_size=1
)
_PHASES = st.lists(
    st.fixed_dictionaries({"step": st.integers(0, 9), "ramp": st.integers(0, 6), "set": _VALUES}),
    max_size=3,
)


def numbers_at(settings, steps):
    course, keys = Timeline(settings), ("train.lr", "train.beta", "attacks.0.weight")
    return [changeable(course.at(step))[key] for step in steps for key in keys]


@given(_PHASES, _PHASES, _VALUES, st.integers(1, 9))
def test_resuming_keeps_the_past_and_follows_the_new_settings(old, new, start, step):
    before = stego.load_settings({"phases": old})
    wanted = stego.load_settings({"phases": new, "attacks": [{}]}, start)
    resumed = resumed_settings(before, wanted, {}, step)
    past, future = range(step), range(step, 17)
    assert numbers_at(resumed, past) == pytest.approx(numbers_at(before, past))
    assert numbers_at(resumed, future) == pytest.approx(numbers_at(wanted, future))
    # A job that is requeued repeats its command.
    again = resumed_settings(resumed, wanted, {}, step + 2)
    assert numbers_at(again, range(17)) == pytest.approx(numbers_at(resumed, range(17)))
