"""When weights and checkpoints are saved."""

import math
from concurrent.futures import Future
from functools import partial

from stego.errors import InputError, StegoError
from stego.training.background import Background
from stego.training.checkpoints import take_checkpoint, write_checkpoint
from stego.training.divergence import broken_weight
from stego.training.logs import Logs
from stego.training.plan import Plan
from stego.training.step_report import Report
from stego.weights import Description, Weights, net_tensors, read_weights, snapshot, write_weights


class Saver:
    """Holds a checkpoint back until a later step has been finite.

    An update can leave weights that are finite but give only NaN. Saved at once, they would push
    the checkpoints that can still be trained out of the folder.
    """

    def __init__(self, plan: Plan, logs: Logs, background: Background) -> None:
        self._plan = plan
        self._logs = logs
        self._background = background
        self._unproven: Weights | None = None
        self._writing: Future[None] | None = None
        self._is_skipping = False
        self._stored_loss = _loss_of_stored_best(plan)
        self.saved_step = plan.progress.step
        if not plan.has_checkpoint:
            self._write(self._take())  # So that the first real one has one before it.

    def record(self, report: Report) -> None:
        plan = self._plan
        self._background.check()
        self._is_skipping = report.result.skipped
        if self._unproven is not None and not self._is_skipping:
            self._write(self._unproven)
        if report.is_best and report.validation:
            self._save_best(report.validation.overall.loss_sum)
        if report.is_interrupted or report.at.is_due(plan.settings.train.checkpoint_every):
            self._unproven = self._take()
            if report.is_interrupted or report.at.done == 1:
                self._write(self._unproven)

    def close(self) -> None:
        """A failure such as a lack of memory says nothing against the waiting checkpoint."""
        if self._unproven is not None and not self._is_skipping:
            self._write(self._unproven)

    def _save_best(self, loss: float) -> None:
        plan = self._plan
        if loss > self._stored_loss:
            return
        self._check_weights()
        val_loss = {plan.progress.criterion: loss}
        description = Description(
            model=plan.settings.model, step=plan.progress.step, val_loss=val_loss
        )
        tensors = snapshot(plan.step.average.nets.state_dict())
        self._background.submit(partial(write_weights, plan.folder.best, description, tensors))

    def _take(self) -> Weights:
        plan = self._plan
        self._check_weights()
        self._unproven = None
        if self._writing is not None:
            self._writing.result()  # One copy in memory at a time.
        plan.progress.log_sizes = self._logs.sizes()
        return take_checkpoint(plan.folder, plan.settings.model, plan.step, plan.progress)

    def _write(self, checkpoint: Weights) -> None:
        def write() -> None:
            # The checkpoint goes last: whatever it counts on is then on the disk.
            self._logs.sync()
            description = checkpoint.description.model_copy(update={"training": None})
            if description.step:
                write_weights(self._plan.folder.last, description, net_tensors(checkpoint.tensors))
            write_checkpoint(checkpoint, self._plan.settings.train.keep_checkpoints)
            self.saved_step = description.step

        self._unproven, self._writing = None, self._background.submit(write)

    def _check_weights(self) -> None:
        if name := broken_weight(self._plan.step):
            raise StegoError(f"training stopped: the weight {name} is not finite; lower train.lr")


def _loss_of_stored_best(plan: Plan) -> float:
    """The best weights may be from after the checkpoint, and better than any to come."""
    try:
        losses = read_weights(plan.folder.best).description.val_loss or {}
    except InputError:
        return math.inf
    return losses.get(plan.progress.criterion, math.inf)
