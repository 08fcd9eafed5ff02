"""Training and scoring treat a cropped or scaled container alike."""

import numpy as np
import pytest
import torch
from torch import nn

from stego.attacks.base import Attacked
from stego.attacks.chain import parse_attacks
from stego.lab.data.holdout import Example
from stego.lab.nets.base import Nets
from stego.lab.scorers.base import scorer_for
from stego.lab.tasks.base import Plan, task_of
from stego.lab.tensors import to_images, to_tensor

from helpers import model_of, photo, psnr, same_pixels

COVER, SECRET = (Example("", "", photo(index, (96, 64))) for index in (0, 1))


def trial_of(model, spec):
    trial = scorer_for(model.scheme).trial(COVER, SECRET, parse_attacks([spec]), "normal")
    received = parse_attacks([spec])[spec].on_image(trial.container, COVER.image)
    return trial.outcomes[spec].revealed, received


@pytest.mark.parametrize(
    "spec",
    [
        *["none", "resize:0.7", "resize:0.05", "resize:1.5", "crop:0.6", "crop:0.5+resize:0.8"],
        *["crop:0.5:2+flip", "stretch:1.1", "border:8+crop:0.7", "page:0.8:160x120"],
        *["page:0.2:320x240+crop:0.02", "page:0.01:320x240+resize:0.1"],
    ],
)
def test_training_reveals_what_scoring_does(model, spec):
    revealed, received = trial_of(model, spec)
    batch = Attacked(to_tensor(received.image), None, received.margins)
    task, plan = (
        task_of(Nets(model.hnet, model.rnet)),
        Plan(torch.empty(1, 3, 64, 96), batch, {}, {}),
    )
    images = task.rnet_input(batch.image)
    assert images.shape[:1:-1] == task.rnet_size(batch.size)
    with torch.no_grad():
        in_training = task.aligned(model.rnet(images), plan)
    assert psnr(to_images(in_training)[0], revealed) > 40


class SecretOnly(nn.Module):
    def forward(self, covers, secrets):
        return secrets


@pytest.mark.parametrize("spec", ["border:9", "page:1:160x120"])
def test_what_was_added_around_the_container_is_not_scored(spec):
    revealed, _ = trial_of(model_of(Nets(SecretOnly(), nn.Identity())), spec)
    assert same_pixels(revealed, SECRET.image)


def test_what_a_crop_leaves_is_scored_in_its_place_on_mid_grey():
    revealed, received = trial_of(model_of(Nets(SecretOnly(), nn.Identity())), "crop:0.25")
    left, top = received.whole_margins[:2]
    window = np.s_[top : top + 32, left : left + 48]
    expected = np.full((64, 96, 3), 128)
    expected[window] = np.asarray(SECRET.image)[window]
    assert same_pixels(revealed, expected)
