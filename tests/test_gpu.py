"""What only a CUDA device can show. Without one, all of these are skipped.

scripts/check-gpu runs this file without conftest.py, whose libraries a GPU's machine may lack, so
it uses none of its fixtures. STEGO_TEST_DEVICE=cpu tries the tests themselves where no GPU is.
"""

import os
import warnings
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from PIL import Image

import stego
from stego.attacks.chain import parse_attack
from stego.lab.tensors import to_images, to_tensor
from stego.lab.training.run_folder import RunFolder
from stego.lab.training.trainer import Trainer
from stego.system.bundled import bundled_configs

from helpers import (
    ATTACK_SPECS,
    SAMPLES,
    TINY_LATTICE,
    in_training,
    metric_lines,
    photo,
    psnr,
    stored_tensors,
    tiny_settings,
    write_photos,
)
from kept_containers import KEPT, MARKS, PICTURES, TEXTS

GPU = os.environ.get("STEGO_TEST_DEVICE", "cuda")

pytestmark = pytest.mark.skipif(
    GPU != "cpu" and not torch.cuda.is_available(), reason="there is no CUDA device"
)
only_on_cuda = pytest.mark.skipif(GPU == "cpu", reason="it asks CUDA itself")


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_photos(tmp_path / "photos", 10)


def on_both(model):
    return [stego.load(model, device=device) for device in ("cpu", GPU)]


def losses_of(run):
    return [line["loss_sum"] for line in metric_lines(run, "train")]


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
    [exact], [ours] = (each.scheme.runtime.run("rnet", images) for each in on_both("message"))
    assert np.median(np.abs(ours - exact)) < 2e-5 * np.abs(exact).mean()


@pytest.mark.parametrize(
    "spec", [s for s in ATTACK_SPECS if not s.startswith(("noise", "dropout"))]
)
def test_an_attack_does_what_it_does_on_a_cpu(spec):
    def result_on(device):
        image, cover = (to_tensor(photo(index, (75, 53))).to(device) for index in (0, 1))
        result = in_training(parse_attack(spec), image.requires_grad_(), cover, seed=0).image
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
def test_half_precision_trains_as_fp32_does(photos, precision):
    if GPU != "cpu" and precision == "bf16" and not torch.cuda.is_bf16_supported(False):
        pytest.skip("this GPU has no bf16")
    changes = {"device": GPU, "train.loss_scale": 1024}
    runs = [
        stego.fit(tiny_settings(photos, name, {**changes, "precision": name}))
        for name in ("fp32", precision)
    ]
    exact, ours = map(losses_of, runs)
    assert ours == pytest.approx(exact, rel=0.05)


@only_on_cuda
@pytest.mark.parametrize("recipe", bundled_configs())
def test_a_recipes_step_waits_for_the_device_once(recipe, tmp_path):
    settings = stego.load_settings(recipe, {"data.train": SAMPLES, "device": GPU})
    trainer = Trainer(settings, RunFolder(tmp_path / "run"))
    with trainer.stepping() as step:
        for attack in (each for each in settings.attacks if "webp" not in repr(each)):
            trainer.step.settings = trainer.settings.model_copy(update={"attacks": (attack,)})
            step()
            with counted_waits() as waits:
                step()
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
    ours, whole = map(losses_of, runs)
    assert ours == pytest.approx(whole, rel=0.01)


@only_on_cuda
def test_an_automatic_batch_stays_within_the_budget(photos):
    changes = {"device": GPU, "data.batch_size": "auto", "train.memory_gb": 1}
    run = stego.fit(tiny_settings(photos, "run", {**changes, "data.image_size": 128}))
    assert stego.load_settings(run / "config.yaml").data.batch_size > 16
    assert 0.5e9 < torch.cuda.max_memory_reserved() < 1.1e9


# Each of these could make a replayed graph read what an earlier pass has left in its memory.
HARD_TO_REPLAY = {
    "train.accumulate": 2,
    "train.adversarial": 0.01,
    "attacks": [{"kind": "jpeg", "quality": [50, 90]}, {"kind": "webp"}],
    "phases": [
        {"step": 1, "ramp": 6, "set": {"train.beta": 4}},
        {"step": 8, "set": {"train.freeze": ["hnet"]}},
    ],
}


@pytest.mark.slow
@pytest.mark.parametrize("changes", [HARD_TO_REPLAY, TINY_LATTICE], ids=["blocks", "lattice"])
def test_a_compiled_step_trains_alike(photos, changes):
    changes = {**changes, "device": GPU, "train.max_steps": 12}
    runs = [
        stego.fit(tiny_settings(photos, f"{on}", {**changes, "train.compile": on}))
        for on in (False, True)
    ]
    plain, compiled = map(losses_of, runs)
    assert compiled == pytest.approx(plain, rel=0.02)
    assert len({tuple(stored_tensors(run / "last.safetensors")) for run in runs}) == 1
