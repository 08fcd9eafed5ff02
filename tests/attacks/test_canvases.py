"""On canvases, an attack keeps its tensors' shapes, and does what it does without them."""

import numpy as np
import pytest
import torch

from stego.attacks.chain import parse_attack
from stego.lab.attacks.differentiable import draw_plan, steps_of
from stego.lab.attacks.survey import survey
from stego.lab.tensors import to_tensor

from helpers import ATTACK_SPECS, in_training, photo

SIZE = (56, 44)
IMAGES, COVERS = (torch.cat([to_tensor(photo(n, SIZE)) for n in x]) for x in ((0, 1), (2, 3)))
VARIED = ["resize:0.4..1.5", "stretch:0.7..1.3", "border:1..9", "page:0.5..1:80x60", "fit:20..60"]
VARIED += ["resize:1..3+app-halve:40+app-sample:30..50", "app-boxes:20..40", "app-feed:20..50"]


def with_tensor_jpeg(attack):
    steps = [
        step.model_copy(update={"backend": "tensor"}) if step.kind == "jpeg" else step
        for step in steps_of(attack)
    ]
    return attack.model_copy(update={"steps": tuple(steps)})


def result_and_gradient(attack, seed, shapes):
    torch.manual_seed(seed)
    images = IMAGES.clone().requires_grad_()
    attacked = in_training(attack, images, COVERS, seed, shapes)
    return attacked, torch.autograd.grad(attacked.image.square().sum(), images)[0]


@pytest.mark.parametrize("spec", [*ATTACK_SPECS, *VARIED, "jpeg:50:422", "jpeg:50:444", "turn:180"])
def test_a_canvas_changes_neither_the_result_nor_the_gradient(spec):
    # The crop gives each attack pictures of ever other sizes, odd ones too.
    attack = with_tensor_jpeg(parse_attack(f"crop:0.3..0.9:2+{spec}"))
    shapes = survey([attack], SIZE).shapes
    for seed in range(4):
        plain, plain_gradient = result_and_gradient(attack, seed, ())
        on_canvas, gradient = result_and_gradient(attack, seed, shapes)
        levels = (255 * (plain.image - on_canvas.image)).abs().round()
        # A sum in another order can tip a pixel's rounding.
        assert levels.max() <= (0 if spec.startswith("jpeg") else 1) or "+jpeg" in spec
        assert levels.mean() < 0.1
        assert np.array_equal(plain.warp, on_canvas.warp)
        # JPEG's gradient shares an edge's chroma a little differently.
        tolerance = 0.05 if "jpeg" in spec else 0.01
        assert (gradient - plain_gradient).norm() < tolerance * plain_gradient.norm()


def shapes_in(plan):
    compiled = (each for each in plan.image.operations if each.is_compilable)
    return tuple(getattr(x, "shape", x) for each in compiled for x in each.arguments)


@pytest.mark.parametrize("spec", VARIED)
def test_every_draw_has_the_same_shapes(spec):
    attack = with_tensor_jpeg(parse_attack(f"{spec}+crop:0.5..1:2+noise:0.1+jpeg:30..90"))
    shapes, random = survey([attack], SIZE).shapes, np.random.default_rng(1)
    plans = [draw_plan(attack, IMAGES, random, shapes) for _ in range(60)]
    assert len({plan.size for plan in plans}) > 10
    assert len(set(map(shapes_in, plans))) == 1


def test_the_shapes_hold_along_a_ramp():
    first, middle, last = (parse_attack(f"resize:{x}+blur:{2 * x}") for x in (1.0, 0.8, 0.5))
    shapes, random = survey([first, last], SIZE).shapes, np.random.default_rng(0)
    plans = [draw_plan(each, IMAGES, random, shapes) for each in (first, middle, last)]
    assert len(set(map(shapes_in, plans))) == 1
