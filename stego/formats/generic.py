"""The schemes for ordinary nets, which declare only their contracts: no strengths, no search."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np
from PIL import Image, ImageOps

from stego.errors import InputError
from stego.formats.base import Candidate, Format, Reader, ReceivedPhoto, Scheme, Strength, Writer
from stego.formats.requirements import Requirements
from stego.formats.watermark import WatermarkScheme
from stego.formats.watermark.modem import PlainModem, view_of
from stego.images.arrays import (
    Array,
    image_of,
    net_input,
    padded_pixels,
    pixels_of,
    to_floats,
    to_pixels,
)
from stego.images.geometry import (
    Box,
    Size,
    check_cover_side,
    cut_out,
    padded_size,
    scaled_size,
    whole_part,
)
from stego.images.pixels import MID_GREY
from stego.runtime.contract import Contract, Runtime
from stego.secrets import Picture, Recovery, Secret
from stego.signal.code import Bits, Logits
from stego.signal.residual import Residual
from stego.signal.tiles import in_tiles

_TILE_PIXELS = 512


class FittedPictureScheme(Scheme):
    """Fits a secret picture to the cover's size, on mid-grey, and reveals it at that size."""

    format = Format(hides=(Picture,), remedy="a larger cover", key_effect=None, can_tell=False)

    @property
    def reader(self) -> Reader:
        return _FittedPictureReader(self)

    def writer(self, requirements: Requirements, strength: Strength, key: str | None) -> Writer:
        return _FittedPictureWriter(self, requirements, strength)

    @abstractmethod
    def hide(self, cover: Image.Image, fitted: Sequence[Image.Image]) -> Image.Image:
        """Returns the container of `picture_count` secrets that have the cover's size."""

    @abstractmethod
    def reveal(self, container: Image.Image) -> list[Image.Image]:
        """Returns the secrets of an RGB container, at any size."""


class _FittedPictureWriter(Writer):
    has_one_candidate = True

    def __init__(
        self, scheme: FittedPictureScheme, requirements: Requirements, strength: Strength
    ) -> None:
        super().__init__(scheme.runtime, requirements, strength, key=None)
        self._scheme = scheme

    def candidates(self, secret: Secret) -> list[Candidate]:
        assert isinstance(secret, Picture)
        cover = self.channel.cover
        fitted = [_fitted(image, cover.size) for image in secret.images]
        return [Candidate(self._scheme.hide(cover, fitted))]


class _FittedPictureReader(Reader):
    def __init__(self, scheme: FittedPictureScheme) -> None:
        super().__init__(scheme.runtime)
        self._scheme = scheme

    def read(
        self, photo: ReceivedPhoto, key: str | None, is_quick: bool = False
    ) -> Iterator[Picture]:
        for revealed in self._scheme.reveal(photo.rgb):
            yield Picture(revealed.resize(photo.image.size))

    def read_back(self, image: Image.Image, secret: Secret, key: str | None) -> Recovery | None:
        """Each picture must be recognised in its own place. The PSNR is their mean."""
        assert isinstance(secret, Picture)
        psnrs = []
        for found, hidden in zip(self.read(ReceivedPhoto(image), key), secret.images, strict=True):
            recovery = self.recovery(found, Picture(hidden), image.size)
            if recovery is None or recovery.psnr is None:
                return None
            psnrs.append(recovery.psnr)
        return Recovery(Picture.kind, fmean(psnrs))

    def aligned(
        self, revealed: Image.Image, secret_size: Size, cover_size: Size, cropped: Box
    ) -> Image.Image:
        """Cuts out the secret's box, as padding earns no credit. What a crop took is mid-grey."""
        whole = ImageOps.expand(revealed, cropped, MID_GREY)
        whole = whole.resize(cover_size, Image.Resampling.BICUBIC)
        part = cut_out(whole, _secret_box(secret_size, cover_size))
        return super().aligned(part, secret_size, cover_size, cropped)


