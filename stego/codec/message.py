"""Bits with the message nets: strengths, photos of any size, and turned ones."""

import math
from collections.abc import Iterator
from operator import itemgetter

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from stego.codec.bits import BitCoder
from stego.codec.running import inferring
from stego.codec.strengths import MESSAGE_PSNR
from stego.images.geometry import check_cover_side
from stego.metrics import decibels
from stego.models.message.nets import MIN_SIDE, MessageHnet, MessageRnet
from stego.models.message.steps import find_steps, nominal_step
from stego.models.message.survey import Survey, luma_of, survey
from stego.models.message.waves import Waves, despite_clipping, measure
from stego.payload.code import Bits, Logits
from stego.tensors import image_of, pixels_of, to_bytes, to_tensor

# The waves are so smooth that the nets lose nothing on a photo that is shrunk to this.
_WORKING_SIDE = 768
_STRIP_PIXELS = 2**18
# Each step has a lattice of its own, so the PSNR follows the step only to within 0.1 dB or so.
_PSNR_SLACK = 0.12
_EXACTING_TRIES = 8
# Wrong bits in an untouched container: more than a photo has, and fewer than cost a text.
_TOLERATED_ERRORS = 0.02
# A turned reading must fit this much better than the upright one: more than chance gives.
_TURN_MARGIN = 0.05


class MessageCoder(BitCoder):
    strengths = tuple(MESSAGE_PSNR)

    def __init__(self, hnet: MessageHnet, rnet: MessageRnet) -> None:
        self.bits = hnet.bits
        self._hnet, self._rnet = hnet, rnet

    def write_bits(self, cover: Image.Image, bits: Bits, strength: str) -> Image.Image:
        """On sharp graphics Hnet can aim too far off, and then the plain lattice does better."""
        check_cover_side(cover.size, MIN_SIDE)
        waves, least_psnr = self._hnet.waves, MESSAGE_PSNR[strength]
        with inferring(self._hnet) as device:
            small = _working_copy(cover).to(device)
            seen = survey(waves, small)
            # The step that suits the working copy nearly always suits the photo too.
            canvases = [_Canvas(waves, to_bytes(small))]
            if max(cover.size) > _WORKING_SIDE:
                canvases.append(_Canvas(waves, pixels_of(cover).to(device)))
            tried = []
            for aim_off in (True, False):
                container = self._written(seen, canvases, bits, least_psnr, aim_off)
                errors = float(((self.read_bits(container) > 0) != bits).mean())
                if errors <= _TOLERATED_ERRORS:
                    return container
                tried.append((errors, container))
        return min(tried, key=itemgetter(0))[1]

    def _written(
        self, seen: Survey, canvases: list["_Canvas"], bits: Bits, least_psnr: float, aim_off: bool
    ) -> Image.Image:
        """On the last canvas, with the largest step that keeps the strength's promise."""
        hosts, wanted = self._hnet.waves.to_bits(seen.luma), torch.from_numpy(bits).to(seen.luma)
        step = nominal_step(self.bits)
        for canvas in canvases:
            patience = _EXACTING_TRIES if canvas is canvases[0] else 0
            for attempt in range(4 * _EXACTING_TRIES):
                steps = hosts.new_tensor([step])
                moves = self._hnet.moves(seen, wanted[None], steps, aim_off=aim_off)
                needed = despite_clipping(hosts + moves, moves, canvas.reached)
                spare = canvas.psnr(needed) - least_psnr
                if spare >= 0 and (spare <= _PSNR_SLACK or attempt >= patience):
                    break
                step *= 10 ** ((min(spare, 6) - _PSNR_SLACK / 2) / 20)
        return image_of(canvas.painted(needed))

    def read_bits(self, container: Image.Image) -> Logits:
        """Of the eight ways to turn and mirror the photo, in the one where the lattice fits."""
        waves = self._rnet.waves
        with inferring(self._rnet) as device:
            image = _working_copy(container).to(device)
            luma = luma_of(image)
            lumas = [_turned(luma, turn) for turn in range(8)]
            bases = {side: waves.along(side) for side in image.shape[-2:]}
            cells = [measure(each, bases[each.shape[1]], bases[each.shape[2]]) for each in lumas]
            _, fits = find_steps(waves.to_bits(torch.cat(cells)[..., 1:]))
            fits[0] += _TURN_MARGIN
            logits: Logits = self._rnet(_turned(image, int(fits.argmax())))[0].cpu().numpy()
        return logits


class _Canvas:
    """A cover's 8-bit pixels, drawn on in strips, so that a large photo needs little memory."""

    def __init__(self, waves: Waves, pixels: Tensor) -> None:
        self._waves, self._pixels = waves, pixels
        self._down, self._across = (waves.along(side) for side in pixels.shape[1:3])

    def reached(self, values: Tensor) -> Tensor:
        """The carriers' coefficients, once `values` are drawn, rounded and clipped."""
        parts = [
            measure(luma_of(strip.permute(0, 3, 1, 2)), self._down[:, rows], self._across)
            * (strip.shape[1] / self._pixels.shape[1] / 255)
            for rows, strip in self._strips(values)
        ]
        return self._waves.to_bits(torch.stack(parts).sum(dim=0)[..., 1:])

    def psnr(self, values: Tensor) -> float:
        errors = (strip.sub_(self._pixels[:, rows]) for rows, strip in self._strips(values))
        squares = sum(float(error.square_().sum()) for error in errors)
        return decibels(squares / self._pixels.numel() / 255**2)

    def painted(self, values: Tensor) -> Tensor:
        return torch.cat([strip.to(torch.uint8) for _, strip in self._strips(values)], dim=1)

    def _strips(self, values: Tensor) -> Iterator[tuple[slice, Tensor]]:
        height, width = self._pixels.shape[1:3]
        length = math.ceil(_STRIP_PIXELS / width)
        for top in range(0, height, length):
            rows = slice(top, top + length)
            change = self._waves.draw(values, self._down[:, rows], self._across).round_()
            yield rows, self._pixels[:, rows].float().add_(change[..., None]).clamp_(0, 255)


def _working_copy(photo: Image.Image) -> Tensor:
    """In floats: clipping the filter's overshoot at sharp edges would move the carriers."""
    if max(photo.size) <= _WORKING_SIDE:
        return to_tensor(photo)
    size = (min(photo.width, _WORKING_SIDE), min(photo.height, _WORKING_SIDE))
    planes = (photo.getchannel(band).convert("F") for band in "RGB")
    shrunk = [np.asarray(plane.resize(size, Image.Resampling.LANCZOS)) for plane in planes]
    return torch.from_numpy(np.stack(shrunk))[None] / 255


def _turned(images: Tensor, turn: int) -> Tensor:
    """One of eight ways round. 0 is as they are."""
    return (images.flip(-1) if turn >= 4 else images).rot90(turn, (-2, -1))
