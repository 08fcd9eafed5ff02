import os
from pathlib import Path

import pytest
import safetensors.torch
import torch

import stego
from stego.lab.nets.blocks import BlockSettings
from stego.lab.runtime.weights import Description, read_weights, snapshot, write_weights

SETTINGS = BlockSettings(width=8, depth=1)


def write(**fields):
    tensors = SETTINGS.build().to(memory_format=torch.channels_last).state_dict()
    write_weights(
        Path("w.safetensors"), Description(model=SETTINGS, step=3, **fields), snapshot(tensors)
    )
    return Path("w.safetensors"), tensors


def test_weights_come_back_whole_in_an_ordinary_file():
    path, tensors = write()
    weights = read_weights(path)
    assert (weights.description.model, weights.description.step) == (SETTINGS, 3)
    torch.testing.assert_close(weights.tensors, dict(tensors), rtol=0, atol=0)
    Path("plain").touch()
    assert os.stat(path).st_mode == os.stat("plain").st_mode


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-1] + bytes([content[-1] ^ 1]), "checksum"),
        (lambda content: content.replace(b'step\\": 3', b'step\\": 4'), "checksum"),
        (lambda content: content[: len(content) // 2], "cut short"),
        (lambda content: b"", "not a stego model"),
        (lambda content: safetensors.torch.save({"a": torch.ones(1)}), "not a stego model"),
    ],
    ids=["flipped bit", "changed description", "truncated", "empty", "foreign"],
)
def test_damage_is_noticed(damage, message):
    path, _ = write()
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(stego.InputError, match=message):
        stego.load(path)


def test_a_newer_format_asks_for_an_upgrade():
    with pytest.raises(stego.InputError, match="upgrade stego"):
        stego.load(write(version=99)[0])


def test_a_description_of_an_absurd_size_is_refused_before_anything_is_built():
    absurd = SETTINGS.model_copy(update={"width": 10**9})
    write_weights(Path("w.safetensors"), Description.model_construct(model=absurd, step=3), {})
    with pytest.raises(stego.InputError, match=r"w\.safetensors.*model\.width.*1024"):
        stego.load("w.safetensors")
