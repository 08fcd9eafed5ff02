"""The training loop. It never asks which nets, secrets, attacks or precision it has."""

import time
from pathlib import Path

import numpy as np
import torch

from stego.errors import StegoError
from stego.terminal import counted, say
from stego.training.checkpoints import save_checkpoint
from stego.training.console import Console
from stego.training.logs import Logs, Timing
from stego.training.plan import Plan
from stego.training.progress import Position
from stego.training.validation import validate
from stego.weights import Description, write_weights

# A scaler that starts too high needs about 16 halvings to find its level.
MAX_SKIPS_IN_A_ROW = 50


def run(plan: Plan) -> None:
    for line in plan.summary():
        say(line)
    done = plan.budget.done(plan.progress)
    if done == 1:
        say("The run has reached its limit; raise it with --set to train further")
        return
    plan.folder.begin(plan.settings, [example.name for example in plan.data.val_covers])
    with Logs(plan.folder, plan.progress) as logs, Console(done) as console:
        _train(plan, logs, console)
    skipped = plan.data.skipped
    unreadable = f", skipping {counted(len(skipped), 'unreadable photo')}" if skipped else ""
    steps = counted(plan.progress.step, "step")
    say(f"Trained {steps} in {plan.progress.seconds:.0f} s{unreadable}: {plan.folder.best}")


def _train(plan: Plan, logs: Logs, console: Console) -> None:
    settings, progress, budget = plan.settings.train, plan.progress, plan.budget
    next_batch = plan.batches()
    run_began = time.perf_counter() - progress.seconds
    done, skips = budget.done(progress), 0
    while done < 1:
        step_began = time.perf_counter()
        _seed_step(plan.settings.seed, progress.step, plan.device)
        covers, secrets = next_batch()
        data_ready = time.perf_counter()
        result = plan.step(covers, secrets, settings.schedule.factors(progress, done))
        now = time.perf_counter()

        progress.step, progress.seconds = progress.step + 1, now - run_began
        done, at = budget.done(progress), budget.position(progress)
        timing = Timing(data_ready - step_began, now - step_began)
        logs.step(at, result, timing)
        console.advance(progress.step, done)
        skips = skips + 1 if result.skipped else 0
        if skips == MAX_SKIPS_IN_A_ROW:
            raise _diverged(plan)

        if progress.step % settings.log_every == 0 or done == 1:
            console.losses(at, result, timing)
        if progress.step % settings.picture_every == 0 or done == 1:
            plan.folder.save_grid(at, result.stages)
        if progress.step % at.batches == 0 or done == 1:
            _validate(plan, at, logs, console)
        if progress.step % settings.checkpoint_every == 0 or done == 1:
            progress.log_sizes = logs.sizes()
            _save_weights(plan, plan.folder.last)
            save_checkpoint(plan.folder.checkpoints, plan.settings.model, plan.step, progress)


def _seed_step(seed: int, step: int, device: torch.device) -> None:
    # Each step's chance comes from its number alone, so a checkpoint needs no generator state.
    value = int(np.random.SeedSequence(seed, spawn_key=[step]).generate_state(1)[0])
    if device.type == "cpu":
        torch.default_generator.manual_seed(value)  # Far cheaper than seeding every device.
    else:
        torch.manual_seed(value)


def _validate(plan: Plan, at: Position, logs: Logs, console: Console) -> None:
    progress, settings = plan.progress, plan.settings.train
    validation = validate(plan.nets, plan.data.val_pairs(), settings)
    settings.schedule.observe(progress, validation.loss_sum, validation.secret.mse)
    is_best = progress.best_loss is None or validation.loss_sum < progress.best_loss
    if is_best:
        progress.best_loss = validation.loss_sum
        _save_weights(plan, plan.folder.best)
    logs.validation(at, validation, is_best)
    console.validation(at, validation, is_best)


def _save_weights(plan: Plan, path: Path) -> None:
    description = Description(model=plan.settings.model, step=plan.progress.step)
    write_weights(path, description, plan.nets.state_dict())


def _diverged(plan: Plan) -> StegoError:
    return StegoError(
        f"training stopped at step {plan.progress.step}: the loss or its gradient was not finite "
        f"for {MAX_SKIPS_IN_A_ROW} steps in a row; lower train.lr, or set precision to fp32"
    )
