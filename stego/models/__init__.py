"""Hnet and Rnet pairs: each with its settings class, and an entry in this union."""

from typing import Annotated

from pydantic import Field

from stego.config.fields import default_kind
from stego.models.blocks import BlockSettings
from stego.models.custom import CustomSettings
from stego.models.hidden import HiddenSettings
from stego.models.lattice.nets import LatticeSettings
from stego.models.message.nets import MessageSettings
from stego.models.unet import UNetSettings

ModelSettings = Annotated[
    LatticeSettings
    | BlockSettings
    | UNetSettings
    | MessageSettings
    | HiddenSettings
    | CustomSettings,
    Field(discriminator="kind"),
    default_kind("lattice"),
]
