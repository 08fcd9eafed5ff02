"""A run's settings, composed of each part's own."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from stego.attacks.base import AnyAttack
from stego.attacks.chain import parse_attack
from stego.catalog import cards, versions_of
from stego.config.checking import check_settings
from stego.config.fields import Count, InputPath, Int, Positive, Section, word_or_number
from stego.config.overrides import apply_overrides
from stego.config.recipes import read_recipe
from stego.errors import InputError
from stego.lab.adversaries import AdversaryLoss, AnyAdversary
from stego.lab.callbacks import AnyCallback
from stego.lab.data.samplers import AnySampler, BatchSecrets
from stego.lab.data.settings import DataSettings
from stego.lab.losses import Losses
from stego.lab.nets.base import AnyModel
from stego.lab.training.optim.optimizers import AdamSettings, AnyOptimizer, Momentum
from stego.lab.training.optim.schedules import AnySchedule, LinearSchedule
from stego.lab.training.phases import Phase, Timeline

FORMAT_VERSION = 1

_LIMITS = ("epochs", "max_steps", "max_minutes")
_EPOCHS_WITHOUT_LIMIT = 100

# Far past any rate that trains, and short of where the optimizers' own arithmetic overflows.
Rate = Annotated[float, Field(gt=0, le=1e12)]
_Prefix = Annotated[str, Field(min_length=1)]

_MOST_PHASES = 1000


def _real_attack(spec: str) -> str:
    try:
        parse_attack(spec)
    except InputError as error:
        raise ValueError(f"should be a real attack ({error})") from None
    return spec


def _shipped_or_path(model: Any) -> Any:
    """Older runs stored a shipped model as the path of its own file, which it may now share."""
    by_path = {str(card.path.with_suffix(".safetensors")): card.name for card in cards()}
    shipped = versions_of(by_path.get(str(model), model))
    return shipped[-1].weights_file if shipped else model


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value or []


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
    start_from: Annotated[InputPath, BeforeValidator(_shipped_or_path)] | None = None
    """A shipped model, a run folder or a weights file, whose weights a new run starts with."""
    lr: Rate = 3e-3
    """The peak learning rate."""
    rnet_lr: Rate | None = None
    """Rnet's own rate. With null, it has `train.lr` too."""
    optimizer: AnyOptimizer = AdamSettings()
    schedule: AnySchedule = LinearSchedule()
    average: Momentum | None = None
    """Validate and save a moving average of the weights, with this decay, such as 0.999."""
    freeze: Annotated[tuple[_Prefix, ...], BeforeValidator(_as_list)] = ()
    """What keeps its weights and statistics: `hnet`, `rnet`, or prefixes of parameters' names."""
    accumulate: Annotated[Count, Field(le=4096)] = 1
    """Batches whose gradients are averaged for each step."""
    beta: Positive = 0.75
    """The loss is `loss_h + beta * loss_r`. More gives a better secret and a worse container."""
    container_loss: Losses | None = None
    """A list of [losses](#losses), whose weighted sum is `loss_h`. With null, `mse`."""
    secret_loss: Losses | None = None
    """The same for `loss_r`. With null, `mse` for pictures, and `train.bit_loss` for bits."""
    bit_loss: Literal["cross_entropy", "mse", "log_capacity"] = "cross_entropy"
    """`loss_r` for bits: `cross_entropy`; HiDDeN's `mse`; or `log_capacity`, for the weakest."""
    adversarial: Annotated[float, Field(ge=0)] = 0.0
    """Above 0, an adversary learns to spot containers, and this weighs Hnet's loss to it."""
    adversary: AnyAdversary = Field({}, validate_default=True)
    """`hidden`, for HiDDeN's, or [a plug-in's](plugins.md#the-parts)."""
    adversary_loss: AdversaryLoss = "logistic"
    """`logistic`, `hinge`, or `wasserstein` with a gradient penalty."""
    adversary_lr: Rate | None = None
    """The adversary's own rate. With null, it has `train.lr` too."""
    clip_norm: Positive | None = 1.0
    """Clip the gradient of both nets together to this norm; null does not clip."""
    loss_scale: Annotated[
        Literal["dynamic"] | float, word_or_number("dynamic", 1, 2**24, "number")
    ] = "dynamic"
    """In fp16, the loss is multiplied by this before the backward pass: `dynamic`, or a number."""
    max_skips: Count = 50
    """Stop after this many non-finite steps in a row. A dynamic scale may need 16 to settle."""
    memory_gb: Positive | None = None
    """The most memory that each process may need on its device. With null, what is free."""
    compile: bool = False
    """[Compile](devices.md#compiling) the nets, attacks and losses. A CPU needs a C++ compiler."""
    cover_jpeg: bool = False
    """Put each cover through JPEG before hiding in it, as real covers have been."""
    cover_quality: Annotated[Count, Field(le=100)] = 80
    """The quality of that JPEG."""
    val_attack: Annotated[str, AfterValidator(_real_attack)] = "jpeg:80"
    """The real attack that validation applies, written as for `stego evaluate`."""
    log_every: Count = 100
    """Steps between loss lines on the console, and TensorBoard's. The files get every step."""
    tensorboard: bool = False
    """Also log for TensorBoard, in the run folder. It needs `stego[tensorboard]`."""
    callbacks: tuple[AnyCallback, ...] = ()
    """[Plug-ins' callbacks](own-parts.md#callbacks), which get each record of `metrics.jsonl`."""
    picture_every: Count = 1000
    """Steps between result grids. The last step has one too."""
    checkpoint_every: Count = 1000
    """Steps between checkpoints. The last step has one too."""
    keep_checkpoints: Annotated[Int, Field(ge=2)] = 3
    """How many of the newest checkpoints are kept."""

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
    seed: Annotated[Int, Field(ge=0, lt=2**63)] = 0
    """Decides the initial weights, the crops and the attacks."""
    out_dir: Path | None = None
    """The run folder, relative to the working directory. With null, a new one under `runs/`."""
    device: str = "auto"
    """`auto`, `cpu`, `cuda`, `cuda:N` or `mps`."""
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    """`auto`, `fp32`, `bf16` or `fp16`."""
    data: DataSettings = Field({}, validate_default=True)
    secret: AnySampler = BatchSecrets()
    model: AnyModel = Field({}, validate_default=True)
    attacks: tuple[AnyAttack, ...] = Field(({},), min_length=1, validate_default=True)
    train: TrainSettings = Field({}, validate_default=True)
    phases: Annotated[
        tuple[Phase, ...], BeforeValidator(_as_list), Field(max_length=_MOST_PHASES)
    ] = ()
    """[Later changes](training.md#phases): entries of a `step`, what to `set`, and any `ramp`."""

    @model_validator(mode="after")
    def _secret_differs_from_cover(self) -> Self:
        per_step = (shape.batch_size * self.train.accumulate for shape in self.data.shapes)
        if isinstance(self.secret, BatchSecrets) and 1 in per_step:
            raise ValueError(
                "data.batch_size should be at least 2 when secret.kind is batch, "
                "or each cover would hide itself"
            )
        return self

    @model_validator(mode="after")
    def _phases_are_sound(self) -> Self:
        # Stored as they were checked: YAML gives text for every value, and may give any order.
        object.__setattr__(self, "phases", tuple(Timeline(self).phases))
        return self

    def with_batch_size(self, batch_size: int | str) -> Self:
        data = self.data.model_copy(update={"batch_size": batch_size})
        return self.model_copy(update={"data": data})


Config = Settings | Mapping[str, Any] | str | os.PathLike[str]


def load_settings(config: Config, overrides: Mapping[str, Any] | None = None) -> Settings:
    """Checks a bundled recipe, a YAML file or a mapping, with overrides such as `{"seed": 1}`."""
    source = "settings"
    if isinstance(config, Settings):
        values: Mapping[str, Any] = config.model_dump(mode="json")
    elif isinstance(config, Mapping):
        values = config
    else:
        values, source = read_recipe(config), os.fspath(config)
    if overrides:
        values, source = apply_overrides(values, overrides), f"{source} with its overrides"
    return check_settings(Settings, values, source)


def settings_yaml(settings: Settings) -> str:
    """Every setting but `out_dir`, so that passing the text back starts a run of its own."""
    values = settings.model_dump(mode="json", exclude={"out_dir"})
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True, width=2**16)
