"""Every part that is chosen by name. A built-in part is imported when it is first asked for."""

import pkgutil
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from stego.errors import InputError

if TYPE_CHECKING:
    from stego.attacks.base import Attack
    from stego.data.samplers import SamplerSettings
    from stego.losses import Loss
    from stego.metrics import Metric
    from stego.models.coders import Coder
    from stego.models.methods import MethodSettings
    from stego.models.nets import ModelSettings
    from stego.tasks.base import Task

PartT = TypeVar("PartT")


class Registry(Mapping[str, PartT]):
    def __init__(
        self, noun: str, package: str, yields_names: bool = False, /, **built_in: str
    ) -> None:
        """Each of `built_in` is a `module:name` below `package`.

        With `yields_names`, a plug-in may replace one of them.
        """
        self.noun = noun
        self._origins = {} if yields_names else dict.fromkeys(built_in, "stego")
        self._parts: dict[str, PartT | str] = {
            kind: f"{package}{place}" for kind, place in built_in.items()
        }

    def register(self, kind: str, part: PartT, origin: str, may_repeat: bool = False) -> None:
        first = self._origins.get(kind)
        if first is not None and not (may_repeat and first == origin):
            raise InputError(
                f"there is already a {self.noun} {kind!r}, from {first}; choose another name"
            )
        self._parts[kind], self._origins[kind] = part, origin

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
    file="file.nets:FileSettings",
    hidden="hidden:HiddenSettings",
    hinet="hinet:HiNetSettings",
    mbrs="mbrs:MbrsSettings",
    custom="nets:CustomSettings",
)

# No stored file refers to a method, so a researcher's own baseline may take a built-in one's name.
METHODS: "Registry[type[MethodSettings]]" = Registry(
    "method", "stego.models.methods:", True, lsb="Lsb"
)

# Apart from the models, since an exported model is run without torch and without its settings.
CODERS: "Registry[type[Coder[Any]]]" = Registry(
    "coder",
    "stego.models.",
    lattice="lattice.coder:LatticeCoder",
    message="message.coder:MessageCoder",
    mark="mark.coder:MarkCoder",
    file="file.coder:FileCoder",
    pictures="generic:GenericPictureCoder",
    bits="generic:GenericBitCoder",
)

TASKS: "Registry[type[Task[Any]]]" = Registry(
    "task",
    "stego.tasks.",
    pictures="pictures:PictureTask",
    bits="bits:BitTask",
    marks="marks:MarkTask",
    files="files:FileTask",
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
    **{
        "app-halve": "apps:HalveAttack",
        "app-sample": "apps:SampleAttack",
        "app-boxes": "apps:BoxesAttack",
        "app-feed": "apps:FeedAttack",
    },
    chain="chain:ChainAttack",
)

LOSSES: "Registry[type[Loss]]" = Registry(
    "loss",
    "stego.losses:",
    mse="Mse",
    l1="L1",
    ssim="Ssim",
    **{"ms-ssim": "MsSsim"},
    ycbcr="YCbCr",
    masked="Masked",
    **{"low-pass": "LowPass"},
    cross_entropy="CrossEntropy",
    log_capacity="LogCapacity",
)

METRICS: "Registry[Metric]" = Registry("metric", "stego.metrics:", ssimulacra2="ssimulacra2")

SAMPLERS: "Registry[type[SamplerSettings]]" = Registry(
    "sampler",
    "stego.data.samplers:",
    batch="BatchSecrets",
    folder="FolderSecrets",
    bits="BitSecrets",
    custom="CustomSecrets",
)
