"""Each attack's differentiable form. It takes and gives 8-bit values, as the real one does."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from stego.attacks.base import Attack, Attacked, NoAttack
from stego.attacks.camera import LENS, SENSOR, CameraAttack
from stego.attacks.chain import ChainAttack
from stego.attacks.codecs import JpegAttack, WebpAttack
from stego.attacks.regeneration import VaeAttack
from stego.images.writing import through_webp
from stego.lab.attacks.geometric import AttackedBatch, moved, photographed
from stego.lab.attacks.host import on_host
from stego.lab.attacks.jpeg.layer import JPEG
from stego.lab.attacks.jpeg.straight import straight_through
from stego.lab.attacks.photometric import changed
from stego.lab.pretrained import through_vae
from stego.lab.tensors import as_saved, constant_like, with_gradient_of


class TensorAttack(Attack):
    """An attack that brings its own differentiable form, as a plug-in's does."""

    @abstractmethod
    def on_tensors(self, images: Tensor) -> Tensor: ...


def draw_attack(attacks: Sequence[Attack]) -> Attack:
    weights = torch.tensor([attack.weight for attack in attacks], dtype=torch.float64)
    return attacks[int(torch.multinomial(weights, 1))]


def on_batch(attack: Attack, images: Tensor, covers: Tensor, seed: int = -1) -> AttackedBatch:
    """Attacks (N, 3, H, W). Without a seed, it draws one from torch's global generator."""
    random = np.random.default_rng(int(torch.randint(2**62, ())) if seed < 0 else seed)
    batch = Attacked(as_saved(images), covers if attack.needs_cover else None)
    return differentiable(attack, batch, random)


def differentiable(attack: Attack, batch: AttackedBatch, random: Generator) -> AttackedBatch:
    images = batch.image
    match attack:
        case NoAttack():
            return batch
        case ChainAttack():
            for step in attack.steps:
                batch = differentiable(step, batch, random)
            return batch
        case JpegAttack() | WebpAttack():
            qualities = random.integers(*attack.quality, len(images), endpoint=True).tolist()
            return batch.with_image(_compressed(attack, images, qualities))
        case CameraAttack():
            frame, view, light = attack.draw(batch.size, random)
            batch = differentiable(LENS, photographed(batch, frame, view), random)
            lit = as_saved(batch.image * constant_like(light.transpose(2, 0, 1), images))
            return differentiable(SENSOR, batch.with_image(lit), random)
        case VaeAttack():
            redrawn = on_host(lambda image, _: through_vae(image), images, [0] * len(images))
            return batch.with_image(with_gradient_of(redrawn, images))
        case TensorAttack():
            return batch.with_image(as_saved(attack.on_tensors(images)))
    return moved(attack, batch, random) or batch.with_image(
        as_saved(changed(attack, batch, random))
    )


def _compressed(attack: JpegAttack | WebpAttack, images: Tensor, qualities: list[int]) -> Tensor:
    if isinstance(attack, JpegAttack):
        layer = JPEG(attack.subsampling, backend=attack.backend, gradient=attack.gradient)
        return layer.forward(images, qualities)
    # WebP has JPEG's luma, and halves and doubles chroma with the same weights.
    return straight_through(partial(on_host, through_webp, qualities=qualities), images, "4:2:0")
