"""The record of a run's validation photos, which keeps them out of training when it is resumed."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from stego.errors import InputError
from stego.images.finding import Photo
from stego.lab.data.holdout import Example
from stego.system.files import digest_of, size_of

FORMAT_VERSION = 1


class HeldOut(NamedTuple):
    path: str
    """Where it was last seen."""
    label: str | None = None
    size: int | None = None
    sha256: str | None = None

    @classmethod
    def of(cls, example: Example) -> "HeldOut":
        path = Path(example.name)
        return cls(example.name, example.label, size_of(path), digest_of(path))


Record = dict[str, list[HeldOut]]
"""By the setting that named their source: `data.train` or `secret.path`, or else a `val` one.

A dataset's items are under `dataset`, with their count of pixels as `size`.
"""


def record_as_json(record: Record) -> dict[str, Any]:
    sets = {key: [entry._asdict() for entry in entries] for key, entries in record.items()}
    return {"version": FORMAT_VERSION, "sets": sets}


def read_record(path: Path) -> Record:
    try:
        saved = json.loads(path.read_bytes())
        if saved["version"] <= FORMAT_VERSION:
            return {key: [HeldOut(**x) for x in each] for key, each in saved["sets"].items()}
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is damaged; remove it, and val.txt serves in its place") from None
    raise InputError(f"{path} is of a newer format; upgrade stego")


def located(entries: Iterable[HeldOut], candidates: Sequence[Photo]) -> Iterator[Photo | None]:
    """Finds each by its content, or else by its name: `val.txt` alone gives no digest."""
    by_size, by_name = defaultdict(list), {photo.name: photo for photo in candidates}
    for photo in candidates:
        by_size[size_of(photo)].append(photo)
    for entry in entries:
        path = Path(entry.path)
        endings = ("/".join(path.parts[n:]) for n in range(1, len(path.parts)))
        named = [Photo(path.parent, path.name)] * os.path.isfile(path)
        named += [by_name[ending] for ending in endings if ending in by_name]
        copies = (x for x in (*named, *by_size[entry.size]) if digest_of(x) == entry.sha256)
        yield next(chain(copies, named), None)
