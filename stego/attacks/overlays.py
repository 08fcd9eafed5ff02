"""Attacks that put something around the picture, or over it."""

from typing import Annotated, Any, Literal

from numpy.random import Generator
from PIL import Image
from pydantic import PlainSerializer, WrapValidator

from stego.attacks.base import Attack, AttackedImage, Range, WholeRange, draw_whole, within
from stego.attacks.geometric import draw_place
from stego.attacks.lettering import caption_band, text_page
from stego.attacks.limits import MAX_ADDED_PIXELS, Extent, check_pixel_limit
from stego.attacks.scaling import Scale, resized
from stego.config.fields import Int
from stego.images.geometry import Box, Size, scaled_size

_MIN_PAGE_SIDE = 16


class BorderAttack(Attack):
    spec_fields = ("width", "colour")

    kind: Literal["border"] = "border"
    """Adds a plain border on all sides."""
    width: Annotated[WholeRange, within(0, 1000, "whole number")] = (40, 40)
    """In pixels, from 0 to 1000."""
    colour: Literal["white", "black"] = "white"
    """`white` or `black`."""

    def extent_after(self, extent: Extent) -> Extent:
        return Extent(extent.scale, extent.pixels + 2 * self.width[1])

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        return _pasted(picture, *self.draw(picture.size, random))

    def draw(self, size: Size, random: Generator) -> tuple[Image.Image, Box]:
        width = draw_whole(self.width, random)
        right, bottom = size[0] + width, size[1] + width
        framed = right + width, bottom + width
        check_pixel_limit(framed)
        return Image.new("RGB", framed, self.colour), (width, width, right, bottom)


def _page_size(value: Any, handler: Any) -> Any:
    try:
        size = handler(value.split("x") if isinstance(value, str) else value)
    except ValueError:
        pass
    else:
        if min(size) >= _MIN_PAGE_SIDE and max(size) <= MAX_ADDED_PIXELS:
            return size
    raise ValueError(f"should be WIDTHxHEIGHT, each from {_MIN_PAGE_SIDE} to {MAX_ADDED_PIXELS}")


class PageAttack(Attack):
    spec_fields = ("scale", "size")

    kind: Literal["page"] = "page"
    """Pastes the picture at a random place in a white page of text, as in a screenshot."""
    scale: Scale = (0.8, 0.8)
    """What the picture's sides are multiplied by, from 0.01 to 4; less if it would not fit."""
    size: Annotated[tuple[Int, Int], WrapValidator(_page_size), PlainSerializer(list)] = (1280, 900)
    """The page's `[width, height]` or `WIDTHxHEIGHT`, each from 16 to 4096."""

    def extent_after(self, extent: Extent) -> Extent:
        # The page bounds the size, but scoring rebuilds the whole container at this scale.
        return Extent(extent.scale * self.scale[1], max(self.size))

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        size, page, place = self.draw(picture.size, random)
        return _pasted(resized(picture, size, Image.Resampling.BICUBIC), page, place)

    def draw(self, size: Size, random: Generator) -> tuple[Size, Image.Image, Box]:
        scale = min(random.uniform(*self.scale), self.size[0] / size[0], self.size[1] / size[1])
        shown = scaled_size(size, scale)
        return shown, text_page(self.size, random), draw_place(shown, self.size, random)


def _pasted(picture: AttackedImage, ground: Image.Image, place: Box) -> AttackedImage:
    def paste(image: Image.Image) -> Image.Image:
        page = ground.copy()
        page.paste(image, place)
        return page

    return picture.reframed(paste, ground_box(ground, place))


def ground_box(ground: Image.Image, place: Box) -> Box:
    """Returns the ground's box, as seen from the picture at `place`."""
    return -place[0], -place[1], ground.width - place[0], ground.height - place[1]


class CaptionAttack(Attack):
    spec_fields = ("height",)

    kind: Literal["caption"] = "caption"
    """Darkens a band across the picture, at a random height, and writes on it in white."""
    height: Annotated[Range, within(0.01, 0.5)] = (0.15, 0.15)
    """The band's share of the picture's height, from 0.01 to 0.5."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        layer = self.draw(picture.size, random)
        return picture.with_image(Image.composite(layer.convert("RGB"), picture.image, layer))

    def draw(self, size: Size, random: Generator) -> Image.Image:
        """Returns what is laid over the whole picture, in mode LA."""
        layer = Image.new("LA", size)
        _, top, _, bottom = place = self.draw_box(size, random)
        layer.paste(caption_band((size[0], bottom - top), random), place)
        return layer

    def draw_box(self, size: Size, random: Generator) -> Box:
        band = size[0], max(1, round(size[1] * random.uniform(*self.height)))
        return draw_place(band, size, random)
