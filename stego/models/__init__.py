"""Hnet and Rnet pairs: one file each, with its settings class, and an entry in this union."""

from typing import Annotated

from pydantic import Field

from stego.config.fields import default_kind
from stego.models.blocks import BlockSettings
from stego.models.custom import CustomSettings
from stego.models.unet import UNetSettings

ModelSettings = Annotated[
    BlockSettings | UNetSettings | CustomSettings,
    Field(discriminator="kind"),
    default_kind("blocks"),
]
