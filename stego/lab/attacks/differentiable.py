"""Draws the plan of an attack's differentiable form, which gives 8-bit values as the real one."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from numpy.random import Generator
from PIL import Image
from torch import Tensor

from stego.attacks.base import Attack, Attacked, NoAttack
from stego.attacks.camera import LENS, SENSOR, CameraAttack
from stego.attacks.chain import ChainAttack
from stego.attacks.codecs import JpegAttack, VideoCodecAttack, WebpAttack
from stego.attacks.regeneration import VaeAttack
from stego.images.geometry import Size
from stego.images.writing import through_webp
from stego.lab.attacks.geometric import photographed, plan_geometric
from stego.lab.attacks.host import on_host
from stego.lab.attacks.jpeg.layer import JPEG, tables_on, tensor_jpeg
from stego.lab.attacks.jpeg.straight import straight_through
from stego.lab.attacks.photometric import multiply, plan_photometric
from stego.lab.attacks.plans import AttackPlan, PlannedBatch
from stego.lab.pretrained import through_vae
from stego.lab.tensors import as_saved, with_gradient_of


class TensorAttack(Attack):
    """An attack that brings its own differentiable form, as a plug-in's does."""

    @abstractmethod
    def on_tensors(self, images: Tensor) -> Tensor: ...


class StepShapes(NamedTuple):
    """What gives one step of an attack tensors of the same shapes, whatever it draws."""

    canvas: Size | None = None
    """What its pictures are left on. With None, they fill their tensors."""
    blur_reach: int = 0


def steps_of(attack: Attack) -> Sequence[Attack]:
    return attack.steps if isinstance(attack, ChainAttack) else [attack]


def draw_plan(
    attack: Attack, images: Tensor, random: Generator, shapes: Sequence[StepShapes] = ()
) -> AttackPlan:
    """Plans an attack on a batch of the shape and device of `images`, whose values are not read.

    `shapes`, if given, has an entry for each of the attack's steps.
    """
    count, _, height, width = images.shape
    plan = Attacked(PlannedBatch(count, (width, height), images.device))
    for number, step in enumerate(steps_of(attack)):
        plan = _with_step(step, plan, random, shapes[number] if shapes else StepShapes())
    return plan


def _with_step(
    attack: Attack, plan: AttackPlan, random: Generator, shapes: StepShapes
) -> AttackPlan:
    batch = plan.image
    match attack:
        case NoAttack():
            return plan
        case JpegAttack() | WebpAttack():
            qualities = random.integers(*attack.quality, batch.count, endpoint=True).tolist()
            return plan.with_image(_compressed(attack, batch, qualities))
        case VideoCodecAttack():
            crfs = random.integers(*attack.crf, batch.count, endpoint=True).tolist()
            return plan.with_image(_through_host_codec(attack.through, batch, crfs))
        case CameraAttack():
            frame, view, light = attack.draw(plan.size, random)
            plan = photographed(plan, frame, view, shapes.canvas)
            batch = plan_photometric(LENS, plan.image, random)
            batch = batch.then(multiply, batch.on_canvas(batch.tensor(light.transpose(2, 0, 1))))
            return plan.with_image(plan_photometric(SENSOR, batch, random))
        case VaeAttack():
            return plan.with_image(batch.then_outside_graphs(_through_vae))
        case TensorAttack():
            # Its settings are Python's numbers, so in a ramp it would be compiled at every step.
            return plan.with_image(
                batch.then_outside_graphs(lambda images: as_saved(attack.on_tensors(images)))
            )
    moved = plan_geometric(attack, plan, random, shapes.canvas)
    return moved or plan.with_image(plan_photometric(attack, batch, random, shapes.blur_reach))


def _compressed(
    attack: JpegAttack | WebpAttack, batch: PlannedBatch, qualities: list[int]
) -> PlannedBatch:
    if isinstance(attack, WebpAttack):
        return _through_host_codec(through_webp, batch, qualities)
    layer = JPEG(attack.subsampling, backend=attack.backend, gradient=attack.gradient)
    if layer.backend == "kornia" or layer.runs_libjpeg(batch.device):
        return batch.then_outside_graphs(partial(layer, quality=qualities))
    tables = tables_on(batch.device, qualities)
    options = layer.subsampling, layer.gradient, layer.is_imitation
    return batch.then(tensor_jpeg, tables, *options, batch.size_on_canvas())


def _through_host_codec(
    through: Callable[[Image.Image, int], Image.Image], batch: PlannedBatch, qualities: list[int]
) -> PlannedBatch:
    """WebP and the video codecs have JPEG's luma and halved chroma, and so get its gradient."""
    codec = partial(on_host, through, qualities=qualities)
    return batch.then_outside_graphs(partial(straight_through, codec, subsampling="4:2:0"))


def _through_vae(images: Tensor) -> Tensor:
    redrawn = on_host(lambda image, _: through_vae(image), images, [0] * len(images))
    return with_gradient_of(redrawn, images)
