"""Nets that a researcher's own code supplies."""

from typing import Literal

from torch import nn

from stego.config.fields import Section
from stego.errors import InputError
from stego.models.nets import Nets


class CustomSettings(Section):
    kind: Literal["custom"] = "custom"
    """Your own nets. `stego.fit` sets this when it is given them."""

    def build(self) -> Nets:
        raise InputError(
            "model.kind is custom, so only your own code can build these nets: "
            "pass hnet and rnet to stego.fit or stego.load in Python"
        )


def own_nets(hnet: nn.Module | None, rnet: nn.Module | None) -> Nets | None:
    """The pair that a caller passed, or None if it passed neither."""
    if hnet is None and rnet is None:
        return None
    if not isinstance(hnet, nn.Module) or not isinstance(rnet, nn.Module):
        raise InputError("pass both hnet and rnet, each an instance of torch.nn.Module")
    return Nets(hnet, rnet)
