"""Pictures side by side: one column per sample, one row per stage."""

import re
from collections.abc import Sequence
from pathlib import Path

import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor
from torch.nn import functional
from torchvision.utils import make_grid

from stego.images.difference import RESIDUAL_GAIN, psnr, residual
from stego.lab.data.holdout import Example
from stego.lab.scorers.base import Trial
from stego.lab.tensors import to_images, to_tensor

MAX_COLUMNS = 8

_GAP = 4
_MAX_CAPTION = 24
_FONT_SIZE = 16

Cell = tuple[Image.Image, str]
"""A picture and its caption."""


def plain_grid(rows: Sequence[Tensor]) -> Image.Image:
    """Tiles the first few of each row, which is a batch (N, 3, H, W). Sizes may differ."""
    shown = [row[:MAX_COLUMNS].detach().float().cpu() for row in rows]
    height, width = (max(row.shape[axis] for row in shown) for axis in (-2, -1))
    shown = [
        functional.pad(row, (0, width - row.shape[-1], 0, height - row.shape[-2]), value=1)
        for row in shown
    ]
    grid = make_grid(torch.cat(shown), nrow=len(shown[0]), padding=_GAP, pad_value=1)
    return to_images(grid[None])[0]


def labelled_grid(rows: dict[str, Sequence[Cell]]) -> Image.Image:
    """Draws rows beside their titles. Pictures are never rescaled: that would hide flaws."""
    font = ImageFont.load_default(_FONT_SIZE)
    cells = [cell for row in rows.values() for cell in row]
    width = max(max(image.width, round(font.getlength(text))) for image, text in cells)
    height = max(image.height for image, _ in cells)
    line = _FONT_SIZE + 2 * _GAP

    def tile(image: Image.Image, caption: str) -> Tensor:
        canvas = Image.new("RGB", (width, height + line), "white")
        canvas.paste(image, (0, 0))
        ImageDraw.Draw(canvas).text((0, height + 2), caption, "black", font)
        return to_tensor(canvas)

    grid = plain_grid([torch.cat([tile(*cell) for cell in row]) for row in rows.values()])
    margin = round(max(map(font.getlength, rows))) + 4 * _GAP
    sheet = Image.new("RGB", (margin + grid.width, grid.height), "white")
    sheet.paste(grid, (margin, 0))
    for index, title in enumerate(rows):
        middle = _GAP + index * (height + line + _GAP) + height // 2
        ImageDraw.Draw(sheet).text((margin - _GAP, middle), title, "black", font, anchor="rm")
    return sheet


def trial_rows(trials: Sequence[Trial], spec: str) -> dict[str, Sequence[Cell]]:
    rows: dict[str, Sequence[Cell]] = {
        "cover": [_named(t.cover) for t in trials],
        "container": [_container(t) for t in trials],
        f"residual x{RESIDUAL_GAIN}": [(residual(t.container, t.cover.image), "") for t in trials],
        f"after {spec}": [(t.outcomes[spec].attacked, "") for t in trials],
    }
    count = 1 + len(trials[0].secret.further)
    for place in range(count):
        number = f" {place + 1}" if count > 1 else ""
        outcomes = [t.outcomes[spec].each()[place] for t in trials]
        rows[f"secret{number}"] = [_named(t.secret.each()[place]) for t in trials]
        rows[f"revealed{number}"] = [(x.revealed, x.caption()) for x in outcomes]
    return rows


def _named(example: Example) -> Cell:
    caption = Path(example.name).name[:_MAX_CAPTION]
    if example.has_label:
        caption += f" ({example.label[:_MAX_CAPTION]})"
    # Pillow's own font has little beyond ASCII.
    return example.image, re.sub(r"[^ -~]", "?", caption)


def _container(trial: Trial) -> Cell:
    if trial.is_refused:
        return trial.container, "refused"
    return trial.container, f"{psnr(trial.container, trial.cover.image):.1f} dB"
