"""When weights and checkpoints are saved."""

from concurrent.futures import Future
from functools import partial

from stego.errors import StegoError
from stego.training.background import Background
from stego.training.checkpoints import take_checkpoint, write_checkpoint
from stego.training.divergence import broken_weight
from stego.training.logs import Logs
from stego.training.plan import Plan
from stego.training.report import Report
from stego.weights import Description, Weights, net_tensors, snapshot, write_weights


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
        self.saved_step = plan.progress.step
        if not plan.has_checkpoint:
            self._write(self._take())  # So that the first real one has one before it.

    def record(self, report: Report) -> None:
        plan = self._plan
        self._background.check()
        if self._unproven is not None and not report.result.skipped:
            self._write(self._unproven)
        if report.is_best:
            self._check_weights()
            description = Description(model=plan.settings.model, step=report.at.step)
            tensors = snapshot(plan.step.average.nets.state_dict())
            self._background.submit(partial(write_weights, plan.folder.best, description, tensors))
        if report.is_interrupted or report.at.is_due(plan.settings.train.checkpoint_every):
            self._unproven = self._take()
            if report.is_interrupted or report.at.done == 1:
                self._write(self._unproven)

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
