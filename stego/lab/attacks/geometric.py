"""The attacks that move pixels, on tensors. A batch gets one size."""

from functools import partial

import numpy as np
import torch
from kornia.geometry.transform import hflip, rotate
from numpy.random import Generator
from PIL import Image
from torch import Tensor
from torch.nn import functional

from stego.attacks import apps, geometric, overlays, scaling
from stego.attacks.base import Attack, Attacked
from stego.attacks.limits import check_pixel_limit
from stego.images.arrays import pixels_of
from stego.images.geometry import Box, Size
from stego.images.homographies import Homography, rotation
from stego.lab.tensors import as_saved, constant_like, from_bytes, sent_to, with_mps_fallback

AttackedBatch = Attacked[Tensor]


def moved(attack: Attack, batch: AttackedBatch, random: Generator) -> AttackedBatch | None:
    """Returns None for an attack that moves nothing."""
    size, images = batch.size, batch.image
    match attack:
        case scaling.ScalingAttack():
            return _resized(batch, *attack.draw(size, random))
        case apps.ResamplingAttack():
            plan = attack.draw(size, random)
            across, down = (constant_like(plan.weights(axis), images) for axis in (0, 1))
            return batch.rescaled(lambda x: as_saved(down.T @ x @ across), plan.exact_size)
        case apps.FeedAttack():
            box, shown = attack.draw(size, random)
            return _resized(_cropped(batch, box), shown, Image.Resampling.LANCZOS)
        case geometric.CropAttack():
            return _cropped(batch, geometric.draw_box(size, attack.keep, random, attack.aspect))
        case geometric.FlipAttack():
            return batch.mirrored(hflip)
        case geometric.TurnAttack():
            return attack.turned(batch, lambda x: x.rot90(1, (2, 3)))
        case geometric.RotateAttack():
            drawn = random.uniform(*attack.degrees, len(images))
            angles, steps = constant_like(drawn, images), [rotation(x, size) for x in drawn]
            return batch.moved(lambda x: as_saved(rotate(x, angles)), np.stack(steps))
        case geometric.PerspectiveAttack():
            return _warped(batch, np.stack([attack.draw(size, random) for _ in range(len(images))]))
        case overlays.BorderAttack():
            return _pasted(batch, *attack.draw(size, random))
        case overlays.PageAttack():
            shown, page, place = attack.draw(size, random)
            return _pasted(_resized(batch, shown, Image.Resampling.BICUBIC), page, place)
    return None


def photographed(batch: AttackedBatch, frame: Box, view: Homography) -> AttackedBatch:
    margins = (-frame[0], frame[2] - batch.size[0], -frame[1], frame[3] - batch.size[1])
    framed = batch.reframed(lambda images: functional.pad(images, margins), frame)
    return _warped(framed, np.stack([view] * len(batch.image)))


def _cropped(batch: AttackedBatch, box: Box) -> AttackedBatch:
    return batch.reframed(lambda images: images[..., box[1] : box[3], box[0] : box[2]], box)


def _resized(batch: AttackedBatch, size: Size, resampling: Image.Resampling) -> AttackedBatch:
    def weights(axis: int) -> Tensor:
        """Pillow's own: kornia's resize lacks its filters and antialiasing."""
        impulses = Image.fromarray(np.eye(old := batch.size[axis], dtype=np.float32))
        shares = np.asarray(impulses.resize((size[axis], old), resampling))
        return constant_like(shares, batch.image)

    def resize(images: Tensor) -> Tensor:
        # Rows first, and 8 bits after each pass, as in Pillow.
        images = images if size[0] == batch.size[0] else as_saved(images @ weights(0))
        return images if size[1] == batch.size[1] else as_saved(weights(1).T @ images)

    check_pixel_limit(size)
    return batch.rescaled(resize, size)


def _pasted(batch: AttackedBatch, ground: Image.Image, place: Box) -> AttackedBatch:
    one = from_bytes(sent_to(torch.from_numpy(pixels_of(ground)), batch.image.device))

    def paste(images: Tensor) -> Tensor:
        pages = one.to(images).repeat(len(images), 1, 1, 1)
        pages[..., place[1] : place[3], place[0] : place[2]] = images
        return pages

    return batch.reframed(paste, overlays.ground_box(ground, place))


def _warped(batch: AttackedBatch, steps: Homography) -> AttackedBatch:
    """kornia's warp would invert the matrices on the device."""
    width, height = batch.size
    to_grid = np.array([[2 / width, 0, -1], [0, 2 / height, -1], [0, 0, 1]])
    back = constant_like(to_grid @ np.linalg.inv(steps), batch.image)[:, None, None]
    x, y = (torch.arange(side, device=back.device) + 0.5 for side in batch.size)
    # No matrix product: a GPU may round that to 10 bits, which is a pixel in a thousand.
    points = back[..., 0] * x[:, None] + back[..., 1] * y[:, None, None] + back[..., 2]
    grid = points[..., :2] / points[..., 2:]
    # Pillow repeats the edge's pixels up to the edge itself, and is black beyond it.
    inside = (grid.abs() <= 1).all(-1).unsqueeze(1)
    sample = partial(functional.grid_sample, padding_mode="border", align_corners=False)
    return batch.moved(lambda x: as_saved(with_mps_fallback(sample, x, grid) * inside), steps)
