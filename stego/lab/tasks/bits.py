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
from stego.formats.bits import BitCoder, is_uncoded
from stego.formats.chosen_bits import CHARACTER_BITS
from stego.formats.coder import DEFAULT_STRENGTH, Received, Strength
from stego.formats.text_frame import capacity
from stego.lab.attacks.geometric import AttackedBatch
from stego.lab.data.holdout import Example
from stego.lab.nets.base import at_fixed_size, padded
from stego.lab.tasks.base import Outcome, Result, Rnet, Task, Trial
from stego.lab.tasks.payloads import BitAccuracy, CodedPayload, Payload, RawPayload
from stego.lab.tensors import to_tensor
from stego.secrets import Text
from stego.signal.code import Bits, Logits
from stego.system.terminal import counted

_TEXT_BYTES = 64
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


class BitTask(Task[BitCoder]):
    name = default_sampler = "bits"
    nets_remedy = "set model.kind to message, hidden or mbrs, or give your rnet an attribute `bits`"
    shape_source = "rnet.bits"
    units = "bits right / payloads exact / true positive rate"
    axes: ClassVar = {
        "bit_accuracy": ("Secret", "Share of bits right"),
        "tpr": ("Detection", "True positive rate"),
        "exact": ("Payloads", "Share of payloads exact"),
    }

    @property
    def text_bytes(self) -> int:
        """The length of the texts that are scored: 0 for a model too small for any."""
        return min(_TEXT_BYTES, capacity(self.coder.bits, is_keyed=False))

    def secret_shapes(self, side: int) -> list[tuple[int, ...]]:
        return [(self.coder.bits,)]

    def reveal_batch(self, rnet: Rnet, attacked: AttackedBatch, secrets: Tensor) -> Tensor:
        contract = self.coder.runtime.rnet_contract
        return rnet(padded(contract, at_fixed_size(contract, attacked.image))).float()

    def batch_metrics(self, revealed: Tensor, secrets: Tensor) -> dict[str, Tensor]:
        return {"bit_accuracy": bit_accuracy(revealed, secrets)}

    def as_images(self, secrets: Tensor, revealed: Tensor, side: int) -> tuple[Tensor, Tensor]:
        return bit_mosaics(secrets, revealed, side)

    def check(self, strength: Strength) -> None:
        super().check(strength)
        self._payload(np.random.default_rng(0))

    def _payload(self, random: Generator) -> Payload:
        if self.terms.is_raw or is_uncoded(self.coder):
            return RawPayload(self.coder, self.text_bytes, self.terms.is_raw, random)
        count = self.terms.payload_bits or CHARACTER_BITS * self.text_bytes
        return CodedPayload(self.coder, count, self.key, random)

    def sent(self, cover: Example, photo: Example, strength: Strength, random: Generator) -> Trial:
        payload, side, began = self._payload(random), min(cover.image.size), time.perf_counter()
        container = payload.secret and self.hidden(cover.image, payload.secret, strength)
        # A cover that `hide` refuses is scored all the same.
        if not container and payload.raw:
            container = _with_bits(*payload.raw, cover.image, strength)
        seconds, bits = time.perf_counter() - began, payload.bits

        def outcome_of(received: AttackedImage) -> Outcome:
            accuracy, logits, is_found = payload.read(received.image)
            accuracy = replace(accuracy, exact=None) if self.terms.is_raw else accuracy
            mosaic = _mosaic(logits > 0, bits, side)
            return _BitOutcome(received.image, mosaic, is_found, accuracy, logits, bits)

        return Trial(
            cover,
            Example(counted(len(bits), "bit"), "", _mosaic(bits, bits, side)),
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
            **({"bits": len(payload.raw[1])} if payload.raw else {}),
            "text_bytes": len(text.encode()),
        }

    def timed_jobs(
        self, cover: Image.Image, photo: Image.Image
    ) -> tuple[Callable[[], Image.Image], Callable[[Image.Image], object]]:
        bits = np.random.default_rng(0).integers(2, size=self.coder.bits, dtype=np.uint8)
        hide = partial(_with_bits, self.coder, bits, cover, DEFAULT_STRENGTH)
        return hide, lambda container: next(self.coder.readings(Received(container)))

    @staticmethod
    def cell(metrics: Result, images: int) -> str:
        shares = (f"{metrics[name]:.0%}" for name in ("exact", "tpr") if name in metrics)
        return " / ".join([f"{metrics['bit_accuracy']:.2%}", *shares])


def _with_bits(coder: BitCoder, bits: Bits, cover: Image.Image, strength: Strength) -> Image.Image:
    return next(iter(coder.write_bits(cover, bits, strength))).container


def repeated_to(count: int, bits: Tensor) -> Tensor:
    return bits.repeat(1, -(-count // bits.shape[1]))[:, :count].contiguous()


def bit_accuracy(logits: Tensor, bits: Tensor) -> Tensor:
    return ((logits > 0) == (bits > 0.5)).float().mean()


def bit_mosaics(bits: Tensor, logits: Tensor, side: int) -> tuple[Tensor, Tensor]:
    written = (bits > 0.5).numpy(force=True)

    def mosaics(rows: ArrayLike) -> Tensor:
        pairs = zip(np.asarray(rows), written, strict=True)
        return torch.cat([to_tensor(_mosaic(*pair, side)) for pair in pairs])

    return mosaics(written), mosaics((logits > 0).numpy(force=True))


def _mosaic(read: ArrayLike, written: ArrayLike, side: int) -> Image.Image:
    """Draws a square of tiles: light for 1, dark for 0, and red where the two differ."""
    is_one = np.asarray(read, dtype=bool)
    columns = math.ceil(math.sqrt(len(is_one)))
    tiles = np.full((columns**2, 3), 255, np.uint8)
    tiles[: len(is_one)] = np.where(is_one[:, None], 200, 60)
    tiles[np.flatnonzero(is_one != np.asarray(written, dtype=bool))] = _WRONG_BIT
    mosaic = Image.fromarray(tiles.reshape(columns, columns, 3))
    return mosaic.resize((side, side), Image.Resampling.NEAREST)
