"""The registries of all parts that are chosen by name, such as nets, attacks and losses.

A built-in part is imported only when it is first asked for. Plug-ins add parts of their own.
"""

import pkgutil
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TYPE_CHECKING, TypeVar

from stego.errors import InputError

if TYPE_CHECKING:
    from torch import nn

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
    """A mapping from names to the parts of one sort.

    `noun` is what messages call such a part. `built_in` locates stego's own parts: `prefix` and one
    of its values together make a `module:attribute`. A plug-in may take the name of a built-in part
    only if that name is in `replaceable`.
    """

    def __init__(
        self,
        noun: str,
        prefix: str,
        built_in: Mapping[str, str],
        replaceable: Collection[str] = (),
    ) -> None:
        self.noun = noun
        self._origins = {kind: "stego" for kind in built_in if kind not in replaceable}
        """Who has taken each name: stego or a plug-in."""
        self._parts: dict[str, PartT | str] = {
            kind: f"{prefix}{location}" for kind, location in built_in.items()
        }
        """Each plug-in's part, and the `module:attribute` of each built-in one."""

    def register(self, name: str, part: PartT, origin: str, may_repeat: bool = False) -> None:
        """Adds a part under a name, and refuses a name that is taken.

        `origin` names the plug-in. With `may_repeat`, that plug-in may replace its own part, as
        when a notebook's cell is run again.
        """
        owner = self._origins.get(name)
        if owner is not None and not (may_repeat and owner == origin):
            raise InputError(
                f"there is already a {self.noun} {name!r}, from {owner}; choose another name"
            )
        self._parts[name] = part
        self._origins[name] = origin

    def __getitem__(self, kind: str) -> PartT:
        part = self._parts[kind]
        found: PartT = pkgutil.resolve_name(part) if isinstance(part, str) else part
        return found

    def __contains__(self, kind: object) -> bool:
        # The inherited method would look the part up, and so import it.
        return isinstance(kind, str) and kind in self._parts

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)


MODELS: "Registry[type[ModelSettings]]" = Registry(
    "model",
    "stego.lab.nets.",
    {
        "lattice": "picture.nets:LatticeSettings",
        "blocks": "blocks:BlockSettings",
        "unet": "unet:UNetSettings",
        "message": "message.nets:MessageSettings",
        "mark": "mark.v1:MarkSettings",
        "file": "file:FileSettings",
        "mark-2": "mark.v2:Mark2Settings",
        "file-2": "file:File2Settings",
        "hidden": "hidden:HiddenSettings",
        "hinet": "hinet:HiNetSettings",
        "mbrs": "mbrs:MbrsSettings",
        "custom": "base:CustomSettings",
    },
)
"""The architectures of Hnet and Rnet, which the setting `model.kind` chooses from."""

METHODS: "Registry[type[MethodSettings]]" = Registry(
    "method", "stego.formats.methods:", {"lsb": "Lsb"}, replaceable=["lsb"]
)
"""The ways to hide and reveal that stego does not train.

No stored file refers to a method, so a researcher's own baseline may take a built-in one's name.
"""

FORMATS: "Registry[type[Scheme]]" = Registry(
    "format",
    "stego.formats.",
    {
        "picture-1": "picture:PictureScheme",
        "picture-1-whole-nets": "picture:WholeNetScheme",
        "message-1": "message:MessageScheme",
        "mark-1": "mark.v1:Mark1Scheme",
        "mark-2": "mark.v2:Mark2Scheme",
        "file-1": "file:File1Scheme",
        "file-2": "file:File2Scheme",
        "pictures": "generic:GenericPictureScheme",
        "bits": "generic:GenericBitScheme",
    },
)
"""The container formats.

Existing containers depend on each format for ever, so a change is added as a new version.
"""

TASKS: "Registry[type[Task]]" = Registry(
    "task",
    "stego.lab.tasks.",
    {
        "picture": "pictures:PictureTask",
        "text": "bits:BitTask",
        "mark": "marks:TileTask",
        "chips": "marks:ChipTask",
        "file": "files:FileTask",
    },
)
"""How nets are trained, by the kind of secret that their format is trained for."""

SCORERS: "Registry[type[Scorer]]" = Registry(
    "scorer",
    "stego.lab.scorers.",
    {
        "picture": "pictures:PictureScorer",
        "text": "bits:BitScorer",
        "mark": "bits:MarkScorer",
        "chips": "bits:MarkScorer",
        "file": "pictures:FileScorer",
    },
)
"""How models are scored, by the same names as in `TASKS`."""

