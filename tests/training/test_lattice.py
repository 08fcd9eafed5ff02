import pytest

import stego

from helpers import TINY_LATTICE, metric_lines, same_weights, tiny_settings


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_half_precision_leaves_the_lattice_exact(photos, precision):
    full, half = (
        stego.fit(tiny_settings(photos, name, {**TINY_LATTICE, "precision": name}))
        for name in ("fp32", precision)
    )
    first, other = (metric_lines(run, "train")[0] for run in (full, half))
    for loss in ("loss_h", "loss_r"):
        assert other[loss] == pytest.approx(first[loss], rel=0.02)


def test_validation_does_not_change_training(photos):
    often, once = (
        stego.fit(tiny_settings(photos, f"run{n}", {**TINY_LATTICE, "train.steps_per_epoch": n}))
        for n in (2, 6)
    )
    assert same_weights(often, once)


def test_attacks_that_change_the_size_run(photos):
    attacks = [{"kind": "resize", "scale": 0.1}, {"kind": "crop"}]
    run = stego.fit(tiny_settings(photos, "run", {**TINY_LATTICE, "attacks": attacks}))
    assert not any(line["skipped"] for line in metric_lines(run, "train"))


def test_validating_on_too_small_a_size_is_refused_before_training(photos, tmp_path):
    with pytest.raises(stego.InputError, match=r"data\.val_size: .* needs 128x128"):
        stego.fit(tiny_settings(photos, "run", {**TINY_LATTICE, "data.val_size": 64}))
    assert not (tmp_path / "run").exists()
