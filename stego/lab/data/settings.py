"""The `data` settings."""

from abc import abstractmethod
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    WrapSerializer,
    model_validator,
)

from stego.config.fields import (
    ByKind,
    Count,
    InputPaths,
    Int,
    Part,
    Section,
    dump_paths,
    input_paths,
    word_or_number,
)
from stego.errors import InputError
from stego.registry import DATASETS

MIN_SIDE = 16
MAX_SIDE = 8192
MAX_BATCH = 65536
UNNAMED = ""
"""The name of the validation set, if `data.val` gives none."""

Side = Annotated[Int, Field(ge=MIN_SIDE, le=MAX_SIDE)]


def _with_names(sets: Any) -> Any:
    return sets if isinstance(sets, Mapping) else {UNNAMED: sets}


def _without_empty_name(sets: dict[str, tuple[Path, ...]], dump: Any) -> Any:
    dumped = dump(sets)
    return dumped[UNNAMED] if list(dumped) == [UNNAMED] else dumped


NamedPaths = Annotated[
    dict[str, InputPaths],
    Field(min_length=1),
    BeforeValidator(_with_names),
    WrapSerializer(_without_empty_name),
]


class Shape(NamedTuple):
    """The batches from `step` on."""

    step: int
    image_size: int
    batch_size: int
    """0 for `auto`, until the memory probe has replaced that."""


class ShapeChange(Section):
    step: Count
    image_size: Side | None = None
    batch_size: Annotated[Count, Field(le=MAX_BATCH)] | None = None


class DatasetSettings(Part):
    @abstractmethod
    def build(self) -> Any:
        """Returns an object with `__len__` and `__getitem__`, whose items are pictures."""


class CustomDataset(DatasetSettings):
    kind: Literal["custom"] = "custom"
    """Your own dataset. `stego.fit` sets this when it is given `covers`."""

    def build(self) -> Any:
        raise InputError(
            "data.train.kind is custom: pass your dataset to stego.fit as `covers` in Python"
        )


def _paths_or_dataset(value: Any) -> Any:
    if isinstance(value, Mapping | DatasetSettings):
        return ByKind(DATASETS, "custom").checked(value)
    return None if value is None else input_paths(value)


def _dump_covers(value: Any, info: SerializationInfo) -> Any:
    if isinstance(value, DatasetSettings):
        return value.model_dump(mode=info.mode)
    return value and dump_paths(value)


_Covers = Annotated[
    tuple[Path, ...] | DatasetSettings | None,
    PlainValidator(_paths_or_dataset),
    PlainSerializer(_dump_covers),
]


class DataSettings(Section):
    train: _Covers = None
    """The covers: a folder, a text file that lists images, a list of these, or
    [a dataset](own-parts.md#datasets). A run needs them."""
    val: NamedPaths | None = None
    """Photos to validate on, or named sets of them. With null, a tenth of `data.train`."""
    val_count: Count = 100
    """Validate on at most this many covers of each set, and this many secrets."""
    val_size: Side = 256
    """The side of the squares that validation scores, as `stego evaluate --size`."""
    image_size: Side = 64
    """The side of a training crop. Smaller photos are enlarged to it."""
    photo_size: Side | None = 256
    """Shrink photos to this short side (never below a crop) before cropping; null keeps them."""
    flip: bool = True
    """Mirror half of the crops left to right."""
    augment: bool = False
    """For few photos: give covers random quarter turns, and shuffle the colours of half."""
    batch_size: Annotated[Literal["auto"] | Int, word_or_number("auto", 1, MAX_BATCH)] = 16
    """Covers that go through the nets at once, in each process. `auto` is the most that fit."""
    progressive: tuple[ShapeChange, ...] = ()
    """Later sizes: entries of a `step`, with the `image_size` or `batch_size` from then on."""
    workers: Annotated[Literal["auto"] | Int, word_or_number("auto", 0, 256)] = "auto"
    """Processes that read photos. `auto` uses none when all photos are held in memory."""
    cache_gb: Annotated[float, Field(ge=0)] = 1.0
    """The most memory that decoded training photos may take, in each process."""

    @model_validator(mode="after")
    def _changes_in_order(self) -> Self:
        if any(first.step >= second.step for first, second in pairwise(self.progressive)):
            raise ValueError("the steps of data.progressive should rise")
        return self

    def covers(self) -> tuple[Path, ...] | DatasetSettings:
        """Returns `train`, which settings may leave out until a run needs it."""
        if self.train is None:
            raise InputError(
                "data.train is missing; add it to the file, or pass --set data.train=..."
            )
        return self.train

    @property
    def shapes(self) -> list[Shape]:
        shapes = [Shape(0, self.image_size, 0 if self.batch_size == "auto" else self.batch_size)]
        for change in self.progressive:
            shapes.append(shapes[-1]._replace(**change.model_dump(exclude_none=True)))
        return shapes

    @property
    def largest_crop(self) -> int:
        return max(shape.image_size for shape in self.shapes)

    @property
    def short_side(self) -> int | None:
        return None if self.photo_size is None else max(self.photo_size, self.largest_crop)
