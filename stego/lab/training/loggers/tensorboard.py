"""TensorBoard's scalars and grids. It is an extra, so it is imported only when asked for."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image

from stego.lab.memory import GB, peak_memory
from stego.lab.training.loggers.base import Logger, StepReport
from stego.system.extras import require


def check_installed() -> None:
    require("tensorboard", "train.tensorboard", "tensorboard")


class TensorBoard(Logger):
    def __init__(self, folder: Path, steps_done: int, every: int, device: torch.device) -> None:
        from torch.utils.tensorboard import SummaryWriter

        # Purging hides what a killed run logged after its last checkpoint.
        self._writer = SummaryWriter(str(folder), purge_step=steps_done + 1)
        self._every = every
        self._device = device
        self._skipped = 0

    def record(self, report: StepReport) -> None:
        scalars: dict[str, float] = {}
        self._skipped += report.result.skipped
        if report.at.is_due(self._every):
            logged = {**report.metrics, "skipped": self._skipped}
            scalars |= {f"train/{name}": value for name, value in logged.items()}
            peaks = peak_memory(self._device).items()
            scalars |= {f"peak_memory_gb/{place}": peak / GB for place, peak in peaks if peak}
            self._skipped = 0
        if validation := report.validation:
            for name, result in {"": validation.overall, **validation.sets}.items():
                container = result.container.as_dict() if result.container else {}
                metrics = {
                    "loss": result.loss_sum,
                    **{f"container_{key}": value for key, value in container.items()},
                    **{f"secret_{key}": value for key, value in result.secret.as_dict().items()},
                }
                group = f"val_{name}" if name else "val"
                scalars |= {f"{group}/{metric}": value for metric, value in metrics.items()}
        for tag, value in scalars.items():
            self._writer.add_scalar(tag, value, report.at.step)

    def add_grid(self, kind: str, grid: Image.Image, step: int) -> None:
        self._writer.add_image(f"{kind}/grid", np.asarray(grid), step, dataformats="HWC")

    def close(self) -> None:
        self._writer.close()
