"""A whole model family from outside the package: settings, nets, stages and a scheme.

Each bit brightens or darkens the fine checks of one stripe of the photo.
"""

from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from stego.formats.bits import BitScheme, Modem
from stego.images.arrays import image_of, pixels_of, to_floats, to_pixels
from stego.lab.nets.base import Input, ModelSettings, Net, Nets, Stage, images_for
from stego.registry import FORMATS, MODELS
from stego.runtime.contract import Contract


def checks(images):
    rows, columns = (torch.arange(side) for side in images.shape[-2:])
    return 1 - 2 * ((rows[:, None] + columns) % 2).float()


class ToyHnet(Net):
    def __init__(self, bits):
        super().__init__(Contract(size_multiple=bits, format="toy-1"))
        self.gain = nn.Parameter(torch.tensor(0.02))

    def write(self, covers, bits, scale):
        stripes = covers.unflatten(2, (bits.shape[1], -1))
        signs = (2 * bits - 1)[:, None, :, None, None].expand_as(stripes).flatten(2, 3)
        return covers + scale * self.gain * signs * checks(covers)

    def forward(self, covers, bits):
        return self.write(covers, bits, 1), {"gain": self.gain.square()}

    def stages(self):
        inputs = {
            "covers": images_for(self.contract, 1),
            "bits": Input(1, self.contract.size_multiple),
            "scale": Input(1),
        }
        return {"write": Stage(self.write, inputs, ["containers"])}

    def constants(self):
        return {"scales": {"subtle": 0.5, "normal": 1}}


class ToyRnet(Net):
    def __init__(self, bits):
        super().__init__(Contract(size_multiple=bits, bits=bits, format="toy-1"))
        self.head = nn.Linear(bits, bits)

    def forward(self, images):
        stripes = (images * checks(images)).unflatten(2, (self.bits, -1)).mean((1, 3, 4))
        return self.head(functional.tanh(100 * stripes))


class ToyModem(Modem):
    def modulate(self, cover, bits, strength):
        scale = np.float32([self.runtime.constants()["scales"][strength]])
        inputs = to_floats(pixels_of(cover)), np.float32(bits[None]), scale
        return [image_of(to_pixels(self.runtime.run("write", *inputs)[0]))]

    def demodulate(self, photo):
        yield self.runtime.run("rnet", to_floats(pixels_of(photo.image)))[0][0]


class ToyScheme(BitScheme):
    format = replace(BitScheme.format, strengths=("subtle", "normal"))
    modem_class = ToyModem


class ToySettings(ModelSettings):
    kind: Literal["toy"] = "toy"
    stripes: int = 4

    def build(self):
        return Nets(ToyHnet(self.stripes), ToyRnet(self.stripes))


def register():
    MODELS.register("toy", ToySettings, "toy_family.py")
    FORMATS.register("toy-1", ToyScheme, "toy_family.py")
