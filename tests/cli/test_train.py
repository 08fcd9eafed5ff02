from pathlib import Path

import pytest

import stego

from helpers import files_in, metric_lines, train_command, write_photos


@pytest.fixture
def train(photos):
    return train_command(photos)


def test_a_dry_run_prints_the_settings_and_counts_and_writes_nothing(cli, train, tmp_path):
    status, out, _ = cli(*train, "--set", "train.lr=1e-3", "--dry-run")
    assert status == 0
    assert list(tmp_path.iterdir()) == []
    assert "Covers: 8 training, 2 validation" in out
    assert "Precision: fp32" in out
    assert "Parameters: Hnet " in out
    Path("printed.yaml").write_text(out)
    assert stego.load_settings("printed.yaml").train.lr == 0.001


@pytest.mark.parametrize("dry_run", [[], ["--dry-run"]], ids=["run", "dry run"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("train.betta=1", "did you mean train.beta?"),
        (
            "data.batch_size=many",
            "data.batch_size should be auto or a whole number from 1 to 65,536",
        ),
        ("data.progressive=[{step: 2, image_size: 36}]", "at step 2 should be a multiple of 8"),
        ("data.progressive=[{step: 2}, {step: 2}]", "steps of data.progressive should rise"),
        ("data.val={near: empty}", "data.val.near: "),
        ("train.start_from=nowhere", "train.start_from: model "),
        ("train.loss_scale=0", "should be dynamic or a number from 1"),
        ("train.memory_gb=0.05", "fit in train.memory_gb (0.05 GB)"),
        ("data.train=nowhere", "nowhere does not exist"),
        ("data.train=empty", "empty holds no photos"),
        ("data.val=empty", "data.val: "),
        ("data.image_size=36", "multiple of 8"),
        ("device=cuda:99", "device 'cuda:99' is not on this machine"),
        ("out_dir=file/run", "file is a file, not a folder"),
        ("seed", "write KEY=VALUE"),
    ],
)
def test_a_mistake_gets_one_message(refused, train, dry_run, change, message):
    Path("empty").mkdir()
    Path("file").touch()
    assert message in refused(*train, "--set", change, *dry_run)


def test_a_config_that_is_not_there_lists_the_bundled_ones(refused):
    assert "picture, quickstart, reference" in refused("train", "--config", "quikstart")
    assert "--config" in refused("train")
    assert "holds no run" in refused("train", "--resume", "nowhere")


def test_an_unreadable_photo_is_named_skipped_and_counted(cli, train, tmp_path):
    folder = write_photos(tmp_path / "photos", 6)
    (folder / "broken.jpg").write_text("no picture")
    status, out, err = cli(*train, "--set", f"data.train={folder}")
    assert status == 0
    assert "broken.jpg" in err
    assert "Covers: 4 training, 2 validation" in out
    assert "Skipped: 1 unreadable photo" in out


def test_a_run_never_overwrites_another(cli, refused, train):
    assert [cli(*train).status for _ in range(2)] == [0, 0]
    first, _ = Path("runs").iterdir()
    before = files_in(first)
    assert "already holds a run" in refused(*train, "--set", f"out_dir={first}")
    assert files_in(first) == before


def test_a_requeued_job_can_repeat_its_command(cli, train):
    assert cli(*train, "--resume", "job").status == 0
    before = files_in(Path("job"))
    assert cli(*train, "--resume", "job").status == 0
    assert files_in(Path("job")) == before


def test_resuming_takes_a_new_limit_and_rate_but_no_new_nets(cli, refused, train):
    cli(*train, "--set", "out_dir=run", "train.schedule={kind: constant, warmup_steps: 0}")
    assert cli("train", "--resume", "run", "--set", "train.max_steps=8", "train.lr=1e-4")[0] == 0
    assert [line["lr"] for line in metric_lines(Path("run"), "train")[6:]] == [1e-4, 1e-4]
    assert "cannot change" in refused("train", "--resume", "run", "--set", "model.width=24")
