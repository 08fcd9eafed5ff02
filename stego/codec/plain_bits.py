"""Bits with any nets that hide them, which run at the photo's own size."""

import torch
from PIL import Image
from torch import Tensor

from stego.bundled import MESSAGE_MODEL
from stego.codec.bits import BitCoder
from stego.codec.running import inferring
from stego.errors import InputError
from stego.models.nets import Nets, pad_for
from stego.payload.code import Bits, Logits
from stego.tensors import to_images, to_tensor

# Such nets see the whole photo at once: HiDDeN's need 1 GB for each megapixel.
MAX_PIXELS = 2**22


class PlainBitCoder(BitCoder):
    def __init__(self, nets: Nets) -> None:
        self.bits = nets.bits
        self._nets = nets

    def write_bits(self, cover: Image.Image, bits: Bits, strength: str) -> Image.Image:
        hnet = self._nets.hnet
        with inferring(hnet) as device:
            covers = pad_for(hnet, _whole(cover).to(device), cover.size)
            containers = hnet(covers, torch.from_numpy(bits)[None].to(covers))
        return to_images(containers[..., : cover.height, : cover.width])[0]

    def read_bits(self, container: Image.Image) -> Logits:
        rnet = self._nets.rnet
        with inferring(rnet) as device:
            images = pad_for(rnet, _whole(container).to(device), container.size)
            logits: Logits = rnet(images)[0].float().cpu().numpy()
        return logits


def _whole(photo: Image.Image) -> Tensor:
    if photo.width * photo.height > MAX_PIXELS:
        raise InputError(
            f"a photo of {photo.width}x{photo.height} is too large for this model, which takes "
            f"{MAX_PIXELS:,} pixels; shrink it, or use the model `{MESSAGE_MODEL}`"
        )
    return to_tensor(photo)
