"""Both tasks train, and are scored, through every attack."""

import math

import pytest

import stego
from stego.attacks.chain import parse_attack
from stego.lab.training.run_folder import RunFolder
from stego.lab.training.trainer import Trainer

from helpers import ATTACK_SPECS, SAMPLE_FILES, model_of

# The last two leave a sliver, and most often none of the container.
SPECS = [*ATTACK_SPECS, "chat", "fit:8+crop:0.1:10", "page:0.1:200x150+crop:0.01:10"]


@pytest.mark.parametrize(
    ("recipe", "side"),
    [("blocks", 32), ("quickstart", 128), ("hidden", 32), ("message", 128), ("mark", 128)],
)
@pytest.mark.slow
def test_a_step_and_a_score_are_finite(recipe, side, photos, tmp_path):
    overrides = {"device": "cpu", "precision": "fp32", "data.train": photos, "data.batch_size": 2}
    overrides |= {"data.image_size": side, "data.val_size": side}
    trainer = Trainer(stego.load_settings(recipe, overrides), RunFolder(tmp_path / "run"))
    with trainer.batches() as next_batch:
        batch = next_batch()
    for spec in SPECS:
        trainer.step.settings = trainer.settings.model_copy(
            update={"attacks": [parse_attack(spec)]}
        )
        result = trainer.step(*batch, (0.1, 0.1))
        assert math.isfinite(result.metrics["loss_sum"]), spec
        assert not result.skipped, spec

    if recipe == "mark":  # Each score would be a search. formats/test_mark2.py has those.
        return
    scores = stego.score(model_of(trainer.nets), SAMPLE_FILES[:2], SPECS, size=side)["attacks"]
    assert list(scores) == SPECS
    figures = {spec: each.get("psnr", each.get("bit_accuracy")) for spec, each in scores.items()}
    assert all(map(math.isfinite, figures.values()))
    # Untrained, only a lattice carries a secret already.
    if recipe == "message":
        assert figures["none"] > 0.99 > 0.6 > figures["crop:0.5"] > 0.4
    assert len(set(figures.values())) > 1 or recipe != "blocks"
