"""Training the file nets on random bits, at the rate that each attack leaves room for."""

import torch
from numpy.random import Generator
from PIL import Image
from torch import Tensor

from stego.formats.file.format import GridForm
from stego.formats.file.plan import COARSE_GRID_SHARE, measure_capacity, widest_grid
from stego.images.difference import error_at
from stego.images.geometry import BLOCK, Size
from stego.lab.attacks.plans import apply_plan
from stego.lab.tasks.base import Plan
from stego.lab.tasks.bits import BitTask, repeated_to
from stego.lab.tensors import as_saved, to_images

_PLAIN_CARRIERS = 16
# The containers' PSNRs on a stretched grid, and on JPEG's own.
_STRETCHED_PSNRS = (39, 45)
_JPEG_PSNRS = (33, 44)
# How much stronger than it need be a small secret's signal is, and in what share of the batches.
_SURPLUS = (0.9, 1.7)
_SURPLUS_SHARE = 0.25
_PROBE_DEVIATION = 4 / 255


class FileTask(BitTask):
    name = "files"
    nets_remedy = "set model.kind to file-2"
    shape_source = "data.image_size"
    has_steady_shapes = False

    def secret_shapes(self, side: int) -> list[tuple[int, ...]]:
        return [(_PLAIN_CARRIERS * (side // BLOCK) ** 2,)]

    def _completed(self, plan: Plan, covers: Tensor, random: Generator) -> Plan:
        """Picks a form for the attack, as `hide --survive` does. Rnet is told the header."""
        probes = as_saved(covers + _PROBE_DEVIATION * torch.randn_like(covers[:, :1]))
        attacked = apply_plan(plan.attack, probes, covers)
        [sent], [got] = to_images(probes[:1]), to_images(attacked[:1])
        form = _form_for(sent, got, random)
        bits = repeated_to(form.raw_bits((covers.shape[-1], covers.shape[-2])), plan.secrets)
        return Plan(bits, plan.attack, {"form": form}, {"form": form})

    def rnet_size(self, attacked: Size) -> Size:
        return attacked

    def rnet_input(self, attacked: Tensor) -> Tensor:
        return attacked

    def as_images(self, secrets: Tensor, revealed: Tensor, side: int) -> list[Tensor]:
        shown = (side // BLOCK) ** 2
        return super().as_images(secrets[:, :shown], revealed[:, :shown], side)


def _form_for(sent: Image.Image, got: Image.Image, random: Generator) -> GridForm:
    # A crop is too small for a header, and has none, so it may have fewer cells.
    grid = widest_grid(sent.size, got.size, COARSE_GRID_SHARE, min_cells=4)
    decibels = random.uniform(*(_STRETCHED_PSNRS if grid.cells else _JPEG_PSNRS))
    form = measure_capacity(grid, sent, got).widest(error_at(decibels))
    has_surplus = random.random() < _SURPLUS_SHARE
    return form.with_step(form.step * random.uniform(*_SURPLUS)) if has_surplus else form
