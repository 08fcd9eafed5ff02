"""Opening and closing all that a run writes and shows. Only the first process does."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from stego.errors import StegoError
from stego.terminal import counted
from stego.training.background import Background
from stego.training.board import Board
from stego.training.console import Console
from stego.training.failures import explaining_failures
from stego.training.logs import Logs
from stego.training.pictures import Pictures
from stego.training.plan import Plan
from stego.training.saving import Saver
from stego.training.step_report import Recorder


@contextmanager
def recording(plan: Plan) -> Iterator[list[Recorder]]:
    """The recorders. An error that ends the run leaves here saying what it cost."""
    if not plan.ranks.is_first:
        yield []
        return
    folder, progress, settings = plan.folder, plan.progress, plan.settings.train
    folder.begin(plan.settings, [example.name for example in plan.data.val_covers])
    saver = None
    try:
        with explaining_failures(), ExitStack() as stack:
            logs = stack.enter_context(Logs(folder, progress, plan.device))
            background = stack.enter_context(Background())
            recorders: list[Recorder] = [logs]
            board = None
            if settings.tensorboard:
                board = Board(folder.board, progress.step, settings.log_every, plan.device)
                recorders.append(stack.enter_context(closing(board)))
            pictures = Pictures(folder, settings.picture_every, background, board)
            saver = stack.enter_context(closing(Saver(plan, logs, background)))
            console = stack.enter_context(Console(plan.budget.done(progress), settings.log_every))
            # The console is last: Ctrl-C may have ended the program that it is piped to.
            yield [*recorders, pictures, saver, console]
    except (StegoError, OSError) as error:
        saved = progress.step if saver is None else saver.saved_step
        kind = type(error) if isinstance(error, StegoError) else StegoError
        raise kind(
            f"{error}. The run is saved up to step {saved:,}, so this costs "
            f"{counted(progress.step - saved, 'step')}; to go on: {folder.resume_command}"
        ) from error
