"""Made-up text in Pillow's default font, for pages and captions."""

from functools import cache

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from stego.images.geometry import Size

_LETTERS = list("aaabcddeeeefghhiiiklllmnnnoooprrrssstttuuvwy")
_LETTER_WIDTH = 0.5  # About, as a share of the font's size.

_PAGE_FONT, _PAGE_LINE, _PAGE_INK = 16, 24, 32
_SHEET = (1024, 40 * _PAGE_LINE)

_BAND_OPACITY = 153


def text_page(size: Size, random: Generator) -> Image.Image:
    """Returns a white page full of dark text: one sheet, repeated from a random point."""
    left, top = random.integers(_SHEET)
    rows = _sheet().take(top + np.arange(size[1]), axis=0, mode="wrap")
    return Image.fromarray(rows.take(left + np.arange(size[0]), axis=1, mode="wrap")).convert("RGB")


@cache
def _sheet() -> NDArray[np.uint8]:
    """Drawn once, since that takes longer than a training step."""
    sheet, random = Image.new("L", _SHEET, 255), np.random.default_rng(0)
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(_PAGE_FONT)
    for top in range(0, sheet.height, _PAGE_LINE):
        # More than fits, so that no line ends short.
        draw.text((0, top), _words(1.3 * sheet.width, _PAGE_FONT, random), _PAGE_INK, font)
    return np.asarray(sheet)


def caption_band(size: Size, random: Generator) -> Image.Image:
    """Returns a line of white text on see-through black, in mode LA."""
    width, height = size
    band = Image.new("LA", size, (0, _BAND_OPACITY))
    font_size = max(1, round(min(0.6 * height, width / 8)))
    text, font = _words(0.8 * width, font_size, random), ImageFont.load_default(font_size)
    ImageDraw.Draw(band).text((width / 2, height / 2), text, (255, 255), font, anchor="mm")
    return band


def _words(width: float, font_size: int, random: Generator) -> str:
    """Returns a line about `width` pixels long."""
    letters = random.choice(_LETTERS, round(width / (_LETTER_WIDTH * font_size)))
    gaps = random.integers(3, 10, len(letters)).cumsum()
    letters[gaps[gaps < len(letters)]] = " "
    return "".join(letters)
