"""The grids that a run draws."""

from functools import partial

from PIL import Image

from stego.images.writing import encode
from stego.lab.evaluation.grids import MAX_COLUMNS, plain_grid
from stego.lab.tasks.base import Task
from stego.lab.training.background import Background
from stego.lab.training.loggers.base import Logger, StepReport
from stego.lab.training.loggers.tensorboard import TensorBoard
from stego.lab.training.objective import GridRows
from stego.lab.training.run_folder import RunFolder
from stego.system.files import write_atomically


class Pictures(Logger):
    def __init__(
        self,
        folder: RunFolder,
        task: Task,
        every: int,
        background: Background,
        board: TensorBoard | None,
    ) -> None:
        self._folder = folder.pictures
        self._task = task
        self._every = every
        self._background = background
        self._board = board

    def record(self, report: StepReport) -> None:
        at, grids = report.at, {}
        if at.is_due(self._every):
            name = f"ResultPics_epoch{at.epoch:03}_batch{at.batch:04}.png"
            grids["train"] = name, self._grid(report.result.rows)
        if report.validation is not None:
            grids["val"] = f"Validation_step{at.step:08}.png", report.validation.grid
        for kind, (name, grid) in grids.items():
            if self._board is not None:
                self._board.add_grid(kind, grid, at.step)
            self._background.submit(partial(self._save, name, grid))

    def _save(self, name: str, grid: Image.Image) -> None:
        # Photos gain little from harder compression, and training would share the core.
        write_atomically(self._folder / name, encode(grid, "PNG", compress_level=1))

    def _grid(self, rows: GridRows) -> Image.Image:
        shown = GridRows(*(row[:MAX_COLUMNS] for row in rows))
        drawn = self._task.as_images(shown.secrets, shown.revealed, shown.covers.shape[-1])
        return plain_grid([shown.covers, shown.containers, shown.attacked, *drawn])
