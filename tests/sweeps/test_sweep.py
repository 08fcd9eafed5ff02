import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import fmean, stdev

import pytest

from stego.lab.sweeps.running import Row
from stego.lab.sweeps.tables import summary_csv, summary_latex, summary_markdown
from stego.lab.training.step import Step

from helpers import train_command, write_photos

AWKWARD = "=a_b 100% & #$^~{}\\[x]<|>"


@pytest.fixture
def sweep(photos):
    return ["sweep", *train_command(photos)[1:], "--size", 32]


def table(folder):
    with open(f"{folder}/summary.csv", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def results(folder):
    return [
        json.loads(path.read_text()) for path in sorted(Path(folder).glob("runs/*/result.json"))
    ]


@pytest.mark.slow
def test_a_sweep_that_is_killed_goes_on_to_the_table_of_an_unbroken_one(cli, sweep, monkeypatch):
    command = [*sweep, "--vary", "train.beta=0.5,2", "--seeds", 0, 1, "-o"]
    status, out, err = cli(*command, "whole")
    assert (status, out) == (0, Path("whole/summary.md").read_text(encoding="utf-8"))
    assert "Run 4 of 4: train.beta=2, seed 1" in err
    psnrs = [each["attacks"]["jpeg:80"]["psnr"] for each in results("whole")[2:]]
    row = table("whole")[1]
    assert (row["train.beta"], row["seeds"]) == ("2", "2")
    assert float(row["jpeg:80_psnr_mean"]) == pytest.approx(fmean(psnrs), abs=1e-4)
    assert float(row["jpeg:80_psnr_std"]) == pytest.approx(stdev(psnrs), abs=1e-4)

    steps, step = [], Step.__call__

    def dying(self, *arguments):
        steps.append(1)
        if len(steps) == 17:
            raise SystemExit
        return step(self, *arguments)

    monkeypatch.setattr(Step, "__call__", dying)
    with pytest.raises(SystemExit):
        cli(*command, "broken")
    first = Path("broken/runs/train.beta=0.5_seed=0/last.safetensors")
    written = first.stat().st_mtime_ns
    assert 0 < len(results("broken")) < 4
    assert cli(*command, "broken").status == 0
    assert first.stat().st_mtime_ns == written
    names = [path.name for path in Path("whole").glob("*.*")]
    assert {"summary.tex", "psnr_jpeg-80.pdf", "psnr_jpeg-80.svg"} < set(names)
    for name in names:
        assert Path("broken", name).read_bytes() == Path("whole", name).read_bytes()


def test_a_failed_run_does_not_end_the_sweep(cli, refused, sweep):
    varied = ["--vary", "secret.kind=bits,batch", "-o", "sweep"]
    status, _, err = cli(*sweep, *varied)
    assert status == 3
    assert "Run 1 failed: secret.kind is bits" in err
    assert [(row["seeds"], row["failed"]) for row in table("sweep")] == [("0", "1"), ("1", "0")]
    assert "another train.lr" in refused(*sweep, *varied, "--set", "train.lr=1")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--vary", "train.bta=1,2"], "did you mean train.beta?"),
        (["--vary", "train.beta=1,much"], "train.beta should be a number"),
        (["--vary", "train.beta=1,1"], "a value twice"),
        (["--vary", "train.beta"], "KEY=V1,V2"),
        (["--vary", "seed=1,2"], "give --seeds"),
        (["--vary", "model.width=1,2"], "both --vary and --set"),
        (["--seeds", *range(1001)], "the limit is 1,000"),
        (["--metric", "none"], "no metric 'none'"),
        (["--images", "nowhere"], "nowhere"),
    ],
)
def test_a_mistake_is_refused_before_any_run(refused, sweep, flags, message):
    assert message in refused(*sweep, *flags, "-o", "sweep")


@pytest.fixture
def awkward_rows():
    figures = {"psnr": 30.0, "ssim": 0.9, "my_metric": 1.5}
    result = {"container": figures, "attacks": {"my_attack:1": figures}, "metrics": ["my_metric"]}
    return [Row({"secret.my_path": value}, [result, result]) for value in (AWKWARD, "[none]")]


def test_names_stay_text_in_the_csv_and_the_markdown(awkward_rows):
    assert f"'{AWKWARD}," in summary_csv(awkward_rows).decode()
    lines = summary_markdown(awkward_rows).replace("\\|", "").splitlines()
    assert len({line.count("|") for line in lines}) == 1
    assert "30.00 ± 0.00" in lines[2]


def test_the_latex_compiles_with_any_name(awkward_rows):
    if not shutil.which("pdflatex"):
        (pytest.fail if os.environ.get("STEGO_TESTS_NEED_TOOLS") else pytest.skip)("no pdflatex")
    Path("summary.tex").write_text(summary_latex(awkward_rows))
    paper = r"\documentclass{article}\begin{document}\input{summary}\end{document}"
    Path("paper.tex").write_text(paper)
    subprocess.run(["pdflatex", "-interaction=batchmode", "-halt-on-error", "paper"], check=True)
    assert r"=a\_b 100\% \& " in Path("summary.tex").read_text()


def test_a_sweep_does_not_go_on_with_other_photos(cli, photos):
    shutil.copytree(photos, "mine")
    command = ["sweep", *train_command("mine")[1:], "--size", 32, "-o", "s", "--seeds", 0]
    assert cli(*command).status == 0
    write_photos(Path("mine"), 5, first=10)
    status, _, err = cli(*command, 1)
    assert (status, "a change to the photos of data.train" in err) == (2, True)
    assert len(results("s")) == 1


def test_nor_with_a_plug_in_whose_code_has_changed(cli, sweep, unregister, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("scaled.py").write_text(
        "import stego, its_factor\n"
        "stego.register_loss('scaled')(lambda x, y: its_factor.FACTOR * (x - y).square().mean())"
    )
    command = [*sweep, "--plugin", "scaled.py", "--set", "train.secret_loss=[scaled]", "-o", "s"]
    for code, status in [("FACTOR = 1", 0), ("FACTOR = 1  # One.", 0), ("FACTOR = 9", 2)]:
        Path("its_factor.py").write_text(code)
        assert (outcome := cli(*command)).status == status
    assert "a change to the code of its_factor.py" in outcome.err


def test_a_run_that_skips_most_of_its_steps_counts_as_failed(cli, sweep):
    once = ["--set", "train.steps_per_epoch=6", "train.schedule.warmup_steps=0"]
    for _ in range(2):
        status, _, err = cli(*sweep, *once, "--vary", "train.lr=1e-3,1e9", "-o", "s")
        assert (status, "5 of 6 steps were not finite" in err) == (3, True)
        assert [(row["seeds"], row["failed"]) for row in table("s")] == [("1", "0"), ("0", "1")]


@pytest.mark.parametrize("name", ["summary.md", "psnr_jpeg-80.pdf"])
def test_a_folder_that_is_no_sweeps_keeps_its_files(refused, sweep, name):
    Path("project/runs").mkdir(parents=True)
    Path("project", name).write_text("mine")
    assert "already exists" in refused(*sweep, "-o", "project")
