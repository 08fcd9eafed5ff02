"""Plans for the attacks that move pixels. A batch gets one size."""

from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image
from torch import Tensor
from torch.nn import functional

from stego.attacks import apps, geometric, overlays, scaling
from stego.attacks.base import Attack
from stego.attacks.limits import check_pixel_limit
from stego.images.arrays import Array, pixels_of
from stego.images.geometry import Box, Size
from stego.images.homographies import Homography, rotation
from stego.lab.attacks.plans import AttackPlan, PlannedBatch, box_mask
from stego.lab.tensors import as_saved, from_bytes, gathered, with_mps_fallback


def plan_geometric(
    attack: Attack, plan: AttackPlan, random: Generator, canvas: Size | None
) -> AttackPlan | None:
    """Adds an attack to a plan, or returns None if it moves nothing.

    An attack that draws a new size leaves its pictures on `canvas`, if that is given.
    """
    size, count = plan.size, plan.image.count
    match attack:
        case scaling.ScalingAttack():
            return _resized(plan, *attack.draw(size, random), canvas)
        case apps.ResamplingAttack():
            drawn = attack.draw(size, random)
            weights = drawn.weights(0), drawn.weights(1)
            resample = partial(_resampled, weights=weights, canvas=canvas, rounds_rows=False)
            return plan.rescaled(resample, drawn.exact_size)
        case apps.FeedAttack():
            box, shown = attack.draw(size, random)
            cropped = _cropped(plan, box, plan.image.canvas)
            return _resized(cropped, shown, Image.Resampling.LANCZOS, canvas)
        case geometric.CropAttack():
            return _cropped(plan, attack.draw_box(size, random), canvas)
        case geometric.FlipAttack():
            return plan.mirrored(_mirrored)
        case geometric.TurnAttack():
            return attack.turned(plan, lambda batch: _transposed(_mirrored(batch)))
        case geometric.RotateAttack():
            angles = random.uniform(*attack.degrees, count)
            return _warped(plan, np.stack([rotation(angle, size) for angle in angles]))
        case geometric.PerspectiveAttack():
            return _warped(plan, np.stack([attack.draw(size, random) for _ in range(count)]))
        case overlays.BorderAttack():
            return _pasted(plan, *attack.draw(size, random), canvas)
        case overlays.PageAttack():
            shown, page, place = attack.draw(size, random)
            return _pasted(
                _resized(plan, shown, Image.Resampling.BICUBIC, canvas), page, place, canvas
            )
    return None


def photographed(plan: AttackPlan, frame: Box, view: Homography, canvas: Size | None) -> AttackPlan:
    """Lays the pictures on a black frame, and warps that by a camera's view."""
    black = Image.new("RGB", (frame[2] - frame[0], frame[3] - frame[1]))
    place = (-frame[0], -frame[1], plan.size[0] - frame[0], plan.size[1] - frame[1])
    return _warped(_pasted(plan, black, place, canvas), np.stack([view] * plan.image.count))


def _line_numbers(batch: PlannedBatch, rows: Array, columns: Array) -> list[Tensor]:
    """Returns the numbers that `gathered` takes, filled up to the batch's canvas."""
    width, height = batch.tensor_size
    return [
        batch.tensor(np.pad(numbers, (0, side - len(numbers)), "edge"), torch.int64)
        for numbers, side in ((rows, height), (columns, width))
    ]


def _cropped(plan: AttackPlan, box: Box, canvas: Size | None) -> AttackPlan:
    left, top, right, bottom = box
    batch = plan.image.resized((right - left, bottom - top), canvas)
    numbers = _line_numbers(batch, np.arange(top, bottom), np.arange(left, right))
    return plan.reframed(lambda _: batch.then(gathered, *numbers, moves_pixels=True), box)


def _mirrored(batch: PlannedBatch) -> PlannedBatch:
    numbers = _line_numbers(batch, np.arange(batch.size[1]), np.arange(batch.size[0])[::-1])
    return batch.then(gathered, *numbers, moves_pixels=True)


def _transposed(batch: PlannedBatch) -> PlannedBatch:
    canvas = batch.canvas[::-1] if batch.canvas else None
    return batch.resized(batch.size[::-1], canvas).then(_transpose, moves_pixels=True)


