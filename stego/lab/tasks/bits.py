"""Bits as secrets: each is right or wrong, and enough right ones make a text exact."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image
from torch import Tensor

from stego.attacks.base import Attack
from stego.formats.bits import BitCoder
from stego.formats.coder import DEFAULT_STRENGTH, Received, Strength
from stego.formats.text_frame import capacity
from stego.images.arrays import checksum
from stego.lab.attacks.geometric import AttackedBatch
from stego.lab.data.holdout import Example
from stego.lab.metrics import Metrics
from stego.lab.nets.base import at_fixed_size, padded
from stego.lab.tasks.base import Outcome, Result, Rnet, Task, Trial
from stego.lab.tensors import to_tensor
from stego.secrets import Text
from stego.signal.code import Bits, Logits
from stego.system.terminal import counted

_TEXT_BYTES = 64
_WRONG_BIT = (255, 40, 40)


@dataclass(frozen=True)
class BitAccuracy(Metrics):
    bit_accuracy: float
    exact_texts: float | None
    """The share of texts that came back exactly. None if the bits are too few for a text."""

    @property
    def error(self) -> float:
        return 1 - self.bit_accuracy

    def as_dict(self) -> dict[str, float]:
        texts = {} if self.exact_texts is None else {"exact_texts": self.exact_texts}
        return {"bit_accuracy": self.bit_accuracy, **texts}

    def __str__(self) -> str:
        texts = "" if self.exact_texts is None else f", {self.exact_texts:.0%} of texts"
        return f"{self.bit_accuracy:.2%} of bits{texts}"


@dataclass(frozen=True)
class _BitOutcome(Outcome):
    accuracy: BitAccuracy
    logits: Logits
    bits: Bits

    def metrics(self) -> BitAccuracy:
        return self.accuracy

    def output_and_target(self) -> tuple[Tensor, Tensor]:
        return torch.tensor(self.logits)[None], torch.tensor(self.bits)[None].float()

    def caption(self) -> str:
        return f"{self.accuracy.bit_accuracy:.1%}{'' if self.is_found else ', no text'}"


class BitTask(Task[BitCoder]):
    name = default_sampler = "bits"
    nets_remedy = "set model.kind to message, hidden or mbrs, or give your rnet an attribute `bits`"
    shape_source = "rnet.bits"
    units = "bits right / texts exact"
    axes: ClassVar = {
        "bit_accuracy": ("Secret", "Share of bits right"),
        "exact_texts": ("Texts", "Share of texts exact"),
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

    def trial(
        self, cover: Example, photo: Example, attacks: Mapping[str, Attack], strength: Strength
    ) -> Trial:
        """Hides the bits of a random text, which are as good as random. The cover decides it."""
        coder, random = self.coder, np.random.default_rng(checksum(cover.image))
        text = "".join(map(chr, random.integers(128, size=self.text_bytes)))
        count = coder.bits
        bits = coder.encode(text, None) if text else random.integers(2, size=count, dtype="B")
        sent = coder.as_named(Text(text)) if text else None
        verified = sent and self.hidden(cover.image, sent, strength)
        # A cover that `hide` refuses is scored all the same.
        container = verified or self._with_bits(cover.image, bits, strength)
        side, outcomes = min(cover.image.size), {}
        for spec, attack in attacks.items():
            attacked = attack.on_image(container, cover.image).image
            readings = coder.readings(Received(attacked))
            logits = next(readings)
            found = sent and next(coder.decode(chain([logits], readings), None))
            read, is_found = logits > 0, isinstance(found, Text | None)
            accuracy = BitAccuracy(float((read == bits).mean()), found == sent if sent else None)
            mosaic = _mosaic(read, bits, side)
            outcomes[spec] = _BitOutcome(attacked, mosaic, is_found, accuracy, logits, bits)
        secret = Example(counted(count, "bit"), "", _mosaic(bits, bits, side))
        return Trial(cover, secret, container, outcomes, secret_is_photo=False, can_tell=bool(text))

    def _with_bits(self, cover: Image.Image, bits: Bits, strength: Strength) -> Image.Image:
        return next(iter(self.coder.write_bits(cover, bits, strength))).container

    def description(self) -> dict[str, Any]:
        return {"bits": self.coder.bits, "text_bytes": self.text_bytes}

    def timed_jobs(
        self, cover: Image.Image, photo: Image.Image
    ) -> tuple[Callable[[], Image.Image], Callable[[Image.Image], object]]:
        bits = np.random.default_rng(0).integers(2, size=self.coder.bits, dtype=np.uint8)
        hide = partial(self._with_bits, cover, bits, DEFAULT_STRENGTH)
        return hide, lambda container: next(self.coder.readings(Received(container)))

    @staticmethod
    def cell(metrics: Result, images: int) -> str:
        texts = f" / {metrics['exact_texts']:.0%}" if "exact_texts" in metrics else ""
        return f"{metrics['bit_accuracy']:.2%}{texts}"

    @staticmethod
    def table(result: Result, titles: Mapping[str, str]) -> list[str]:
        length, indent = result["text_bytes"], " " * max(map(len, titles.values()))
        texts = f"texts of {counted(length, 'byte')}" if length else "too few for a text"
        lines = ["", f"{counted(result['bits'], 'raw bit')}, {texts}"]
        lines.append(f"{indent}     Bits   Texts     Worst  Worst image")
        for spec, row in result["attacks"].items():
            exact = f"{row['exact_texts']:.1%}" if "exact_texts" in row else "-"
            worst = f"{row['worst']['bit_accuracy']:8.2%}  {Path(row['worst']['image']).name}"
            lines.append(f"{titles[spec]}  {row['bit_accuracy']:7.2%}  {exact:>6}  {worst}")
        return lines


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
