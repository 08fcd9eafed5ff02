"""Files as secrets. The nets train on random bits, and are scored on the pictures that fit."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image
from torch import Tensor

from stego.attacks.base import Attack
from stego.formats.coder import DEFAULT_STRENGTH
from stego.formats.file.format import Form
from stego.formats.file.plan import COARSE, measured_budget, widest_grid
from stego.images.difference import error_at
from stego.images.geometry import BLOCK
from stego.lab.attacks.differentiable import on_batch
from stego.lab.data.holdout import Example
from stego.lab.data.samplers import SecretSampler
from stego.lab.tasks.base import Exchange, Rnet, Task
from stego.lab.tasks.bits import bit_accuracy, bit_mosaics, repeated_to
from stego.lab.tasks.pictures import PictureTask
from stego.lab.tensors import to_images
from stego.secrets import File

_PLAIN_CARRIERS = 16
# The containers' PSNRs, and how much stronger than it need be a small secret's signal is.
_STRETCHED_PSNRS, _JPEG_PSNRS = (39, 45), (33, 44)
_SURPLUS, _SURPLUS_SHARE = (0.9, 1.7), 0.25
_PROBE_DEVIATION = 4 / 255


class FileTask(PictureTask):
    name, default_sampler = "files", "bits"
    nets_remedy = "set model.kind to file-2"

    def secret_shapes(self, side: int) -> list[tuple[int, ...]]:
        return [(_PLAIN_CARRIERS * (side // BLOCK) ** 2,)]

    def validation_secrets(self, sampler: SecretSampler, count: int, side: int) -> list[Example]:
        return Task.validation_secrets(self, sampler, count, side)

    def exchange(
        self, hnet: Rnet, rnet: Rnet, covers: Tensor, secrets: Tensor, draw: Callable[[], Attack]
    ) -> Exchange:
        """Picks a form for the attack, as `hide --survive` does. Rnet is told the header."""
        attack, seed = draw(), int(torch.randint(2**62, ()))
        cover = covers[:1].detach()
        probe = cover + _PROBE_DEVIATION * torch.randn_like(cover[:, :1])
        [sent], [got] = to_images(probe), to_images(on_batch(attack, probe, cover, seed).image)
        form = _form_for(sent, got, np.random.default_rng([seed, 1]))
        count = form.raw_bits((covers.shape[-1], covers.shape[-2]))
        bits = repeated_to(count, secrets)
        containers = hnet(covers, bits, form).float()
        received = on_batch(attack, containers, covers, seed)
        return Exchange(containers, received, bits, rnet(received.image, form).float())

    def batch_metrics(self, revealed: Tensor, secrets: Tensor) -> dict[str, Tensor]:
        return {"bit_accuracy": bit_accuracy(revealed, secrets)}

    def as_images(self, secrets: Tensor, revealed: Tensor, side: int) -> tuple[Tensor, Tensor]:
        shown = (side // BLOCK) ** 2
        return bit_mosaics(secrets[:, :shown], revealed[:, :shown], side)

    def timed_jobs(
        self, cover: Image.Image, photo: Image.Image
    ) -> tuple[Callable[[], Image.Image], Callable[[Image.Image], object]]:
        hide = partial(self.hidden, cover, File(bytes(range(64))), DEFAULT_STRENGTH)
        return lambda: hide() or cover, self._read


def _form_for(sent: Image.Image, got: Image.Image, random: Generator) -> Form:
    # A crop is too small for a header, and has none, so it may have fewer cells.
    grid = widest_grid(sent.size, got.size, COARSE, min_cells=4)
    decibels = random.uniform(*(_STRETCHED_PSNRS if grid.cells else _JPEG_PSNRS))
    form = measured_budget(grid, sent, got).widest(error_at(decibels))
    has_surplus = random.random() < _SURPLUS_SHARE
    return form.with_step(form.step * random.uniform(*_SURPLUS)) if has_surplus else form
