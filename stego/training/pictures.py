"""The grids that a run draws."""

from functools import partial

from PIL import Image

from stego.evaluation.grids import plain_grid
from stego.files import write_atomically
from stego.images.writing import encode
from stego.training.background import Background
from stego.training.board import Board
from stego.training.report import Report
from stego.training.run_folder import RunFolder


class Pictures:
    def __init__(
        self, folder: RunFolder, every: int, background: Background, board: Board | None
    ) -> None:
        self._folder = folder.pictures
        self._every = every
        self._background = background
        self._board = board

    def record(self, report: Report) -> None:
        at, grids = report.at, {}
        if at.is_due(self._every):
            name = f"ResultPics_epoch{at.epoch:03}_batch{at.batch:04}.png"
            grids["train"] = name, plain_grid(report.result.stages)
        if report.validation is not None:
            grids["val"] = f"Validation_step{at.step:08}.png", report.validation.grid
        for kind, (name, grid) in grids.items():
            if self._board is not None:
                self._board.add_grid(kind, grid, at.step)
            self._background.submit(partial(self._save, name, grid))

    def _save(self, name: str, grid: Image.Image) -> None:
        # Photos gain little from harder compression, and training would share the core.
        write_atomically(self._folder / name, encode(grid, "PNG", compress_level=1))
