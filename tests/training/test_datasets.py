import random
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import stego
from stego.lab.data.datasets import read_item

from helpers import logged_steps, photo, same_pixels, same_weights, tiny_settings, train_command

PICTURE = photo(0, (48, 40))
LEVELS = np.array(PICTURE)
PLANES = torch.from_numpy(LEVELS).permute(2, 0, 1)


def settings(out_dir, changes=None):
    return tiny_settings(None, out_dir, {"train.schedule": "constant", **(changes or {})})


def pictures(count=20):
    return [photo(index, (48, 40)) for index in range(count)]


class Jittered:
    """Draws from each generator that a transform might use."""

    def __init__(self):
        self.pictures = pictures(10)

    def __len__(self):
        return len(self.pictures)

    def __getitem__(self, index):
        gain = (random.random() + np.random.random() + torch.rand(()).item()) / 3
        return gain * np.asarray(self.pictures[index]) / 255


@pytest.mark.parametrize(
    "item",
    [
        *(PICTURE, PICTURE.convert("RGBA"), LEVELS, LEVELS / 255, LEVELS.astype(int)),
        *(
            LEVELS.astype(np.uint16) * 257,
            PLANES,
            PLANES / 255,
            PLANES.numpy(),
            PLANES.half() / 255,
        ),
        *((PICTURE, "label"), [PLANES, 3], {"image": PICTURE, "label": 3}),
    ],
    ids=lambda item: type(item).__name__,
)
def test_every_form_of_an_item_is_the_same_picture(item):
    assert same_pixels(read_item([item], 0), PICTURE)


@pytest.mark.parametrize(
    ("covers", "words"),
    [
        (["a.jpg"] * 10, "of the dataset should be a PIL image, an array or a tensor.* not a str"),
        ([{"img": PICTURE}] * 10, "not a dict with the keys 'img'"),
        ([(3, PICTURE)] * 10, "not a tuple that starts with a int"),
        ([PLANES / 64 - 2] * 10, "leave out any normalising"),
        ([PLANES[None]] * 10, r"not \(1, 3, 40, 48\)"),
        ([], "is empty"),
        (iter([PICTURE]), "with __len__ and __getitem__"),
        ("photos", "a folder goes in data.train"),
    ],
)
def test_a_wrong_dataset_is_refused_before_anything_is_written(covers, words):
    with pytest.raises(stego.InputError, match=words):
        stego.fit(settings("run"), covers=covers)
    assert not Path("run").exists()


@pytest.mark.parametrize("workers", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_a_wrong_item_in_the_middle_saves_the_run_which_then_goes_on(workers):
    good, changes = pictures(), {"data.workers": workers, "data.batch_size": 2}
    changes["train.max_steps"] = 10
    with pytest.raises(stego.InputError, match=r"item 7 of .* not a NoneType.* costs 0 steps"):
        stego.fit(settings("run", changes), covers=[*good[:7], None, *good[8:]])
    assert 0 < len(logged_steps("run")) < 10
    stego.fit(settings(None, changes), covers=good, resume="run")
    assert same_weights("run", stego.fit(settings("whole", changes), covers=good))


def test_an_unreadable_item_is_named_and_skipped(capsys):
    class Damaged(list):
        def __getitem__(self, index):
            if index == 7:
                raise OSError("truncated")
            return super().__getitem__(index)

    stego.fit(settings("run"), covers=Damaged(pictures()))
    assert capsys.readouterr().err.count("item 7 of the dataset") == 1
    assert logged_steps("run") == [1, 2, 3, 4, 5, 6]


@pytest.mark.slow
def test_random_transforms_resume_exactly_with_any_number_of_workers():
    whole = stego.fit(settings("whole", {"data.workers": 0}), covers=Jittered())
    stego.fit(settings("parts", {"data.workers": 2, "train.max_steps": 3}), covers=Jittered())
    stego.fit(settings(None, {"data.workers": 1}), covers=Jittered(), resume="parts")
    assert same_weights("parts", whole)


def test_held_out_items_are_never_trained_on_also_once_the_dataset_has_changed(cli):
    flat = [Image.new("RGB", (32, 32), (level,) * 3) for level in range(0, 240, 10)]
    trained_on = set()

    def note(net, given):
        trained_on.update((255 * given[0]).round().unique().tolist() if net.training else ())

    def train(covers, steps):
        changed = settings(None, {"train.max_steps": steps})
        nets = changed.model.build()
        nets.hnet.register_forward_pre_hook(note)

        def forget_the_probes(record):
            if record["step"] == steps - 9:
                trained_on.clear()

        trained_on.clear()
        stego.fit(
            changed, *nets.children(), covers=covers, resume="run", callbacks=forget_the_probes
        )
        return {Image.open(x).getpixel((0, 0))[0] for x in Path("run/held_out").iterdir()}

    held_out = train(flat[:20], 10)
    assert len(held_out) == 2
    assert trained_on == set(range(0, 200, 10)) - held_out
    assert train(flat[::-1] + flat[:20], 40) == held_out
    assert trained_on
    assert not trained_on & held_out
    assert cli("evaluate", "--checkpoint", "lsb", "--images", "run/val.txt").status == 0


def test_a_registered_dataset_trains_from_the_command_line(cli, unregister):
    @stego.register_dataset("samples")
    def samples(count: int = 10):
        return pictures(count)

    status, out, _ = cli(*train_command("{kind: samples, count: 20}", {"out_dir": "run"}))
    assert status == 0
    assert "Covers: 18 training, 2 validation" in out
    assert cli("train", "--resume", "run", "--set", "train.max_steps=7").status == 0
    assert logged_steps("run")[-1] == 7


def test_a_run_on_a_dataset_from_python_says_how_to_resume(refused):
    stego.fit(settings("run"), covers=pictures())
    assert "pass your dataset to stego.fit" in refused("train", "--resume", "run")
