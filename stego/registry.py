"""Every part that is chosen by name. A built-in part is imported when it is first asked for."""

import pkgutil
from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING, TypeVar

from stego.errors import InputError

if TYPE_CHECKING:
    from stego.attacks.base import Attack
    from stego.formats.base import Scheme
    from stego.formats.methods import MethodSettings
    from stego.lab.adversaries import AdversarySettings
    from stego.lab.callbacks import CallbackSettings
    from stego.lab.data.samplers import SamplerSettings
    from stego.lab.data.settings import DatasetSettings
    from stego.lab.losses import Loss
    from stego.lab.metrics import Metric
    from stego.lab.nets.base import ModelSettings
    from stego.lab.scorers.base import Scorer
    from stego.lab.tasks.base import Task

PartT = TypeVar("PartT")


class Registry(Mapping[str, PartT]):
    def __init__(
        self, noun: str, package: str, replaceable: Collection[str] = (), /, **built_in: str
    ) -> None:
        """Each of `built_in` is a `module:name` below `package`.

        A plug-in may take the name of one that is `replaceable`.
        """
        self.noun = noun
        self._origins = {kind: "stego" for kind in built_in if kind not in replaceable}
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
    "stego.lab.nets.",
    lattice="picture.nets:LatticeSettings",
    blocks="blocks:BlockSettings",
    unet="unet:UNetSettings",
    message="message.nets:MessageSettings",
    mark="mark.v1:MarkSettings",
    file="file:FileSettings",
    **{"mark-2": "mark.v2:Mark2Settings", "file-2": "file:File2Settings"},
    hidden="hidden:HiddenSettings",
    hinet="hinet:HiNetSettings",
    mbrs="mbrs:MbrsSettings",
    custom="base:CustomSettings",
)

# No stored file refers to a method, so a researcher's own baseline may take a built-in one's name.
METHODS: "Registry[type[MethodSettings]]" = Registry(
    "method", "stego.formats.methods:", ["lsb"], lsb="Lsb"
)

# Containers depend on each for ever: a change to one is a new version, beside it.
FORMATS: "Registry[type[Scheme]]" = Registry(
    "format",
    "stego.formats.",
    **{
        "picture-1": "picture:PictureScheme",
        "picture-1-whole-nets": "picture:WholeNetScheme",
        "message-1": "message:MessageScheme",
        "mark-1": "mark.v1:Mark1Scheme",
        "mark-2": "mark.v2:Mark2Scheme",
        "file-1": "file:File1Scheme",
        "file-2": "file:File2Scheme",
    },
    pictures="generic:GenericPictureScheme",
    bits="generic:GenericBitScheme",
)

# Both by the kind of secret that a format is trained for.
TASKS: "Registry[type[Task]]" = Registry(
    "task",
    "stego.lab.tasks.",
    picture="pictures:PictureTask",
    text="bits:BitTask",
    mark="marks:TileTask",
    chips="marks:ChipTask",
    file="files:FileTask",
)

SCORERS: "Registry[type[Scorer]]" = Registry(
    "scorer",
    "stego.lab.scorers.",
    picture="pictures:PictureScorer",
    text="bits:BitScorer",
    mark="bits:MarkScorer",
    chips="bits:MarkScorer",
    file="pictures:FileScorer",
)

ATTACKS: "Registry[type[Attack]]" = Registry(
    "attack",
    "stego.attacks.",
    none="base:NoAttack",
    jpeg="codecs:JpegAttack",
    webp="codecs:WebpAttack",
    resize="scaling:ResizeAttack",
    fit="scaling:FitAttack",
    stretch="scaling:StretchAttack",
    crop="geometric:CropAttack",
    flip="geometric:FlipAttack",
    turn="geometric:TurnAttack",
    rotate="geometric:RotateAttack",
    perspective="geometric:PerspectiveAttack",
    camera="camera:CameraAttack",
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
    vae="regeneration:VaeAttack",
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
    "stego.lab.losses:",
    ["lpips"],  # Plug-ins had this name before stego did.
    mse="Mse",
    l1="L1",
    ssim="Ssim",
    **{"ms-ssim": "MsSsim"},
    ycbcr="YCbCr",
    masked="Masked",
    **{"low-pass": "LowPass"},
    lpips="Lpips",
    cross_entropy="CrossEntropy",
    log_capacity="LogCapacity",
)

METRICS: "Registry[Metric]" = Registry(
    "metric", "stego.lab.", ssimulacra2="metrics:ssimulacra2", lpips="pretrained:lpips"
)

SAMPLERS: "Registry[type[SamplerSettings]]" = Registry(
    "sampler",
    "stego.lab.data.samplers:",
    batch="BatchSecrets",
    folder="FolderSecrets",
    bits="BitSecrets",
    custom="CustomSecrets",
)

DATASETS: "Registry[type[DatasetSettings]]" = Registry(
    "dataset", "stego.lab.data.settings:", custom="CustomDataset"
)

ADVERSARIES: "Registry[type[AdversarySettings]]" = Registry(
    "adversary", "stego.lab.adversaries:", ["hidden"], hidden="HiddenAdversary"
)

CALLBACKS: "Registry[type[CallbackSettings]]" = Registry("callback", "")
