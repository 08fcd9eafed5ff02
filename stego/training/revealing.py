"""Revealing in training: what `Model.reveal` and scoring do to a picture, differentiably."""

from torch import Tensor, nn
from torch.nn import functional

from stego.attacks.base import Batch
from stego.images.geometry import whole_part
from stego.images.pixels import MID_GREY
from stego.models.nets import pad_for, size_multiple


def reveal_batch(rnet: nn.Module, attacked: Batch, secrets: Tensor) -> Tensor:
    """Rnet's reading of containers that may have been cropped or scaled, laid over the secrets."""
    height, width = attacked.image.shape[-2:]
    if secrets.ndim == 2:
        logits: Tensor = rnet(pad_for(rnet, attacked.image, (width, height)))
        return logits.float()
    columns, rows = whole_part((width, height), size_multiple(rnet))
    readable = pad_for(rnet, attacked.image[..., :rows, :columns], (columns, rows))
    revealed = _scaled(rnet(readable).float()[..., :rows, :columns], (height, width))
    if any(attacked.margins):
        left, top, right, bottom = map(round, attacked.margins)
        revealed = functional.pad(revealed, (left, right, top, bottom), value=MID_GREY[0] / 255)
    return _scaled(revealed, secrets.shape[-2:])


def _scaled(images: Tensor, size: tuple[int, ...]) -> Tensor:
    if images.shape[-2:] == size:
        return images
    scaled: Tensor = functional.interpolate(images, size, mode="bicubic", antialias=True)
    return scaled
