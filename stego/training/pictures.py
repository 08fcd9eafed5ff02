"""The grids that a run draws."""

from functools import partial

import torch
from PIL import Image
from torch import Tensor

from stego.evaluation.grids import MAX_COLUMNS, bit_mosaic, plain_grid
from stego.files import write_atomically
from stego.images.writing import encode
from stego.tensors import to_tensor
from stego.training.background import Background
from stego.training.board import Board
from stego.training.objective import Stages
from stego.training.run_folder import RunFolder
from stego.training.step_report import Report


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
            grids["train"] = name, plain_grid(_rows(report.result.stages))
        if report.validation is not None:
            grids["val"] = f"Validation_step{at.step:08}.png", report.validation.grid
        for kind, (name, grid) in grids.items():
            if self._board is not None:
                self._board.add_grid(kind, grid, at.step)
            self._background.submit(partial(self._save, name, grid))

    def _save(self, name: str, grid: Image.Image) -> None:
        # Photos gain little from harder compression, and training would share the core.
        write_atomically(self._folder / name, encode(grid, "PNG", compress_level=1))


def _rows(stages: Stages) -> Stages:
    """With bits drawn as mosaics."""
    if stages.secrets.ndim > 2:
        return stages
    written, read = stages.secrets[:MAX_COLUMNS].cpu() > 0.5, stages.revealed.cpu() > 0

    def mosaics(rows: Tensor) -> Tensor:
        side, pairs = stages.covers.shape[-1], zip(rows.numpy(), written.numpy(), strict=False)
        return torch.cat([to_tensor(bit_mosaic(*pair, side)) for pair in pairs])

    return stages._replace(secrets=mosaics(written), revealed=mosaics(read))
