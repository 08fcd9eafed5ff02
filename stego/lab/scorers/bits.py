"""Bits as secrets: each is right or wrong, and enough right ones make a text exact."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import ArrayLike
from PIL import Image
from torch import Tensor

from stego.attacks.base import AttackedImage
from stego.formats.base import DEFAULT_STRENGTH, ReceivedPhoto, Strength
from stego.formats.bits import is_uncoded
from stego.formats.chosen_bits import CHARACTER_BITS
from stego.formats.text_frame import capacity
from stego.lab.data.holdout import Example
from stego.lab.scorers.base import Outcome, Result, Scorer, Trial
from stego.lab.scorers.payloads import BitAccuracy, CodedPayload, Payload, RawPayload
from stego.lab.scorers.raw_bits import RawBits, raw_bits_of
from stego.secrets import Text
from stego.signal.code import Bits, Logits
from stego.system.terminal import counted

_TEXT_BYTES = 64
_MARK_BYTES = 16
_WRONG_BIT = (255, 40, 40)


@dataclass(frozen=True)
class _BitOutcome(Outcome):
    accuracy: BitAccuracy
    logits: Logits
    bits: Bits

    def metrics(self) -> BitAccuracy:
        return self.accuracy

    def output_and_target(self) -> tuple[Tensor, Tensor]:
        return torch.tensor(self.logits)[None], torch.tensor(self.bits)[None].float()

    def p_value(self) -> float:
        return self.accuracy.p_value

    def caption(self) -> str:
        return f"{self.accuracy.bit_accuracy:.1%}{'' if self.is_found else ', nothing found'}"


class BitScorer(Scorer):
    name = "bits"
    units = "bits right / payloads exact / true positive rate"
    axes: ClassVar = {
        "bit_accuracy": ("Secret", "Share of bits right"),
        "tpr": ("Detection", "True positive rate"),
        "exact": ("Payloads", "Share of payloads exact"),
    }

    @property
    def _raw(self) -> RawBits:
        raw = raw_bits_of(self.scheme)
        assert raw, "a model of files is only scored on a payload of a given size"
        return raw

    @property
    def text_bytes(self) -> int:
        """The length of the texts that are scored: 0 for a model too small for any."""
        return min(_TEXT_BYTES, capacity(self._raw.count, is_keyed=False))

    def check(self, strength: Strength) -> None:
        super().check(strength)
        self._payload(np.random.default_rng(0))

    def _payload(self, random: Generator) -> Payload:
        if self.terms.is_raw or is_uncoded(self.scheme):
            return RawPayload(self._raw, self.text_bytes, self.terms.is_raw, random)
        count = self.terms.payload_bits or CHARACTER_BITS * self.text_bytes
        return CodedPayload(self.scheme, count, self.key, random)

    def sent(self, cover: Example, photo: Example, strength: Strength, random: Generator) -> Trial:
        payload, side, began = self._payload(random), min(cover.image.size), time.perf_counter()
        container = payload.secret and self.hidden(cover.image, payload.secret, strength)
        # A cover that `hide` refuses is scored all the same.
        if not container and payload.raw:
            container = payload.raw.write(cover.image, payload.raw_bits, strength)
        seconds, bits = time.perf_counter() - began, payload.bits

        def outcome_of(received: AttackedImage) -> Outcome:
            accuracy, logits, is_found = payload.read(received.image)
            accuracy = replace(accuracy, exact=None) if self.terms.is_raw else accuracy
            drawn = mosaic(logits > 0, bits, side)
            return _BitOutcome(received.image, drawn, is_found, accuracy, logits, bits)

        return Trial(
            cover,
            Example(counted(len(bits), "bit"), "", mosaic(bits, bits, side)),
            container or cover.image,
            outcome_of,
            secret_is_photo=False,
            can_tell=bool(payload.secret),
            is_refused=not container,
            hide_seconds=seconds,
        )

    def description(self) -> dict[str, Any]:
        payload = self._payload(np.random.default_rng(0))
        text = payload.secret.value if isinstance(payload.secret, Text) else ""
        return {
            "payload_bits": len(payload.bits),
            **({"bits": payload.raw.count} if payload.raw else {}),
            "text_bytes": len(text.encode()),
        }

    def timed_jobs(
        self, cover: Image.Image, photo: Image.Image
    ) -> tuple[Callable[[], Image.Image], Callable[[Image.Image], object]]:
        bits = np.random.default_rng(0).integers(2, size=self._raw.count, dtype=np.uint8)
        hide = partial(self._raw.write, cover, bits, DEFAULT_STRENGTH)
        return hide, lambda container: next(self._raw.readings(ReceivedPhoto(container)))

    @staticmethod
    def cell(metrics: Result, images: int) -> str:
        shares = (f"{metrics[name]:.0%}" for name in ("exact", "tpr") if name in metrics)
        return " / ".join([f"{metrics['bit_accuracy']:.2%}", *shares])


def mosaic(read: ArrayLike, written: ArrayLike, side: int) -> Image.Image:
    """Draws a square of tiles: light for 1, dark for 0, and red where the two differ."""
    is_one = np.asarray(read, dtype=bool)
    columns = math.ceil(math.sqrt(len(is_one)))
    tiles = np.full((columns**2, 3), 255, np.uint8)
    tiles[: len(is_one)] = np.where(is_one[:, None], 200, 60)
    tiles[np.flatnonzero(is_one != np.asarray(written, dtype=bool))] = _WRONG_BIT
    square = Image.fromarray(tiles.reshape(columns, columns, 3))
    return square.resize((side, side), Image.Resampling.NEAREST)


class MarkScorer(BitScorer):
    name = "marks"

    @property
    def text_bytes(self) -> int:
        return _MARK_BYTES
