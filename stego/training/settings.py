"""A run's settings, composed of each part's own."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import AfterValidator, Field, model_validator

from stego.attacks.jpeg.attack import JpegAttack
from stego.attacks.mix import AttackSettings
from stego.attacks.specs import parse_attack
from stego.bundled import bundled_configs
from stego.config.checking import check_settings
from stego.config.fields import Count, Positive, Section, Whole
from stego.config.overrides import apply_overrides
from stego.config.reader import read_yaml
from stego.data.settings import BatchSecrets, DataSettings, SecretSettings
from stego.errors import InputError
from stego.models import ModelSettings
from stego.models.blocks import BlockSettings
from stego.training.schedules import LinearSchedule, ScheduleSettings

FORMAT_VERSION = 1

_LIMITS = ("epochs", "max_steps", "max_minutes")
_EPOCHS_WITHOUT_LIMIT = 100

Momentum = Annotated[float, Field(ge=0, lt=1)]


def _real_attack(spec: str) -> str:
    try:
        parse_attack(spec)
    except InputError as error:
        raise ValueError(f"should be a real attack ({error})") from None
    return spec


def _known_version(version: int) -> int:
    if version > FORMAT_VERSION:
        raise ValueError(f"should be at most {FORMAT_VERSION} (a newer stego wrote this file)")
    return version


class TrainSettings(Section):
    epochs: Count | None = None
    """Training ends at the first limit reached; null lifts one. With none named, 100 epochs."""
    max_steps: Count | None = None
    """A limit in steps."""
    max_minutes: Positive | None = None
    """A limit in time, validation included. A run that it shapes is not repeatable."""
    steps_per_epoch: Count | None = None
    """Steps between validations. With null, an epoch shows each training photo once."""
    lr: Positive = 3e-3
    """The peak learning rate."""
    rnet_lr: Positive | None = None
    """Rnet's own rate. With null, it has `train.lr` too."""
    adam_betas: tuple[Momentum, Momentum] = (0.9, 0.99)
    """For both nets' Adam optimizers."""
    schedule: ScheduleSettings = LinearSchedule()
    beta: Positive = 0.75
    """The loss is `loss_h + beta * loss_r`. More gives a better secret and a worse container."""
    clip_norm: Positive | None = 1.0
    """Clip the gradient of both nets together to this norm; null does not clip."""
    cover_jpeg: bool = False
    """Put each cover through JPEG before hiding in it, as real covers have been."""
    cover_quality: Annotated[Count, Field(le=100)] = 80
    """The quality of that JPEG."""
    val_attack: Annotated[str, AfterValidator(_real_attack)] = "jpeg:80"
    """The real attack that validation applies, written as for `stego evaluate`."""
    log_every: Count = 100
    """Steps between loss lines on the console. The files get every step."""
    picture_every: Count = 1000
    """Steps between result grids. The last step has one too."""
    checkpoint_every: Count = 1000
    """Steps between checkpoints. The last step has one too."""

    @model_validator(mode="before")
    @classmethod
    def _default_limit(cls, values: Any) -> Any:
        if isinstance(values, Mapping | None) and not any(key in (values or {}) for key in _LIMITS):
            return {"epochs": _EPOCHS_WITHOUT_LIMIT, **(values or {})}
        return values

    @model_validator(mode="after")
    def _ends(self) -> Self:
        if not any(getattr(self, key) for key in _LIMITS):
            raise ValueError("set one of train.epochs, train.max_steps and train.max_minutes")
        return self


class Settings(Section):
    """Everything that a run depends on. Get one from `stego.load_settings`."""

    version: Annotated[Count, AfterValidator(_known_version)] = FORMAT_VERSION
    """The format version of the settings, and of a run folder that holds them."""
    seed: Annotated[Whole, Field(ge=0, lt=2**63)] = 0
    """Decides the initial weights, the crops and the attacks."""
    out_dir: Path | None = None
    """The run folder, relative to the working directory. With null, a new one under `runs/`."""
    device: str = "auto"
    """`auto`, `cpu`, `cuda`, `cuda:N` or `mps`."""
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    """`auto`, `fp32`, `bf16` or `fp16`."""
    data: DataSettings = Field({}, validate_default=True)
    secret: SecretSettings = BatchSecrets()
    model: ModelSettings = BlockSettings()
    attacks: Annotated[tuple[AttackSettings, ...], Field(min_length=1)] = (JpegAttack(),)
    train: TrainSettings = TrainSettings()

    @model_validator(mode="after")
    def _secret_differs_from_cover(self) -> Self:
        if isinstance(self.secret, BatchSecrets) and self.data.batch_size < 2:
            raise ValueError(
                "data.batch_size should be at least 2 when secret.kind is batch, "
                "or each cover would hide itself"
            )
        return self


Config = Settings | Mapping[str, Any] | str | os.PathLike[str]


def load_settings(config: Config, overrides: Mapping[str, Any] | None = None) -> Settings:
    """Check a bundled recipe, a YAML file or a mapping, with overrides such as `{"seed": 1}`."""
    source = "settings"
    if isinstance(config, Settings):
        values: Mapping[str, Any] = config.model_dump(mode="json")
    elif isinstance(config, Mapping):
        values = config
    else:
        values, source = read_yaml(_config_path(config)), os.fspath(config)
    if overrides:
        values, source = apply_overrides(values, overrides), f"{source} with its overrides"
    return check_settings(Settings, values, source)


def settings_yaml(settings: Settings) -> str:
    """Every setting but `out_dir`, so that passing the text back starts a run of its own."""
    values = settings.model_dump(mode="json", exclude={"out_dir"})
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True, width=2**16)


def _config_path(config: str | os.PathLike[str]) -> Path:
    bundled = bundled_configs()
    if isinstance(config, str) and config in bundled:
        return bundled[config]
    path = Path(config).expanduser()
    if not os.path.exists(path):
        raise InputError(f"{path} is neither a file nor a bundled recipe ({', '.join(bundled)})")
    return path
