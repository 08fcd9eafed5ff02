"""Times recipes' training steps, and prints a line of JSON for each. check_gpu.py runs it.

python scripts/time_steps.py precisions|compiled RECIPE[,RECIPE...] [KEY=VALUE...]

`compiled` prints a first line when it has compiled, and times the steps after a line or the end of
its input. So several can compile at once, and then have the device to themselves in turn.
"""

import json
import math
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import product
from statistics import fmean
from typing import Any

import torch
from kornia.enhance import jpeg_codec_differentiable
from torch._dynamo.utils import counters
from torch.nn.functional import mse_loss

import stego
from stego.config.overrides import parse_overrides
from stego.lab.bench import time_jobs
from stego.lab.seeding import seeded
from stego.lab.training.data import NextBatch
from stego.lab.training.run_folder import RunFolder
from stego.lab.training.step import StepResult
from stego.lab.training.trainer import Trainer

CLASSIC_RECIPE = "reference"
HALF_PRECISIONS = ("bf16", "fp16")
# fp16's loss scale may need 16 steps to settle.
MOST_SETTLING_STEPS = 20
TIMED_STEPS = 8
COMPARED_STEPS = 5
# Adam turns the least rounding of a gradient near zero into a whole step, so two trainings part
# at once. With weights that stand still, the same passes can be compared.
STANDING_STILL = {"train.lr": 1e-12, "train.rnet_lr": None, "train.adversary_lr": None}

Row = dict[str, Any]
Step = Callable[[], StepResult]


def trainer_of(recipe: str, overrides: Row) -> Trainer:
    return Trainer(stego.load_settings(recipe, overrides), RunFolder.with_new_name())


@contextmanager
def reported(**row: Any) -> Iterator[Row]:
    """Prints the row when it has been filled in, or with the error that stopped that."""
    try:
        yield row
    except Exception as error:
        traceback.print_exc()
        row["error"] = f"{type(error).__name__}: {error}".strip().splitlines()[0]
    print(json.dumps(row), flush=True)


def check_precision(recipe: str, precision: str, overrides: Row) -> Row:
    trainer = trainer_of(recipe, {**overrides, "precision": precision})
    with trainer.stepping() as step:
        if all(step().skipped for _ in range(MOST_SETTLING_STEPS)):
            raise ArithmeticError(f"none of {MOST_SETTLING_STEPS} steps was finite")
        began = time.perf_counter()
        losses = [step().metrics["loss_sum"] for _ in range(TIMED_STEPS)]
    if not all(map(math.isfinite, losses)):
        raise ArithmeticError("a loss was not finite")
    return {"ms": 1000 * (time.perf_counter() - began) / TIMED_STEPS, "loss": losses[-1]}


def textbook_step(trainer: Trainer, next_batch: NextBatch) -> Callable[[], float]:
    """Returns the classic recipe's step in plain PyTorch, as most published code has it."""
    train, device = trainer.settings.train, trainer.device
    nets = trainer.settings.model.build().to(device)
    optimizer = torch.optim.Adam(nets.parameters(), train.lr)
    # A CPU's fp16 is emulated, which would make this loop look worse than it is.
    scaler = torch.amp.GradScaler(device.type, enabled=device.type == "cuda")
    half = torch.float16 if device.type == "cuda" else torch.bfloat16
    is_half = device.type == "cuda" or trainer.precision.name != "fp32"
    quality = torch.tensor([float(train.cover_quality)], device=device)

    def step() -> float:
        covers, secrets = (each.contiguous() for each in next_batch())
        covers = jpeg_codec_differentiable(covers, quality)
        with torch.autocast(device.type, half, is_half):
            containers = nets.hnet(covers, secrets).float()
        attacked = jpeg_codec_differentiable(containers, quality)
        with torch.autocast(device.type, half, is_half):
            revealed = nets.rnet(attacked).float()
        loss = mse_loss(containers, covers) + train.beta * mse_loss(revealed, secrets)
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        return loss.item()

    return step


def first_results(step: Step) -> list[StepResult]:
    results = []
    for number in range(COMPARED_STEPS):
        with seeded(number):
            results.append(step())
    return results


def largest_difference(ours: Iterable[float], expected: Iterable[float]) -> float:
    return max(abs(x / y - 1) for x, y in zip(ours, expected, strict=True))


def in_rounds(step: Callable[[], object], steps: int) -> Callable[[], None]:
    """Returns a job of so many steps, which draw the same attacks whoever takes them."""

    def job() -> None:
        with seeded(0):
            for _ in range(steps):
                step()

    return job


def compare_compiled(recipe: str, overrides: Row) -> Row:
    overrides = {**overrides, **STANDING_STILL}
    plain, compiled = (trainer_of(recipe, {**overrides, "train.compile": x}) for x in (False, True))
    with ExitStack() as stack:
        steps: dict[str, Any] = {
            "plain": stack.enter_context(plain.stepping()),
            "compiled": stack.enter_context(compiled.stepping()),
        }
        expected, began = first_results(steps["plain"]), time.perf_counter()
        results = first_results(steps["compiled"])
        both = results, expected
        graphs = counters["stats"]["unique_graphs"]
        row = {
            "precision": plain.precision.name,
            "compile_seconds": time.perf_counter() - began,
            "graphs": graphs,
            "loss_difference": largest_difference(
                *([x.metrics["loss_sum"] for x in each] for each in both)
            ),
            "gradient_difference": largest_difference(
                *([x.grad_norm for x in each] for each in both)
            ),
        }
        print(json.dumps({"recipe": recipe, **row}), flush=True)
        sys.stdin.readline()
        if recipe == CLASSIC_RECIPE:
            steps["textbook"] = textbook_step(plain, stack.enter_context(plain.batches()))
        count = 3 * len(plain.settings.attacks)
        jobs = {name: in_rounds(step, count) for name, step in steps.items()}
        times = time_jobs(jobs, plain.device, max_seconds=5)
    return {
        **row,
        "ms": {name: 1000 * fmean(each) / count for name, each in times.items()},
        "late_graphs": counters["stats"]["unique_graphs"] - graphs,
        "graph_breaks": sum(counters["graph_break"].values()),
        "unreplayed_graphs": counters["inductor"]["cudagraph_skips"],
    }


if __name__ == "__main__":
    recipes, overrides = sys.argv[2].split(","), parse_overrides(sys.argv[3:])
    if sys.argv[1] == "precisions":
        for recipe, precision in product(recipes, HALF_PRECISIONS):
            with reported(recipe=recipe, precision=precision) as row:
                row |= check_precision(recipe, precision, overrides)
    else:
        for recipe in recipes:
            with reported(recipe=recipe) as row:
                row |= compare_compiled(recipe, overrides)
