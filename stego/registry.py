"""Every part that is chosen by name. A built-in part is imported when it is first asked for."""

import pkgutil
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from stego.errors import InputError

if TYPE_CHECKING:
    from stego.attacks.base import Attack
    from stego.data.samplers import SamplerSettings
    from stego.losses import Loss
    from stego.models.coders import Coder
    from stego.models.nets import ModelSettings
    from stego.tasks.base import Task

PartT = TypeVar("PartT")


class Registry(Mapping[str, PartT]):
    def __init__(self, noun: str, package: str, **built_in: str) -> None:
        """Each of `built_in` is a `module:name` below `package`."""
        self._noun = noun
        self._parts: dict[str, PartT | str] = {
            kind: f"{package}{place}" for kind, place in built_in.items()
        }

    def register(self, kind: str, part: PartT) -> None:
        if kind in self:
            raise InputError(f"there is already a {self._noun} {kind!r}; choose another name")
        self._parts[kind] = part

    def __getitem__(self, kind: str) -> PartT:
        part = self._parts[kind]
        found: PartT = pkgutil.resolve_name(part) if isinstance(part, str) else part
        return found

    def __contains__(self, kind: object) -> bool:
        return isinstance(kind, str) and kind in self._parts

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)


MODELS: "Registry[type[ModelSettings]]" = Registry(
    "model",
    "stego.models.",
    lattice="lattice.nets:LatticeSettings",
    blocks="blocks:BlockSettings",
    unet="unet:UNetSettings",
    message="message.nets:MessageSettings",
    mark="mark.nets:MarkSettings",
    hidden="hidden:HiddenSettings",
    custom="nets:CustomSettings",
)

# Apart from the models, since an exported model is run without torch and without its settings.
CODERS: "Registry[type[Coder[Any]]]" = Registry(
    "coder",
    "stego.models.",
    lattice="lattice.coder:LatticeCoder",
    message="message.coder:MessageCoder",
    mark="mark.coder:MarkCoder",
    pictures="generic:GenericPictureCoder",
    bits="generic:GenericBitCoder",
)

TASKS: "Registry[type[Task[Any]]]" = Registry(
    "task",
    "stego.tasks.",
    pictures="pictures:PictureTask",
    bits="bits:BitTask",
    marks="marks:MarkTask",
)

ATTACKS: "Registry[type[Attack]]" = Registry(
    "attack",
    "stego.attacks.",
    none="base:NoAttack",
    jpeg="jpeg.attack:JpegAttack",
    webp="webp:WebpAttack",
    resize="scaling:ResizeAttack",
    fit="scaling:FitAttack",
    stretch="scaling:StretchAttack",
    crop="geometric:CropAttack",
    flip="geometric:FlipAttack",
    rotate="geometric:RotateAttack",
    perspective="geometric:PerspectiveAttack",
    border="overlays:BorderAttack",
    page="overlays:PageAttack",
    caption="overlays:CaptionAttack",
    cropout="patching:CropoutAttack",
    dropout="patching:DropoutAttack",
    noise="photometric:NoiseAttack",
    blur="filters:BlurAttack",
    sharpen="filters:SharpenAttack",
    median="filters:MedianAttack",
    brightness="photometric:BrightnessAttack",
    contrast="photometric:ContrastAttack",
    gamma="photometric:GammaAttack",
    saturation="photometric:SaturationAttack",
    hue="photometric:HueAttack",
    grey="photometric:GreyAttack",
    chain="chain:ChainAttack",
)

LOSSES: "Registry[Loss]" = Registry(
    "loss",
    "stego.losses:",
    mse="mse",
    cross_entropy="cross_entropy",
    bit_mse="bit_mse",
    log_capacity="log_capacity",
)

SAMPLERS: "Registry[type[SamplerSettings]]" = Registry(
    "sampler",
    "stego.data.samplers:",
    batch="BatchSecrets",
    folder="FolderSecrets",
    bits="BitSecrets",
    custom="CustomSecrets",
)
