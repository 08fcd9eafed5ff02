import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from stego.lab.data import photo_set
from stego.lab.data.crops import CropBatches
from stego.lab.data.samplers import FolderSampler
from stego.lab.data.settings import Shape
from stego.lab.data.shards import ShardSchedule
from stego.lab.data.stream import CropStream
from stego.lab.tasks.base import task_of
from stego.lab.tensors import to_bytes
from stego.lab.training.data import RunData

from helpers import tiny_settings, write_photos


def run_data(photos, overrides=None):
    settings = tiny_settings(photos, None, overrides)
    return RunData(settings.data, settings.secret, task_of(settings.model.build()))


def draw(data, count, seed=0, first_step=0, rank=0, ranks=1):
    """The covers and the secrets of `count` steps."""
    shards = ShardSchedule([Shape(0, 32, 4 // ranks)], rank=rank, ranks=ranks)
    with data.batches(shards, seed, first_step, torch.device("cpu")) as next_batch:
        return tuple(map(torch.cat, zip(*(next_batch() for _ in range(count)), strict=True)))


def names(examples):
    return [example.name.rpartition("/")[2] for example in examples]


def test_the_split_depends_on_neither_the_seed_nor_the_folders_place(photos, tmp_path):
    moved = shutil.copytree(photos, tmp_path / "moved")
    data = run_data(photos)
    assert names(data.val_covers) == names(run_data(moved, {"seed": 5}).val_covers)
    assert (len(data.covers), len(data.val_covers)) == (8, 2)
    assert not set(names(data.val_covers)) & {photo.name for photo in data.covers.photos}


def test_copies_of_validation_photos_are_neither_covers_nor_secrets(photos, tmp_path):
    val = write_photos(tmp_path / "val", 3)
    secrets = {"secret.kind": "folder", "secret.path": photos, "secret.val": val}
    data = run_data(photos, {"data.val": val, **secrets})
    assert [photo.name for photo in data.covers.photos] == [f"{n:02}.png" for n in range(3, 10)]
    assert "Secrets: 7 training, 3 validation, 1 label" in data.summary()


@pytest.fixture
def ramps(tmp_path):
    """A pixel's red is its column and its green is its row. Blue is flat."""
    columns, rows = np.meshgrid(np.arange(60), np.arange(40))
    for index in range(3):
        pixels = np.dstack([columns, rows, np.full_like(rows, index)]).astype(np.uint8)
        Image.fromarray(pixels).save(tmp_path / f"{index}.png")
    return tmp_path


def test_augmenting_turns_and_recolours_covers_but_not_a_folders_secrets(ramps):
    overrides = {"data.augment": True, "data.flip": False, "secret.kind": "folder"}
    data = run_data(ramps, {**overrides, "secret.path": ramps, "secret.flip": False})

    def slopes(images):
        crops = to_bytes(images).int()
        across, down = crops[:, 0, 1] - crops[:, 0, 0], crops[:, 1, 0] - crops[:, 0, 0]
        return set(map(tuple, torch.cat([across, down], dim=1).tolist()))

    covers, secrets = draw(data, 150)
    assert len(slopes(covers)) == 24  # Four turns of six orders of colours.
    assert slopes(secrets) == {(1, 0, 0, 0, 1, 0)}
    assert torch.equal(draw(data, 1, first_step=149)[0], covers[-4:])


def test_crops_move_and_flip(ramps):
    crops = to_bytes(draw(run_data(ramps), 50)[0]).int()
    assert set((crops[:, 0, -1, 0] - crops[:, 0, 0, 0]).tolist()) == {31, -31}
    assert set(crops[:, 0, 0, 1].tolist()) == set(range(40 - 32 + 1))


@pytest.mark.parametrize("workers", [0, 2])
def test_a_batch_depends_on_the_seed_and_the_step_alone(photos, workers):
    fourth = draw(run_data(photos), 4)[0][-4:]
    data = run_data(photos, {"data.workers": workers, "data.cache_gb": 0})
    assert torch.equal(draw(data, 1, first_step=3)[0], fourth)
    assert not torch.equal(draw(data, 1, seed=1, first_step=3)[0], fourth)


def test_processes_share_out_each_pass(tmp_path):
    for level in range(10):
        Image.new("L", (32, 32), level).save(tmp_path / f"{level}.png")
    shares = [draw(run_data(tmp_path), 2, rank=rank, ranks=2)[0] for rank in range(2)]
    assert len(torch.cat(shares).unique()) == 8


def test_covers_and_secrets_share_one_cache_budget(photos):
    one_photo = 64 * 48 * 3 / 10**9
    secrets = {"secret.kind": "folder", "secret.path": photos}
    data = run_data(photos, {**secrets, "data.cache_gb": 8.5 * one_photo})
    assert data.covers.in_memory
    assert not data._folder_secrets[0]._cache
    assert not run_data(photos, {"data.cache_gb": 7.5 * one_photo}).covers.in_memory


def test_batch_secrets_are_the_other_covers(photos):
    covers, secrets = draw(run_data(photos), 1)
    assert torch.equal(secrets, covers[[1, 2, 3, 0]])


def test_folder_secrets_of_any_size_and_mode_come_with_their_labels(photos, tmp_path):
    for label, level in [("dark", 20), ("light", 220)]:
        (tmp_path / label).mkdir()
        for index, (mode, size) in enumerate([("L", (9, 9)), ("RGB", (500, 300))] * 3):
            picture = Image.new("L", size, level + index).convert(mode)
            picture.save(tmp_path / label / f"{index}.png")
    data = run_data(photos, {"secret.kind": "folder", "secret.path": tmp_path})
    assert sorted(example.label for example in data.val_secrets) == ["dark", "light"]
    batches = CropBatches(data._folder_secrets[0], ShardSchedule([Shape(0, 32, 4)]), False, (0,))
    sampler = FolderSampler(CropStream(batches, 0, 0, data.skipped, torch.device("cpu")))
    assert draw(data, 1)[1].std((1, 2, 3)).max() < 1e-6
    secrets, labels = map(torch.cat, zip(*(sampler.sample(4) for _ in range(5)), strict=True))
    assert secrets.shape == (20, 3, 32, 32)
    assert set(labels.tolist()) == {0, 1}
    assert (secrets.mean((1, 2, 3)) > 0.5).long().tolist() == labels.tolist()


@pytest.mark.parametrize("checked_up_to", [2000, 0], ids=["small set", "large set"])
def test_unreadable_photos_are_named_once_and_counted(tmp_path, capsys, monkeypatch, checked_up_to):
    monkeypatch.setattr(photo_set, "CHECKED_UP_TO", checked_up_to)
    folder = write_photos(tmp_path / "photos", 6)
    (folder / "cut.png").write_bytes((folder / "00.png").read_bytes()[:900])
    (folder / "empty.jpg").touch()
    data = run_data(folder, {"data.workers": 0})
    assert len(draw(data, 6)[0]) == 24
    remarks = capsys.readouterr().err
    assert (remarks.count("cut.png"), remarks.count("empty.jpg"), len(data.skipped)) == (1, 1, 2)
