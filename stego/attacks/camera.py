"""A simulated photo of a screen. docs/attacks.md says what its figures were fitted to."""

import math
from typing import Annotated, Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image

from stego.attacks.base import Attack, AttackedImage, Range, within
from stego.attacks.filters import BlurAttack
from stego.attacks.geometric import warped
from stego.attacks.limits import Extent, check_pixel_limit
from stego.attacks.photometric import NoiseAttack
from stego.images.arrays import Array, quantised
from stego.images.geometry import Box, Size, cut_out, scaled_size
from stego.images.homographies import Homography, rotation, shift

# The screen is so many of its widths away, and spans this share of the frame.
_DISTANCE, _FILL = 1.2, 0.7
_MOST_ROLL = 3
_MOST_SHADING = 0.15
# In cycles a pixel, and as a share of the brightness.
_MOIRE_FREQUENCIES, _MOIRE_DEPTHS = (0.01, 0.08), (0.005, 0.02)

LENS = BlurAttack(sigma=(0.7, 1.35))
SENSOR = NoiseAttack(sigma=(0.6 / 255, 1 / 255))


class Shot(NamedTuple):
    frame: Box
    """Around the picture."""
    view: Homography
    """Within the frame."""
    light: Array
    """(H, W, 3): what shading and moiré multiply each value by."""


class CameraAttack(Attack):
    spec_fields, needs_spec_value = ("yaw", "pitch"), False

    kind: Literal["camera"] = "camera"
    """Simulates a photo of a screen in the dark: a slant, blur, moiré, shading and noise."""
    yaw: Annotated[Range, within(-60, 60)] = (-30, 30)
    """Degrees to the side, from -60 to 60."""
    pitch: Annotated[Range, within(-45, 45)] = (-10, 10)
    """Degrees from above, from -45 to 45."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        frame, view, light = self.draw(picture.size, random)
        picture = LENS.real(
            warped(picture.reframed(lambda x: cut_out(x, frame), frame), view), random
        )
        lit = quantised(np.asarray(picture.image) * light / 255)
        return SENSOR.real(picture.with_image(Image.fromarray(lit)), random)

    def draw(self, size: Size, random: Generator) -> Shot:
        check_pixel_limit(frame := scaled_size(size, 1 / _FILL))
        (width, height), distance = frame, _DISTANCE * max(size)
        left, top = (size[0] - width) // 2, (size[1] - height) // 2
        yaw, pitch = (math.radians(random.uniform(*ends)) for ends in (self.yaw, self.pitch))
        across = [math.cos(yaw), math.sin(yaw) * math.sin(pitch), math.sin(yaw) * math.cos(pitch)]
        down = [0, math.cos(pitch), -math.sin(pitch)]
        pinhole = np.column_stack([across, down, [0, 0, distance]]) / [[1], [1], [distance]]
        view = shift(width / 2, height / 2) @ pinhole @ shift(-width / 2, -height / 2)
        view = rotation(random.uniform(-_MOST_ROLL, _MOST_ROLL), frame) @ view
        return Shot((left, top, left + width, top + height), view, _light(frame, random))

    def extent_after(self, extent: Extent) -> Extent:
        return extent.times(1 / _FILL)


def _light(size: Size, random: Generator) -> Array:
    """The moiré's bands bend, and each colour's lie apart, as a screen's subpixels do."""
    x, y = (np.linspace(-1, 1, side, dtype="f") for side in size)
    x, y = x[None, :, None], y[:, None, None]
    left, up, rim = random.uniform(-_MOST_SHADING, _MOST_SHADING, 3).astype("f")
    angle, bend = random.uniform(0, math.pi), random.uniform(-0.3, 0.3)
    along = math.cos(angle) * x * size[0] + math.sin(angle) * y * size[1]
    cycles = random.uniform(*_MOIRE_FREQUENCIES) / 2 * along * (1 + bend * (x - y))
    moire = np.cos(math.tau * cycles + np.array([0, 1, 2], "f"))
    shading = 1 + left * x + up * y - abs(rim) * (x**2 + y**2)
    light: Array = shading * (1 + random.uniform(*_MOIRE_DEPTHS) * moire)
    return light
