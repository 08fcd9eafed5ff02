"""One run of every measurement."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from statistics import fmean, median
from typing import Any

import numpy as np
from PIL import Image

from stego.bench.jpeg import BATCH, time_jpeg
from stego.bench.timing import time_jobs
from stego.bundled import SAMPLES
from stego.codec.bits import BitCoder
from stego.codec.model import Model
from stego.codec.strengths import DEFAULT_STRENGTH
from stego.data.finding import find_photos
from stego.data.holdout import read_example
from stego.devices import describe_device
from stego.memory import peak_memory
from stego.models.nets import count_parameters
from stego.training.plan import Plan
from stego.training.tuning import fastest_convolutions
from stego.version import __version__

FORMAT_VERSION = 1
_SIDE = 256


def benchmark(plan: Plan) -> dict[str, Any]:
    """What `stego bench --json` saves."""
    photos = [read_example(photo, _SIDE).image for photo in find_photos([SAMPLES])[:BATCH]]
    return {
        "version": FORMAT_VERSION,
        "stego_version": __version__,
        "libraries": {name: version(name) for name in ("torch", "pillow", "kornia")},
        "device": describe_device(plan.device),
        "parameters": {name: count_parameters(net) for name, net in plan.nets.named_children()},
        "training": _time_training(plan),
        "inference": _time_inference(plan, photos),
        # A peak cannot be reset, so it is read before the JPEG layer's large batch raises it.
        "peak_memory_bytes": peak_memory(plan.device),
        "jpeg": time_jpeg(photos, plan.device),
    }


def _time_training(plan: Plan) -> dict[str, Any]:
    shape = plan.dealing.shape_at(0)
    factors = plan.settings.train.schedule.factors(plan.progress, 0)
    with plan.batches() as next_batch, fastest_convolutions():
        times = time_jobs({"step": lambda: plan.step(*next_batch(), factors)}, plan.device)["step"]
    return {
        "precision": plan.precision.name,
        "batch_size": shape.batch_size,
        "image_size": shape.image_size,
        # Not the median: steps differ by the attack that they draw.
        "images_per_second": plan.dealing.photos_per_step(0) / fmean(times),
    }


def _time_inference(plan: Plan, photos: Sequence[Image.Image]) -> dict[str, Any]:
    model, (cover, secret) = Model(plan.nets), photos[:2]
    hide = partial(model.hide, cover, secret)
    reveal: Callable[[Image.Image], object] = model.reveal
    if isinstance(coder := model.coder, BitCoder):
        # Raw bits: the time to decode a text depends on how far the nets are trained.
        bits = np.random.default_rng(0).integers(2, size=coder.bits, dtype=np.uint8)
        hide, reveal = partial(coder.write_bits, cover, bits, DEFAULT_STRENGTH), coder.read_bits
    jobs: dict[str, Callable[[], object]] = {"hide_ms": hide, "reveal_ms": partial(reveal, hide())}
    times = time_jobs(jobs, plan.device)
    return {"size": _SIDE, **{name: 1000 * median(each) for name, each in times.items()}}
