"""Files as secrets. The nets train on random bits, and are scored on the pictures that fit."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, cast

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from stego.api.journeys import journey_for
from stego.apps import CHAT
from stego.attacks.base import Attack, Attacked
from stego.data.holdout import Example
from stego.data.samplers import SecretSampler
from stego.images.geometry import BLOCK, Size, check_cover_side
from stego.models.coders import DEFAULT_STRENGTH, Strength
from stego.tasks.base import Exchange, Rnet, Task
from stego.tasks.bits import bit_accuracy, bit_mosaics
from stego.tasks.pictures import PictureTask
from stego.tensors import as_saved, to_images

_PLAIN_CARRIERS = 16
# The containers' PSNRs, and how much stronger than it need be a small secret's signal is.
_STRETCHED_PSNRS, _JPEG_PSNRS = (39, 45), (33, 44)
_SURPLUS, _SURPLUS_SHARE = (0.9, 1.7), 0.25
_PROBE_DEVIATION = 4 / 255


class _Planner(Protocol):
    def form_for(self, size: Size, attacked_size: Size) -> Any: ...

    def training_form(self, grid: Any, sent: Image.Image, got: Image.Image, psnr: float) -> Any: ...


class FileTask(PictureTask):
    default_sampler = "bits"
    nets_remedy = "set model.kind to file"
    hides_for_attack = True

    def secret_shapes(self, side: int) -> list[tuple[int, ...]]:
        return [(_PLAIN_CARRIERS * (side // BLOCK) ** 2,)]

    def validation_secrets(self, sampler: SecretSampler, count: int, side: int) -> list[Example]:
        return Task.validation_secrets(self, sampler, count, side)

    def exchange(
        self, hnet: Rnet, rnet: Rnet, covers: Tensor, secrets: Tensor, draw: Callable[[], Attack]
    ) -> Exchange:
        """Picks a form for the attack, as `hide --survive` does. Rnet is told the header."""
        attack, seed = draw(), int(torch.randint(2**62, ()))

        def attacked(images: Tensor) -> Attacked[Tensor]:
            batch = Attacked(as_saved(images), covers[: len(images)])
            return attack.differentiable(batch, np.random.default_rng(seed))

        form = self._form(covers[:1].detach(), attacked, np.random.default_rng([seed, 1]))
        count = form.raw_bits((covers.shape[-1], covers.shape[-2]))
        bits = secrets.repeat(1, -(-count // secrets.shape[1]))[:, :count].contiguous()
        containers = hnet(covers, bits, form).float()
        received = attacked(containers)
        return Exchange(containers, received, bits, rnet(received.image, form).float())

    def _form(
        self, cover: Tensor, attacked: Callable[[Tensor], Attacked[Tensor]], random: Any
    ) -> Any:
        planner = cast(_Planner, self.coder)
        probe = cover + _PROBE_DEVIATION * torch.randn_like(cover[:, :1])
        [sent], [got] = to_images(probe), to_images(attacked(probe).image)
        grid = planner.form_for(sent.size, got.size)
        decibels = random.uniform(*(_STRETCHED_PSNRS if grid.cells else _JPEG_PSNRS))
        form = planner.training_form(grid, sent, got, decibels)
        has_surplus = random.random() < _SURPLUS_SHARE
        return form.with_step(form.step * random.uniform(*_SURPLUS)) if has_surplus else form

    def container(self, cover: Image.Image, photo: Image.Image, strength: Strength) -> Image.Image:
        """A cover that has no room is scored all the same, with nothing in it."""
        check_cover_side(cover.size, self.coder.runtime.hnet_contract.min_side)
        journey = journey_for(self.survive or CHAT, cover)
        container = self.coder.hide_for(cover, photo, strength, None, journey)
        return container if isinstance(container, Image.Image) else cover

    def loss_kind(self, bit_loss: str) -> str:
        return bit_loss

    def batch_metrics(self, revealed: Tensor, secrets: Tensor) -> dict[str, Tensor]:
        return {"bit_accuracy": bit_accuracy(revealed, secrets)}

    def as_images(self, secrets: Tensor, revealed: Tensor, side: int) -> tuple[Tensor, Tensor]:
        shown = (side // BLOCK) ** 2
        return bit_mosaics(secrets[:, :shown], revealed[:, :shown], side)

    def timed_jobs(
        self, cover: Image.Image, photo: Image.Image
    ) -> tuple[Callable[[], Image.Image], Callable[[Image.Image], object]]:
        hide = partial(self.coder.hide, cover, bytes(range(64)), DEFAULT_STRENGTH, None)
        return hide, partial(self.coder.reveal, key=None)
