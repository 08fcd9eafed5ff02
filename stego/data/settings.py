"""The `data` and `secret` settings."""

from typing import Annotated, Any, Literal

from pydantic import Field, WrapValidator

from stego.config.fields import Count, InputPaths, Section, Whole, default_kind

MIN_SIDE = 16
MAX_SIDE = 8192

Side = Annotated[Whole, Field(ge=MIN_SIDE, le=MAX_SIDE)]


def _number_or_auto(value: Any, handler: Any) -> Any:
    try:
        return handler(value)
    except ValueError:
        raise ValueError("should be auto or a whole number from 0 to 256") from None


class DataSettings(Section):
    train: InputPaths
    """The covers: a folder, a text file that lists images, or a list of these."""
    val: InputPaths | None = None
    """Photos to validate on. With null, a tenth of `data.train` is held out."""
    val_count: Count = 100
    """Validate on at most this many covers, and this many secrets."""
    val_size: Side = 256
    """The side of the squares that validation scores, as `stego evaluate --size`."""
    image_size: Side = 64
    """The side of a training crop. Smaller photos are enlarged to it."""
    photo_size: Side | None = 256
    """Shrink photos to this short side (never below the crop) before cropping; null keeps them."""
    flip: bool = True
    """Mirror half of the crops left to right."""
    batch_size: Annotated[Count, Field(le=65536)] = 16
    """Covers per step."""
    workers: Annotated[
        Literal["auto"] | Annotated[Whole, Field(ge=0, le=256)], WrapValidator(_number_or_auto)
    ] = "auto"
    """Processes that read photos. `auto` uses none when all photos are held in memory."""

    @property
    def short_side(self) -> int | None:
        return None if self.photo_size is None else max(self.photo_size, self.image_size)


class BatchSecrets(Section):
    kind: Literal["batch"] = "batch"
    """Each cover hides the next cover of its batch."""


class FolderSecrets(Section):
    kind: Literal["folder"] = "folder"
    """Secrets come from pictures of their own, cropped as the covers are."""
    path: InputPaths
    """The secrets, given as `data.train` is. Subfolders are their labels."""
    val: InputPaths | None = None
    """Secrets to validate on. With null, a tenth of `secret.path` is held out."""
    flip: bool = True
    """Mirror half of the secrets. Turn it off for writing and digits."""


class CustomSecrets(Section):
    kind: Literal["custom"] = "custom"
    """Your own sampler. `stego.fit` sets this when it is given one."""


SecretSettings = Annotated[
    BatchSecrets | FolderSecrets | CustomSecrets,
    Field(discriminator="kind"),
    default_kind("batch"),
]