class GenericPictureScheme(FittedPictureScheme):
    """Serves any Hnet and Rnet that hide pictures."""

    def __init__(self, runtime: Runtime, name: str = "") -> None:
        super().__init__(runtime, name)
        self.picture_count = runtime.rnet_contract.secrets

    def hide(self, cover: Image.Image, fitted: Sequence[Image.Image]) -> Image.Image:
        contract = self.runtime.hnet_contract
        check_cover_side(cover.size, contract.min_side)
        taken = _at_fixed_size(contract, cover)
        secrets = [each.resize(self._readable(taken.size)) for each in fitted]
        [container] = self._run("hnet", contract, [[taken], secrets], output_count=1)
        if taken.size == cover.size:
            return container
        # Only the change is scaled back, so that the cover loses no detail.
        change = np.subtract(pixels_of(container), pixels_of(taken), dtype=np.float32)[0]
        return Residual(cover, change).added()

    def reveal(self, container: Image.Image) -> list[Image.Image]:
        contract = self.runtime.rnet_contract
        taken = _at_fixed_size(contract, container)
        readable = cut_out(taken, (0, 0, *self._readable(taken.size)))
        return self._run("rnet", contract, [[readable]], self.picture_count)

    def _readable(self, size: Size) -> Size:
        return whole_part(size, self.runtime.rnet_contract.size_multiple)

    def _run(
        self, net: str, contract: Contract, stacks: list[list[Image.Image]], output_count: int
    ) -> list[Image.Image]:
        """Pads, runs, rounds to 8 bits, and crops to the first picture's size.

        Each input of the net, and its output, is a stack of pictures along the channels.
        """
        (width, height), cell, reach = stacks[0][0].size, contract.size_multiple, contract.reach
        # A net that does not say how far it sees would show seams.
        is_whole = reach is None or contract.fixed_side
        side = math.ceil((max(width, height) if is_whole else _TILE_PIXELS) / cell)

        def compute(*tiles: Array) -> Array:
            floats = list(map(to_floats, tiles))
            return to_pixels(_pictures_from(self.runtime, net, floats, output_count))

        size = padded_size((width, height), cell)
        inputs = (np.concatenate([padded_pixels(x, size) for x in each], 3) for each in stacks)
        # A researcher's net may be large, so only one tile at a time takes memory.
        margin = -(-(reach or 0) // cell)
        result = in_tiles(compute, *inputs, cell=cell, side=side, reach=margin, is_parallel=False)
        return list(map(image_of, np.split(result[:, :height, :width], output_count, axis=3)))


class _GenericModem(PlainModem):
    def residual(self, view: Image.Image, bits: Bits) -> Array:
        covers = net_input(view, self.runtime.hnet_contract.size_multiple)
        containers = _pictures_from(self.runtime, "hnet", [covers, bits[None].astype(np.float32)])
        # The container is not rounded yet, since its change may still be scaled.
        levels = 255 * containers[0, :, : view.height, : view.width].clip(0, 1).transpose(1, 2, 0)
        change: Array = np.nan_to_num(levels, nan=MID_GREY[0]) - np.asarray(view)
        return change

    def scores(self, view: Image.Image) -> Logits:
        images = net_input(view, self.runtime.rnet_contract.size_multiple)
        logits: Logits = self.runtime.run("rnet", images)[0][0]
        return logits


class GenericBitScheme(WatermarkScheme):
    """Serves any Hnet and Rnet that hide bits."""

    modem_class = _GenericModem


def _pictures_from(runtime: Runtime, net: str, inputs: Sequence[Array], count: int = 1) -> Array:
    """Runs a net that should give `count` stacked pictures of the size that it is given."""
    [output] = runtime.run(net, *inputs)
    wanted = len(inputs[0]), 3 * count, *inputs[0].shape[2:]
    if output.shape != wanted:
        raise InputError(
            f"{net} should return a tensor {wanted}, not {output.shape}; if its sides "
            "must be multiples of N, give it an attribute size_multiple = N"
        )
    return output


def _at_fixed_size(contract: Contract, image: Image.Image) -> Image.Image:
    side = contract.fixed_side
    return view_of(image, (side, side)) if side else image


def _fitted(secret: Image.Image, cover_size: Size) -> Image.Image:
    left, top, right, bottom = _secret_box(secret.size, cover_size)
    fitted = Image.new("RGB", cover_size, MID_GREY)
    fitted.paste(secret.resize((right - left, bottom - top), Image.Resampling.LANCZOS), (left, top))
    return fitted


def _secret_box(secret_size: Size, cover_size: Size) -> Box:
    """Returns the secret's place in the cover: centred, and as large as fits."""
    scale = min(cover_size[0] / secret_size[0], cover_size[1] / secret_size[1])
    width, height = scaled_size(secret_size, scale)
    left, top = (cover_size[0] - width) // 2, (cover_size[1] - height) // 2
    return left, top, left + width, top + height
