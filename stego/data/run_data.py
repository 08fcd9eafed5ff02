"""All the pictures of a run: training covers and secrets, and the validation pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import torch

from stego.data.crops import CropBatches, CropStream
from stego.data.finding import Photo, find_photos
from stego.data.holdout import Example, choose_examples, holdout_count, without
from stego.data.photo_set import PhotoSet, Skipped
from stego.data.secrets import BatchSampler, CheckedSampler, FolderSampler, SecretSampler
from stego.data.settings import CustomSecrets, DataSettings, FolderSecrets, SecretSettings
from stego.errors import InputError
from stego.images import centre_square
from stego.tensors import to_images
from stego.terminal import counted

_COVERS, _SECRETS = range(2)


@dataclass(frozen=True)
class _Split:
    key: str
    candidates: list[Photo]
    val: list[Example]
    held_out: list[Path]


class RunData:
    """Finds, splits and checks the photos. No held-out file is ever a cover or a secret."""

    def __init__(
        self, data: DataSettings, secret: SecretSettings, sampler: SecretSampler | None = None
    ) -> None:
        if isinstance(secret, CustomSecrets) and sampler is None:
            raise InputError("secret.kind is custom: pass your sampler to stego.fit in Python")
        self._data = data
        self._own_sampler = None if sampler is None else CheckedSampler(sampler, data.image_size)
        self._folder_secrets: tuple[PhotoSet, bool] | None = None
        self.skipped = Skipped()

        splits = [self._split("data.train", data.train, "data.val", data.val)]
        if isinstance(secret, FolderSecrets):
            splits.append(self._split("secret.path", secret.path, "secret.val", secret.val))
        held_out = [path for split in splits for path in split.held_out]
        self.covers = self._training_set(splits[0], held_out)
        self.val_covers = splits[0].val
        if isinstance(secret, FolderSecrets):
            self._folder_secrets = (self._training_set(splits[1], held_out), secret.flip)
        self.val_secrets = splits[-1].val
        if self._own_sampler is not None:
            self.val_secrets = self._sample_val_secrets(self._own_sampler)

    def streams(self, seed: int, first_step: int) -> tuple[CropStream, SecretSampler]:
        """The covers and the secret sampler, both about to give `first_step`'s batch."""

        def stream(photos: PhotoSet, flip: bool, purpose: int) -> CropStream:
            batches = CropBatches(photos, self._data.batch_size, flip, (seed, purpose))
            return CropStream(batches, first_step, self._data.workers, self.skipped)

        covers = stream(self.covers, self._data.flip, _COVERS)
        if self._folder_secrets is not None:
            return covers, FolderSampler(stream(*self._folder_secrets, _SECRETS))
        return covers, self._own_sampler or BatchSampler(covers)

    def val_pairs(self) -> list[tuple[Example, Example]]:
        """Cover i with secret i + 1, the shorter list repeating."""
        count = max(len(self.val_covers), len(self.val_secrets))
        secrets = islice(cycle(self.val_secrets), 1, count + 1)
        return list(zip(cycle(self.val_covers), secrets))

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
        self, key: str, sources: Sequence[Path], val_key: str, val_sources: Sequence[Path] | None
    ) -> _Split:
        photos = _find(key, sources)
        pool = _find(val_key, val_sources) if val_sources else photos
        count = min(self._data.val_count, len(pool) if val_sources else holdout_count(photos))
        if not count:
            raise InputError(
                f"{key}: {photos[0].path} is the only photo, so none can be held out; "
                f"add photos, or set {val_key}"
            )
        val = choose_examples(pool, count, self._data.val_size, self.skipped)
        if not val:
            where = ", ".join(map(str, val_sources or sources))
            raise InputError(f"{val_key if val_sources else key}: no photo in {where} can be read")
        if val_sources:
            return _Split(key, photos, val, [photo.path for photo in pool])
        return _Split(key, photos, val, [Path(example.name) for example in val])

    def _training_set(self, split: _Split, held_out: list[Path]) -> PhotoSet:
        photos = without(split.candidates, held_out)
        training = PhotoSet(photos, self._data.image_size, self._data.short_side, self.skipped)
        if not training:
            raise InputError(
                f"{split.key}: no readable photo is left to train on once the validation photos "
                "and their copies are set aside; add photos, or validate on others"
            )
        return training

    def _sample_val_secrets(self, sampler: CheckedSampler) -> list[Example]:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            secrets, labels = sampler.sample(self._data.val_count)
        return [
            Example(f"secret {index}", str(label), centre_square(image, self._data.val_size))
            for index, (image, label) in enumerate(zip(to_images(secrets), labels, strict=True))
        ]


def _find(key: str, sources: Sequence[Path]) -> list[Photo]:
    try:
        return list({photo.path: photo for photo in find_photos(sources)}.values())
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
