"""All the pictures of a run: training covers and secrets, and the validation pairs."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from stego.errors import InputError, naming
from stego.images.finding import Photo, find_photos
from stego.images.reading import UnreadableImage
from stego.lab.data.crops import CropBatches
from stego.lab.data.datasets import Dataset, DatasetCovers, checked_dataset
from stego.lab.data.holdout import (
    Example,
    choose_examples,
    holdout_count,
    paired,
    together,
    without,
)
from stego.lab.data.photo_set import CropSource, PhotoSet, Skipped
from stego.lab.data.samplers import (
    BatchSampler,
    CheckedSampler,
    FolderSampler,
    FolderSecrets,
    SamplerSettings,
    SecretSampler,
)
from stego.lab.data.settings import UNNAMED, DatasetSettings, DataSettings
from stego.lab.data.shards import ShardSchedule
from stego.lab.data.stream import CropStream
from stego.lab.memory import GB
from stego.lab.tasks.base import Task
from stego.lab.tensors import sent_to
from stego.lab.training.dataset_split import DatasetSplit
from stego.lab.training.held_out import HeldOut, Record, located
from stego.system.terminal import counted, remark

_COVERS, _SECRETS = range(2)
_DATASET = "dataset"

Pairs = list[tuple[Example, Example]]
NextBatch = Callable[[], tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class _Split:
    key: str
    candidates: list[Photo]
    val: dict[str, list[Example]]
    held_out: list[os.PathLike[str]]


class RunData:
    """Finds, splits and checks the photos. No held-out file is ever a cover or a secret."""

    def __init__(
        self,
        data: DataSettings,
        secret: SamplerSettings,
        task: Task,
        sampler: SecretSampler | None = None,
        before: Record | None = None,
        dataset: Dataset | None = None,
    ) -> None:
        """`before` is the record of the run that is resumed. `dataset` replaces `data.train`."""
        shapes = task.secret_shapes(data.image_size)
        self._sampler = secret.build(shapes[0]) if sampler is None else sampler
        if self._sampler is not None:
            self._sampler = CheckedSampler(self._sampler, shapes, task.shape_source)
            if any(task.secret_shapes(shape.image_size) != shapes for shape in data.shapes):
                raise InputError(
                    "data.progressive cannot change image_size with your own sampler, "
                    "whose secrets have one size; change only batch_size"
                )
        self._data, self._task = data, task
        self._cache_bytes = data.cache_gb * GB
        self._folder_secrets: tuple[PhotoSet, bool] | None = None
        self.skipped = Skipped()
        self._before = before or {}
        self.record = dict(self._before)

        source = data.covers()
        if isinstance(source, DatasetSettings):
            splits = [self._with_val_sets(_Split("data.train", [], {}, []), "data.val", data.val)]
        else:
            splits = [self._split("data.train", source, "data.val", data.val)]
        if isinstance(secret, FolderSecrets):
            val = {UNNAMED: secret.val} if secret.val else None
            splits.append(self._split("secret.path", secret.path, "secret.val", val))
        held_out = [path for split in splits for path in split.held_out]
        self._val_sets = splits[0].val
        self.covers: CropSource
        if isinstance(source, DatasetSettings):
            self.covers = self._dataset_covers(source.build() if dataset is None else dataset)
        else:
            self.covers = self._training_set(splits[0], held_out)
        self.val_covers = [cover for covers in self._val_sets.values() for cover in covers]
        self.val_secrets: list[Example] = []
        """Empty if each set's covers hide each other."""
        if isinstance(secret, FolderSecrets):
            self._folder_secrets = (self._training_set(splits[1], held_out), secret.flip)
            self.val_secrets = splits[1].val[UNNAMED]
        if self._sampler is not None:
            self.val_secrets = task.validation_secrets(self._sampler, data.val_count, data.val_size)

    @contextmanager
    def batches(
        self, shards: ShardSchedule, seed: int, first_step: int, device: torch.device
    ) -> Iterator[NextBatch]:
        """Starts reading. Each call of the result gives a step's covers and secrets."""
        with ExitStack() as streams:

            def stream(photos: CropSource, flip: bool, purpose: int, augment: bool) -> CropStream:
                batches = CropBatches(photos, shards, flip, (seed, purpose), augment)
                crops = CropStream(batches, first_step, self._data.workers, self.skipped, device)
                return streams.enter_context(closing(crops))

            cover_stream = stream(self.covers, self._data.flip, _COVERS, self._data.augment)
            sampler: SecretSampler = self._sampler or BatchSampler(cover_stream)
            if self._folder_secrets is not None:
                sampler = FolderSampler(stream(*self._folder_secrets, _SECRETS, augment=False))

            def next_batch() -> tuple[Tensor, Tensor]:
                covers, _ = cover_stream.next()
                secrets, _ = sampler.sample(len(covers))
                return covers, self._task.as_hnet_takes(sent_to(secrets, device))

            yield next_batch

    def val_pairs(self) -> dict[str, Pairs]:
        per_cover = self._task.secrets_per_cover
        return {
            name: [(x, together(own)) for x, own in paired(covers, self.val_secrets, per_cover)]
            for name, covers in self._val_sets.items()
        }

    def summary(self) -> list[str]:
        lines = [f"Covers: {len(self.covers):,} training, {len(self.val_covers):,} validation"]
        if self._folder_secrets is not None:
            secrets = self._folder_secrets[0]
            counts = f"{len(secrets):,} training, {len(self.val_secrets):,} validation"
            lines.append(f"Secrets: {counts}, {counted(len(secrets.labels), 'label')}")
        if self.skipped:
            lines.append(f"Skipped: {counted(len(self.skipped), 'unreadable photo')}")
        return lines

    def _split(
        self,
        key: str,
        sources: Sequence[Path],
        val_key: str,
        val_sets: Mapping[str, Sequence[Path]] | None,
    ) -> _Split:
        split = self._with_val_sets(_Split(key, _find(key, sources), {}, []), val_key, val_sets)
        if key in self._before:
            # Also beside a validation set, so that the run can go back to its own.
            own = self._held_out_before(split, val_key, is_needed=not val_sets)
            split.val.update({} if val_sets else {UNNAMED: own})
        elif not val_sets:
            count = holdout_count(len(split.candidates), len({x.label for x in split.candidates}))
            if not count:
                raise InputError(
                    f"{key}: {split.candidates[0].path} is the only photo, so none can be held "
                    f"out; add photos, or set {val_key}"
                )
            split.val[UNNAMED] = self._examples(key, sources, split.candidates, count)
            split.held_out.extend(Path(example.name) for example in split.val[UNNAMED])
            self._note(key, split.val[UNNAMED])
            if any(each.startswith(val_key) for each in self._before):
                remark(f"Without {val_key}, validation is on photos that the run has trained on")
        return split

    def _with_val_sets(
        self, split: _Split, val_key: str, val_sets: Mapping[str, Sequence[Path]] | None
    ) -> _Split:
        for name, val_sources in (val_sets or {}).items():
            set_key = f"{val_key}.{name}" if name else val_key
            pool = _find(set_key, val_sources)
            split.val[name] = self._examples(set_key, val_sources, pool, len(pool))
            split.held_out.extend(pool)
            self._note(set_key, split.val[name])
        return split

    def _dataset_covers(self, given: object) -> DatasetCovers:
        """Returns a dataset's training items. Unless `data.val` is set, it validates on others."""
        dataset, data = checked_dataset(given), self._data
        split = DatasetSplit(dataset, data, self._before.get(_DATASET), self.skipped)
        if split.record:
            self.record[_DATASET] = split.record
        if not data.val:
            self._val_sets = {UNNAMED: split.examples}
        covers = DatasetCovers(dataset, split.held_out, data.largest_crop, data.short_side)
        if not covers:
            raise InputError("no item of the dataset is left to train on; add items")
        with suppress(UnreadableImage):
            covers.item(0, [0])  # So that a wrong type is refused before the run begins.
        return covers

    def _note(self, key: str, examples: Sequence[Example]) -> None:
        self.record[key] = [HeldOut.of(example) for example in examples]
        old, new = ({x.sha256 for x in each.get(key, ())} for each in (self._before, self.record))
        if old - {None} and old != new:
            remark(f"{key} gives other photos than before, so the best weights are sought anew")

    def _held_out_before(self, split: _Split, val_key: str, is_needed: bool) -> list[Example]:
        """Any other photo may have been trained on, so none takes a missing one's place."""
        entries, examples, missing = list(self._before[split.key]), [], []
        for number, photo in enumerate(list(located(entries, split.candidates))):
            split.held_out.extend([photo] if photo else [])
            read = choose_examples([photo] if photo else [], 1, self._data.val_size, self.skipped)
            if not read:
                missing.append(entries[number].path)
                continue
            examples.append(replace(read[0], label=entries[number].label or read[0].label))
            entries[number] = HeldOut.of(examples[-1])
        self.record[split.key] = entries
        if is_needed and not examples:
            raise InputError(
                f"{split.key}: none of the run's validation photos is left, such as {missing[0]}; "
                f"put them back, or set {val_key} to photos that it has not trained on"
            )
        for path in missing if is_needed else ():
            remark(f"The validation photo {path} is missing, so the best weights are sought anew")
        return examples[: self._data.val_count]

    def _examples(
        self, key: str, sources: Sequence[Path], pool: Sequence[Photo], count: int
    ) -> list[Example]:
        data = self._data
        examples = choose_examples(pool, min(count, data.val_count), data.val_size, self.skipped)
        if not examples:
            raise InputError(f"{key}: no photo in {', '.join(map(str, sources))} can be read")
        return examples

    def _training_set(self, split: _Split, held_out: list[os.PathLike[str]]) -> PhotoSet:
        photos, data = without(split.candidates, held_out), self._data
        training = PhotoSet(
            photos, data.largest_crop, data.short_side, self._cache_bytes, self.skipped
        )
        self._cache_bytes = training.unused_cache_bytes
        if not training:
            raise InputError(
                f"{split.key}: no readable photo is left to train on once the validation photos "
                "and their copies are set aside; add photos, or validate on others"
            )
        return training


def _find(key: str, sources: Sequence[Path]) -> list[Photo]:
    with naming(key):
        return list({os.fspath(photo): photo for photo in find_photos(sources)}.values())
