"""What only a CUDA device can show. Without one, all of these are skipped."""

import math
import warnings
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from PIL import Image

import stego
from stego.attacks.base import Attacked
from stego.attacks.chain import parse_attack
from stego.lab.attacks.differentiable import differentiable
from stego.lab.tensors import to_images, to_tensor
from stego.lab.training.run_folder import RunFolder
from stego.lab.training.trainer import Trainer
from stego.system.bundled import bundled_configs

from helpers import (
    ATTACK_SPECS,
    SAMPLES,
    TINY_LATTICE,
    metric_lines,
    photo,
    psnr,
    stored_tensors,
    tiny_settings,
)
from kept_containers import KEPT, MARKS, PICTURES, TEXTS

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")

GPU = "cuda"


def on_both(model):
    return [stego.load(model, device=device) for device in ("cpu", GPU)]


def levels_apart(picture, other):
    return np.abs(np.asarray(picture, int) - np.asarray(other, int)).max()


@pytest.mark.parametrize("name", PICTURES)
def test_a_kept_picture_is_the_one_that_a_cpu_reveals(name):
    container, key = Image.open(KEPT / name), PICTURES[name][0]
    assert levels_apart(*(model.reveal(container, key) for model in on_both("picture"))) <= 1


@pytest.mark.parametrize("name", TEXTS | MARKS)
def test_a_kept_text_is_revealed(name):
    key, text = (TEXTS | MARKS)[name]
    model = stego.load(name.partition("/")[0], device=GPU)
    assert model.reveal(Image.open(KEPT / name), key) == text


def test_a_cpu_reveals_a_picture_that_was_hidden_there():
    cover, secret = photo(0, (384, 256)), photo(19, (256, 256))
    cpu, gpu = on_both("picture")
    ours, theirs = (psnr(cpu.reveal(each.hide(cover, secret)), secret) for each in (gpu, cpu))
    assert ours == pytest.approx(theirs, abs=0.05)


def test_a_cpu_reveals_a_text_that_was_hidden_there():
    cpu, gpu = on_both("message")
    assert cpu.reveal(gpu.hide(photo(0, (384, 256)), "Grüße")) == "Grüße"


def test_inference_keeps_all_of_fp32s_digits():
    images = to_tensor(photo(0, (256, 256))).numpy()
    [exact], [ours] = (each.coder.runtime.run("rnet", images) for each in on_both("message"))
    assert np.median(np.abs(ours - exact)) < 2e-5 * np.abs(exact).mean()


@pytest.mark.parametrize(
    "spec", [s for s in ATTACK_SPECS if not s.startswith(("noise", "dropout"))]
)
def test_an_attack_does_what_it_does_on_a_cpu(spec):
    def result_on(device):
        image, cover = (to_tensor(photo(index, (75, 53))).to(device) for index in (0, 1))
        batch = Attacked(image.requires_grad_(), cover)
        result = differentiable(parse_attack(spec), batch, np.random.default_rng(0)).image
        return to_images(result)[0], torch.autograd.grad(result.square().sum(), image)[0].cpu()

    (exact, exact_gradient), (ours, gradient) = map(result_on, ("cpu", GPU))
    assert psnr(ours, exact) > 45
    assert (gradient - exact_gradient).norm() < 0.02 * exact_gradient.norm()


@contextmanager
def counted_waits():
    waits = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            yield waits
        finally:
            torch.cuda.set_sync_debug_mode("default")
    waits += [f"{w.filename}:{w.lineno}" for w in caught if "called a synchron" in str(w.message)]


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
@pytest.mark.parametrize("recipe", bundled_configs())
def test_a_recipes_step_is_finite_and_waits_for_the_device_once(recipe, precision, tmp_path):
    overrides = {"data.train": SAMPLES, "device": GPU, "precision": precision}
    trainer = Trainer(stego.load_settings(recipe, overrides), RunFolder(tmp_path / "run"))
    step = trainer.step
    with trainer.batches() as next_batch:
        results = [step(*next_batch(), (0.1, 0.1)) for _ in range(20)]
        assert all(math.isfinite(result.metrics["loss_sum"]) for result in results)
        assert not results[-1].skipped
        for attack in trainer.settings.attacks:
            if "webp" not in repr(attack):
                step.objective.attacks = [attack]
                step(*next_batch(), (0.1, 0.1))
                with counted_waits() as waits:
                    step(*next_batch(), (0.1, 0.1))
                assert len(waits) == (3 if recipe == "file" else 1), (attack, waits)


@pytest.mark.parametrize(("first", "then"), [(GPU, GPU), (GPU, "cpu"), ("cpu", GPU)])
@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_a_run_resumes_on_either_device(photos, first, then, optimizer):
    def train(name, device, steps):
        changes = {"device": device, "train.max_steps": steps, "train.optimizer": optimizer}
        changes["train.schedule"] = {"kind": "constant", "warmup_steps": 0}
        return stego.fit(tiny_settings(photos, None, changes), resume=name)

    train("parts", first, 3)
    runs = train("parts", then, 6), train("whole", GPU, 6)
    ours, whole = ([line["loss_sum"] for line in metric_lines(run, "train")] for run in runs)
    assert ours == pytest.approx(whole, rel=0.01)


def test_an_automatic_batch_stays_within_the_budget(photos):
    changes = {"device": GPU, "data.batch_size": "auto", "train.memory_gb": 1}
    run = stego.fit(tiny_settings(photos, "run", {**changes, "data.image_size": 128}))
    assert stego.load_settings(run / "config.yaml").data.batch_size > 16
    assert 0.5e9 < torch.cuda.max_memory_reserved() < 1.1e9


@pytest.mark.slow
@pytest.mark.parametrize("nets", [{}, TINY_LATTICE], ids=["blocks", "lattice"])
def test_compiled_nets_train_alike(photos, nets):
    runs = [
        stego.fit(tiny_settings(photos, f"{on}", {**nets, "device": GPU, "train.compile": on}))
        for on in (False, True)
    ]
    plain, compiled = ([line["loss_sum"] for line in metric_lines(run, "train")] for run in runs)
    assert compiled == pytest.approx(plain, rel=0.02)
    assert len({tuple(stored_tensors(run / "last.safetensors")) for run in runs}) == 1