ATTACKS: "Registry[type[Attack]]" = Registry(
    "attack",
    "stego.attacks.",
    {
        "none": "base:NoAttack",
        "jpeg": "codecs:JpegAttack",
        "webp": "codecs:WebpAttack",
        "h264": "codecs:H264Attack",
        "h265": "codecs:H265Attack",
        "resize": "scaling:ResizeAttack",
        "fit": "scaling:FitAttack",
        "stretch": "scaling:StretchAttack",
        "crop": "geometric:CropAttack",
        "flip": "geometric:FlipAttack",
        "turn": "geometric:TurnAttack",
        "rotate": "geometric:RotateAttack",
        "perspective": "geometric:PerspectiveAttack",
        "camera": "camera:CameraAttack",
        "border": "overlays:BorderAttack",
        "page": "overlays:PageAttack",
        "caption": "overlays:CaptionAttack",
        "cropout": "patching:CropoutAttack",
        "dropout": "patching:DropoutAttack",
        "noise": "photometric:NoiseAttack",
        "blur": "filters:BlurAttack",
        "sharpen": "filters:SharpenAttack",
        "median": "filters:MedianAttack",
        "brightness": "photometric:BrightnessAttack",
        "contrast": "photometric:ContrastAttack",
        "gamma": "photometric:GammaAttack",
        "saturation": "photometric:SaturationAttack",
        "hue": "photometric:HueAttack",
        "grey": "photometric:GreyAttack",
        "vae": "regeneration:VaeAttack",
        "app-halve": "apps:HalveAttack",
        "app-sample": "apps:SampleAttack",
        "app-boxes": "apps:BoxesAttack",
        "app-feed": "apps:FeedAttack",
        "chain": "chain:ChainAttack",
    },
    replaceable=["h264", "h265"],
)
"""The attacks, by their names in a spec. Plug-ins may have had the video codecs' names first."""

LOSSES: "Registry[type[Loss]]" = Registry(
    "loss",
    "stego.lab.losses:",
    {
        "mse": "Mse",
        "l1": "L1",
        "ssim": "Ssim",
        "ms-ssim": "MsSsim",
        "ycbcr": "YCbCr",
        "masked": "Masked",
        "low-pass": "LowPass",
        "lpips": "Lpips",
        "cross_entropy": "CrossEntropy",
        "log_capacity": "LogCapacity",
    },
    replaceable=["lpips"],
)
"""The training losses. `lpips` is replaceable, since plug-ins had that name before stego did."""

METRICS: "Registry[Metric]" = Registry(
    "metric",
    "stego.lab.",
    {
        "psnr-y": "metrics:luma_psnr",
        "ssim-y": "metrics:luma_ssim",
        "mae": "metrics:mean_absolute_error",
        "rmse": "metrics:root_mean_squared_error",
        "ssimulacra2": "metrics:ssimulacra2",
        "lpips": "pretrained:lpips",
    },
    replaceable=["psnr-y", "ssim-y", "mae", "rmse"],
)
"""The measures of image quality that scoring can add on request.

The first four are replaceable, since a researcher's own definition may differ in scale.
"""

DETECTORS: "Registry[Callable[[], nn.Module]]" = Registry(
    "detector",
    "stego.lab.detectors:",
    {"dct": "DctDetector", "srnet": "SrNet"},
    replaceable=["srnet"],
)
"""The steganalysers that `--detectability` can train."""

SAMPLERS: "Registry[type[SamplerSettings]]" = Registry(
    "sampler",
    "stego.lab.data.samplers:",
    {
        "batch": "BatchSecrets",
        "folder": "FolderSecrets",
        "bits": "BitSecrets",
        "custom": "CustomSecrets",
    },
)
"""The sources of secrets for training, which the setting `secret.kind` chooses from."""

DATASETS: "Registry[type[DatasetSettings]]" = Registry(
    "dataset", "stego.lab.data.settings:", {"custom": "CustomDataset"}
)
"""The datasets of covers that a user's own code provides."""

ADVERSARIES: "Registry[type[AdversarySettings]]" = Registry(
    "adversary", "stego.lab.adversaries:", {"hidden": "HiddenAdversary"}, replaceable=["hidden"]
)
"""The discriminators that Hnet can be trained against."""

CALLBACKS: "Registry[type[CallbackSettings]]" = Registry("callback", "", {})
"""The hooks that plug-ins run during training. None is built in."""
