"""Pictures and settings that many tests use."""

import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image, ImageDraw, ImageFont, ImageOps

import stego
from stego.attacks.chain import parse_attack
from stego.cli import main
from stego.formats.base import ReceivedPhoto
from stego.lab.attacks.differentiable import draw_plan
from stego.lab.attacks.plans import apply_plan
from stego.lab.runtime.torch_runtime import scheme_of
from stego.lab.scorers.raw_bits import raw_bits_of
from stego.lab.tensors import as_saved
from stego.runtime.contract import Runtime

ROOT = Path(__file__).resolve().parents[1]
SAMPLES = ROOT / "data" / "samples"
SAMPLE_FILES = sorted(SAMPLES.glob("*.jpg"))

# A run of a fraction of a second.
TINY = {
    "device": "cpu",
    "precision": "fp32",
    "data.image_size": 32,
    "data.batch_size": 4,
    "data.val_size": 32,
    "model.kind": "blocks",
    "model.width": 16,
    "model.depth": 1,
    "train.max_steps": 6,
    "train.steps_per_epoch": 3,
}
TINY_LATTICE = {"model.kind": "lattice", "model.rnet_depth": 1, "data.val_size": 128}
TINY_HIDDEN = {"model.kind": "hidden", "secret.kind": "bits", "data.image_size": 16}
# One of each kind.
ATTACK_SPECS = [
    *["none", "jpeg:70", "webp:70", "resize:0.7", "crop:0.5", "cropout:0.5", "dropout:0.5"],
    *["noise:0.05", "blur:1", "brightness:0.9", "contrast:1.1", "rotate:3", "resize:0.5+jpeg:70"],
    *["fit:20", "stretch:1.1", "crop:0.5:2", "flip", "perspective:0.02", "border:5"],
    *["page:0.8:96x72", "caption:0.15", "sharpen:2", "median:3", "gamma:0.7", "saturation:1.5"],
    *["hue:30", "grey", "app-halve:12", "app-sample:20", "app-boxes:20", "app-feed:20", "camera"],
    *["turn:90", "h264:30", "h265:30"],
]


def needed(name, *places):
    """Returns the first place where a tool was found. In CI it is a failure to have none."""
    if not any(places):
        (pytest.fail if os.environ.get("STEGO_TESTS_NEED_TOOLS") else pytest.skip)(f"no {name}")
    return next(filter(None, places))


def photo(index=0, size=(64, 64)):
    with Image.open(SAMPLE_FILES[index]) as image:
        return ImageOps.fit(image.convert("RGB"), size, Image.Resampling.LANCZOS)


def model_of(nets):
    return stego.Model(scheme_of(nets))


class RecordingRuntime(Runtime):
    """Runs another runtime's stages, and keeps a list of their names."""

    def __init__(self, runtime):
        self.runtime, self.stages = runtime, []
        self.hnet_contract, self.rnet_contract = runtime.hnet_contract, runtime.rnet_contract

    def run(self, stage, *inputs):
        self.stages.append(stage)
        return self.runtime.run(stage, *inputs)

    def constants(self):
        return self.runtime.constants()

    def net(self, name):
        return self.runtime.net(name)


def recording(name):
    """Returns a shipped model of its own, and the list of the stages that it has run."""
    scheme = stego.load(name).scheme
    runtime = RecordingRuntime(scheme.runtime)
    return stego.Model(type(scheme)(runtime, scheme.name)), runtime.stages


def with_bits(model, cover, bits):
    return raw_bits_of(model.scheme).write(cover, bits, "normal")


def logits_in(model, image):
    return next(raw_bits_of(model.scheme).readings(ReceivedPhoto(image)))


def screenshot(size=(1280, 720), paper="white", ink="black", font_size=18):
    """A page full of text."""
    image = Image.new("RGB", size, paper)
    words = np.random.default_rng(0).choice(list("abcdefghilmnorstu    "), (60, 200))
    text = "\n".join(map("".join, words))
    ImageDraw.Draw(image).text((9, 9), text, ink, ImageFont.load_default(font_size), spacing=9)
    return image


def reopened(image, image_format, **options):
    file = io.BytesIO()
    image.save(file, image_format, **options)
    return Image.open(file)


def write_photos(folder, count, size=(64, 48), first=0):
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(first, first + count):
        photo(index, size).save(folder / f"{index:02}.png")
    return folder


def tiny_settings(photos, out_dir, overrides=None):
    values = {**TINY, "data.train": photos, "out_dir": out_dir, **(overrides or {})}
    if values["model.kind"] == "hidden":
        del values["model.width"], values["model.depth"]
    return stego.load_settings({}, values)


def set_flags(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]


def train_command(photos, overrides=None):
    return [
        "train",
        "--config",
        "blocks",
        *set_flags({**TINY, "data.train": photos, **(overrides or {})}),
    ]


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stderr
    return result


def python_without(absent, program, *arguments, **options):
    program = f"import sys; sys.modules.update(dict.fromkeys({absent}))\n{program}"
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)


def run_and_exit(arguments):
    """What the `stego` program does, for a process that a test starts."""
    # A shell's background job ignores Ctrl-C, and the tests may run as one.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.exit(main(arguments))


def stored_tensors(path):
    return safetensors.torch.load_file(path)


def same_weights(run, other, name="last.safetensors"):
    ours, theirs = (stored_tensors(Path(each, name)) for each in (run, other))
    return ours.keys() == theirs.keys() and all(torch.equal(ours[key], theirs[key]) for key in ours)


def logged_steps(run):
    """The steps in metrics.jsonl, once train.log is seen to hold as many."""
    steps = [line["step"] for line in metric_lines(run, "train")]
    assert len(Path(run, "train.log").read_text().splitlines()) == len(steps)
    return steps


def metric_lines(run, kind):
    lines = map(json.loads, Path(run, "metrics.jsonl").read_text().splitlines())
    return [line for line in lines if line["kind"] == kind]


def psnr(picture, original):
    """Written apart from the package's own, which it checks."""
    error = np.mean((np.asarray(picture, float) - np.asarray(original, float)) ** 2)
    return 10 * np.log10(255**2 / error) if error else 100.0


def same_pixels(picture, other):
    return np.array_equal(np.asarray(picture), np.asarray(other))


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def in_training(attack, images, covers, seed=None, shapes=()):
    """Returns what an attack's differentiable form does. Without a seed, torch's draws one."""
    random = np.random.default_rng(int(torch.randint(2**62, ())) if seed is None else seed)
    plan = draw_plan(attack, images, random, shapes)
    return plan.with_image(apply_plan(plan, as_saved(images), covers))


def random_vgg(folder, monkeypatch):
    """Gives LPIPS a VGG-16 with random weights, so that a test needs no download."""
    from torchvision.models import vgg

    features = vgg.make_layers(vgg.cfgs["D"])
    for layer in (each for each in features if isinstance(each, torch.nn.Conv2d)):
        torch.nn.init.kaiming_normal_(layer.weight)
    net = torch.nn.ModuleDict({"features": features})
    safetensors.torch.save_file(net.state_dict(), folder / "model.safetensors")
    monkeypatch.setenv("STEGO_LPIPS", str(folder))
    return net


def after(spec, image):
    return parse_attack(spec).on_image(image, image).image
