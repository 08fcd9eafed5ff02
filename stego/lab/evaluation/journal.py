"""The scores of an evaluation that is under way, from which a stopped one goes on."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from stego.errors import StegoError
from stego.lab.data.holdout import Example
from stego.lab.evaluation.scores import Score, Unmarked
from stego.lab.metrics import Fidelity
from stego.lab.pretrained import SOURCES
from stego.lab.scorers.payloads import BitAccuracy
from stego.plugins import plugin_sources

NAME = "unfinished.jsonl"


class Journal:
    """Each score stands under a digest of all that it depends on."""

    def __init__(self, folder: Path) -> None:
        self._path, self._scores = folder / NAME, dict[str, Score]()
        code = [path.read_bytes() for _, path in sorted(plugin_sources().items())]
        self._setting = repr((code, [os.environ.get(each.variable) for each in SOURCES]))
        for line in self._path.read_bytes().splitlines() if self._path.is_file() else ():
            with suppress(ValueError, TypeError, KeyError):  # The stop may have cut one short.
                digest, fields = json.loads(line)
                self._scores[digest] = _score_of(fields)
        self.reused = 0

    def digest_of(self, setting: object, pictures: Iterable[Example]) -> str:
        digest = hashlib.sha256(ascii((self._setting, setting)).encode())
        for each in (each for picture in pictures for each in picture.each()):
            digest.update(ascii((each.name, each.label, each.image.size)).encode())
            digest.update(each.image.tobytes())
        return digest.hexdigest()

    def earlier_score(self, digest: str) -> Score | None:
        return self._scores.get(digest)

    def record(self, digest: str, score: Score) -> None:
        """Appends a new score, or counts an earlier one as reused."""
        if digest in self._scores:
            self.reused += 1
        else:
            self._add(digest, score)

    def close(self) -> None:
        """Removes the journal once the results are written."""
        self._path.unlink(missing_ok=True)

    def _add(self, digest: str, score: Score) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a", encoding="ascii") as file:
                file.write("\n" + json.dumps([digest, asdict(score)]))
        except OSError as error:
            raise StegoError(f"cannot write {self._path}: {error.strerror}") from None


def _score_of(fields: dict[str, Any]) -> Score:
    if fields["container"] is not None:
        fields["container"] = Fidelity(**fields["container"])
    fields["unmarked"] = [Unmarked(*each) for each in fields["unmarked"]]
    fields["revealed"] = {
        spec: (Fidelity if fields["secret_is_photo"] else BitAccuracy)(**each)
        for spec, each in fields["revealed"].items()
    }
    return Score(**fields)
