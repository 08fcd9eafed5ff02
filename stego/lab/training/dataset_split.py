"""Which of a dataset's items are held out for validation, and finding them again on resuming."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image
from tqdm import tqdm

from stego.errors import InputError
from stego.images.geometry import centre_square
from stego.images.reading import UnreadableImage
from stego.lab.data.datasets import Dataset, Fingerprint, fingerprint_among, read_item
from stego.lab.data.holdout import Example, holdout_count
from stego.lab.data.photo_set import Skipped
from stego.lab.data.settings import DataSettings
from stego.lab.training.held_out import HeldOut
from stego.system.terminal import remark

_ITEM_NAME = re.compile(r"item (\d+) of (\d+)")


class _Item(NamedTuple):
    place: int
    fingerprint: Fingerprint
    example: Example


class DatasetSplit:
    """Holds a tenth of the items out, or those that the run has held out before."""

    def __init__(
        self,
        dataset: Dataset,
        data: DataSettings,
        before: Sequence[HeldOut] | None,
        skipped: Skipped,
    ) -> None:
        self._dataset = dataset
        self._side = data.val_size
        self._skipped = skipped
        self.record: list[HeldOut] = []
        if before is not None:
            items = self._found_again(before)
        else:
            items = (
                [] if data.val else self._chosen(min(holdout_count(len(dataset)), data.val_count))
            )
        if not (items or data.val):
            raise InputError(
                "the dataset has no item to validate on that the run has not trained on; "
                "add items to a new run, or set data.val"
            )
        self.record += [HeldOut(x.example.name, None, *x.fingerprint) for x in items]
        self.held_out = {item.place: item.fingerprint for item in items}
        self.examples = [item.example for item in items][: data.val_count]

    def _chosen(self, count: int) -> list[_Item]:
        # Not by the run's seed, so that runs are compared on the same items.
        order = np.random.default_rng(0).permutation(len(self._dataset))
        items: list[_Item] = []
        for index, image in self._readable(map(int, order)) if count else ():
            items.append(self._item(index, image))
            if len(items) == count:
                break
        return sorted(items, key=lambda item: item.place)

    def _found_again(self, entries: Sequence[HeldOut]) -> list[_Item]:
        """Finds each by its pixels, or else by its place, if the dataset has kept its length."""
        fingerprints = [Fingerprint(entry.size or 0, entry.sha256 or "") for entry in entries]
        places = [self._place_of(entry) for entry in entries]
        images = self._readable(place for place in places if place is not None)
        in_place = {index: self._item(index, image) for index, image in images}
        by_content = {item.fingerprint: item for item in in_place.values()}
        if sought := set(fingerprints) - by_content.keys():
            by_content |= self._search(sought)
        items = []
        for entry, fingerprint, place in zip(entries, fingerprints, places, strict=True):
            item = None if place is None else in_place.get(place)
            if item is None or item.fingerprint != fingerprint:
                item = by_content.get(fingerprint, item)
            if item is not None:
                items.append(item)
            else:
                self.record.append(entry)
                remark(
                    f"The validation {entry.path} is missing, so the best weights are sought anew"
                )
        return items

    def _search(self, sought: set[Fingerprint]) -> dict[Fingerprint, _Item]:
        found = {}
        indices = range(len(self._dataset))
        bar = tqdm(indices, "Looking for the held-out items", leave=False, delay=2, disable=None)
        for index, image in self._readable(bar):
            if fingerprint := fingerprint_among(image, sought):
                found[fingerprint] = self._item(index, image)
                if len(found) == len(sought):
                    break
        return found

    def _place_of(self, entry: HeldOut) -> int | None:
        name = _ITEM_NAME.fullmatch(entry.path)
        return int(name[1]) if name and int(name[2]) == len(self._dataset) else None

    def _readable(self, indices: Iterable[int]) -> Iterator[tuple[int, Image.Image]]:
        for index in indices:
            try:
                yield index, read_item(self._dataset, index)
            except UnreadableImage as error:
                self._skipped.add(str(error))

    def _item(self, index: int, image: Image.Image) -> _Item:
        name = f"item {index} of {len(self._dataset)}"
        return _Item(
            index, Fingerprint.of(image), Example(name, "", centre_square(image, self._side))
        )
