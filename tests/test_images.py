from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from stego import InputError
from stego.images import read_image

from helpers import photo, same_pixels


def test_exif_orientation_is_applied():
    upright = photo(0, (40, 24))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save("turned.png", exif=exif)
    assert same_pixels(read_image(Path("turned.png")), upright)


def test_16_bit_grey_is_scaled_not_clipped():
    grey = photo().convert("L")
    Image.fromarray(np.asarray(grey).astype(np.uint16) * 257).save("deep.png")
    assert same_pixels(read_image(Path("deep.png")), grey.convert("RGB"))


def test_transparency_is_laid_on_white():
    logo = Image.new("RGBA", (2, 1), (0, 0, 0, 0))
    logo.putpixel((0, 0), (0, 0, 0, 255))
    logo.save("logo.png")
    assert np.asarray(read_image(Path("logo.png"))).tolist() == [[[0] * 3, [255] * 3]]


def test_a_truncated_jpeg_is_refused_by_name():
    photo().save("cut.jpg")
    Path("cut.jpg").write_bytes(Path("cut.jpg").read_bytes()[:-200])
    with pytest.raises(InputError, match=r"cannot read cut\.jpg"):
        read_image(Path("cut.jpg"))
