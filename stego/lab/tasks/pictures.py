"""Training on pictures as secrets."""

import torch
from torch import Tensor
from torch.nn import functional

from stego.images.geometry import Size, centre_square, padded_size, whole_part
from stego.images.pixels import MID_GREY
from stego.lab.data.holdout import Example, together
from stego.lab.data.samplers import SecretSampler
from stego.lab.nets.base import at_fixed_size, padded, scaled
from stego.lab.seeding import seeded
from stego.lab.tasks.base import Plan, Task
from stego.lab.tensors import to_images

# Keeps the skill finite for secrets of one colour: the variance of rounding to 8 bits.
_LEAST_VARIANCE = 1 / (12 * 255**2)


class PictureTask(Task):
    name = "pictures"
    default_sampler = "batch"
    nets_remedy = "set model.kind to lattice, blocks, unet or hinet"
    shape_source = "data.image_size"
    stall = "the revealed secrets have been no better than plain grey"

    def secret_shapes(self, side: int) -> list[tuple[int, ...]]:
        channels = dict.fromkeys([3 * self.secrets_per_cover, 3, 1])
        return [(count, side, side) for count in channels]

    def as_hnet_takes(self, sampled: Tensor) -> Tensor:
        """Where a cover takes several secrets, it gets its own and those of the next covers."""
        count = self.secrets_per_cover
        if sampled.shape[1] == 3 * count:
            return sampled
        return torch.cat([sampled.roll(-place, 0) for place in range(count)], dim=1)

    def as_loss_takes(self, secrets: Tensor) -> Tensor:
        return secrets if self.secrets_per_cover == 1 else torch.cat(secrets.split(3, dim=1))

    def validation_secrets(self, sampler: SecretSampler, count: int, side: int) -> list[Example]:
        with seeded(0):
            secrets, labels = sampler.sample(count)
        examples = []
        for index, (stack, label) in enumerate(zip(secrets, labels, strict=True)):
            images = to_images(stack.unflatten(0, (-1, 3)))
            squares = (centre_square(image, side) for image in images)
            examples.append(together([Example(f"secret {index}", str(label), x) for x in squares]))
        return examples

    def rnet_size(self, attacked: Size) -> Size:
        return padded_size(self._whole_blocks(attacked), self._rnet_contract.size_multiple)

    def rnet_input(self, attacked: Tensor) -> Tensor:
        columns, rows = self._whole_blocks((attacked.shape[-1], attacked.shape[-2]))
        images = at_fixed_size(self._rnet_contract, attacked)
        return padded(self._rnet_contract, images[..., :rows, :columns])

    def aligned(self, revealed: Tensor, plan: Plan) -> Tensor:
        attacked = plan.attack
        columns, rows = self._whole_blocks(attacked.size)
        revealed = scaled(revealed[..., :rows, :columns], attacked.size[::-1])
        if any(attacked.margins):
            left, top, right, bottom = attacked.whole_margins
            sides = (left, right, top, bottom)
            # Add first, then cut: after a crop of a page, a cut may be wider than the picture.
            revealed = functional.pad(revealed, [max(0, s) for s in sides], value=MID_GREY[0] / 255)
            revealed = functional.pad(revealed, [min(0, s) for s in sides])
        return scaled(revealed, plan.secrets.shape[-2:])

    def skill(self, revealed: Tensor, secrets: Tensor) -> Tensor:
        """Compares with the batch's mean level, which is the best that one grey can do."""
        revealed, secrets = revealed[..., ::7, :], secrets[..., ::7, :]  # A sample is enough.
        variance = functional.mse_loss(secrets.mean().expand_as(secrets), secrets)
        return 1 - functional.mse_loss(revealed, secrets) / (variance + _LEAST_VARIANCE)

    def _whole_blocks(self, attacked: Size) -> Size:
        return whole_part(self._as_rnet_takes(attacked), self._rnet_contract.size_multiple)