def _transpose(images: Tensor) -> Tensor:
    return images.mT.contiguous()


def _resized(
    plan: AttackPlan, size: Size, resampling: Image.Resampling, canvas: Size | None
) -> AttackPlan:
    def pillows_weights(axis: int) -> Array:
        """kornia's resize lacks Pillow's filters and antialiasing."""
        old = plan.size[axis]
        impulses = Image.fromarray(np.eye(old, dtype=np.float32))
        return np.asarray(impulses.resize((size[axis], old), resampling))

    check_pixel_limit(size)
    weights = pillows_weights(0), pillows_weights(1)
    return plan.rescaled(
        partial(_resampled, weights=weights, canvas=canvas, rounds_rows=True), size
    )


def _resampled(
    batch: PlannedBatch, weights: tuple[Array, Array], canvas: Size | None, rounds_rows: bool
) -> PlannedBatch:
    """`weights` are (old, new), across and down: each old pixel's share in each new one."""
    after = batch.resized((weights[0].shape[1], weights[1].shape[1]), canvas)
    matrices = [
        batch.tensor(np.pad(shares, ((0, old - len(shares)), (0, new - shares.shape[1]))))
        for shares, old, new in zip(weights, batch.tensor_size, after.tensor_size, strict=True)
    ]
    return after.then(_resample, *matrices, rounds_rows, moves_pixels=True)


def _resample(images: Tensor, across: Tensor, down: Tensor, rounds_rows: bool) -> Tensor:
    """Pillow's `resize` scales the rows first, and rounds them to 8 bits."""
    rows = images @ across
    return as_saved(down.T @ (as_saved(rows) if rounds_rows else rows))


def _pasted(plan: AttackPlan, ground: Image.Image, place: Box, canvas: Size | None) -> AttackPlan:
    batch = plan.image.resized(ground.size, canvas)
    columns, rows = (
        (np.arange(ground.size[axis]) - place[axis]).clip(0, plan.size[axis] - 1) for axis in (0, 1)
    )
    grounds = batch.on_canvas(from_bytes(batch.tensor(pixels_of(ground), torch.uint8)))
    arguments = *_line_numbers(batch, rows, columns), batch.tensor([place], torch.int64), grounds
    pasted = batch.then(_paste, *arguments, moves_pixels=True)
    return plan.reframed(lambda _: pasted, overlays.ground_box(ground, place))


def _paste(images: Tensor, rows: Tensor, columns: Tensor, place: Tensor, ground: Tensor) -> Tensor:
    return torch.where(box_mask(place, ground), gathered(images, rows, columns), ground)


def _warped(plan: AttackPlan, steps: Homography) -> AttackPlan:
    """`steps` (N, 3, 3) are inverted here. kornia's warp would do so on the device."""
    batch = plan.image
    arguments = batch.tensor(np.linalg.inv(steps)), batch.tensor(batch.size)
    return plan.moved(lambda _: batch.then(_warp, *arguments, moves_pixels=True), steps)


def _warp(images: Tensor, back: Tensor, size: Tensor) -> Tensor:
    """Samples each picture of `size` where `back` (N, 3, 3) takes the centres of the pixels."""
    height, width = images.shape[-2:]
    x, y = (torch.arange(side, device=back.device) + 0.5 for side in (width, height))
    back = back[:, None, None]
    # No matrix product: a GPU may round that to 10 bits, which is a pixel in a thousand.
    points = back[..., 0] * x[:, None] + (back[..., 1] * y[:, None, None] + back[..., 2])
    places = points[..., :2] / points[..., 2:]
    # Pillow repeats the edge's pixels up to the edge itself, and is black beyond it.
    is_inside = ((places >= 0) & (places <= size)).all(-1).unsqueeze(1)
    across, down = places.clamp(min=0.5).minimum(size - 0.5).unbind(-1)
    grid = torch.stack([across * (2 / width), down * (2 / height)], dim=-1) - 1
    sample = partial(functional.grid_sample, padding_mode="border", align_corners=False)
    return as_saved(with_mps_fallback(sample, images, grid) * is_inside)
