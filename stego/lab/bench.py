"""Speed and memory, as `stego bench` measures and prints them."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from itertools import cycle, islice
from statistics import fmean, median
from typing import Any, TypeVar

import torch
from PIL import Image

from stego.images.finding import find_photos
from stego.lab.attacks.jpeg.layer import JPEG
from stego.lab.data.holdout import read_example
from stego.lab.devices import describe_device, wait_for
from stego.lab.memory import describe_peaks, peak_memory
from stego.lab.nets.base import count_parameters
from stego.lab.runtime.torch_runtime import scheme_of
from stego.lab.scorers.base import scorer_for
from stego.lab.tensors import to_tensor
from stego.lab.training.profiling import profile, profile_lines
from stego.lab.training.trainer import Trainer
from stego.system.bundled import SAMPLES
from stego.version import __version__

FORMAT_VERSION = 1
_SIDE = 256
BATCH = 8
LARGE_BATCH = 10 * BATCH
_QUALITY = 80

KeyT = TypeVar("KeyT")

TURN_SECONDS = 0.25
"""Long enough for a quick job to run mostly in caches that the job before it has not emptied."""
ROUNDS = 8
_MIN_ROUNDS = 3


def time_jobs(
    jobs: Mapping[KeyT, Callable[[], object]], device: torch.device, max_seconds: float = 20
) -> dict[KeyT, list[float]]:
    """Times each call after a warm-up. Jobs take turns, so a slow spell hits them all."""
    for job in jobs.values():
        _turn(job, device)
    times: dict[KeyT, list[float]] = {name: [] for name in jobs}
    for number in range(ROUNDS):
        if number >= _MIN_ROUNDS and sum(map(sum, times.values())) > max_seconds:
            break
        for name, job in jobs.items():
            times[name] += _turn(job, device)
    return times


def _turn(job: Callable[[], object], device: torch.device) -> list[float]:
    times: list[float] = []
    while not times or sum(times) < TURN_SECONDS:
        began = time.perf_counter()
        job()
        wait_for(device)
        times.append(time.perf_counter() - began)
    return times


def benchmark(trainer: Trainer, is_profile: bool = False) -> dict[str, Any]:
    """Returns what `stego bench --json` saves. A profile has the training step alone, by part."""
    result: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "stego_version": __version__,
        "libraries": {name: version(name) for name in ("torch", "pillow", "kornia")},
        "device": describe_device(trainer.device),
        "parameters": {name: count_parameters(net) for name, net in trainer.nets.named_children()},
        "training": _time_training(trainer),
    }
    if is_profile:
        return {**result, "profile": profile(trainer)}
    photos = [read_example(photo, _SIDE).image for photo in find_photos([SAMPLES])[:BATCH]]
    return {
        **result,
        "inference": _time_inference(trainer, photos),
        # A peak cannot be reset, so it is read before the JPEG layer's large batch raises it.
        "peak_memory_bytes": peak_memory(trainer.device),
        "jpeg": time_jpeg(photos, trainer.device),
    }


def _time_training(trainer: Trainer) -> dict[str, Any]:
    shape = trainer.shards.shape_at(0)
    with trainer.stepping() as step:
        times = time_jobs({"step": step}, trainer.device)["step"]
    return {
        "precision": trainer.precision.name,
        "batch_size": shape.batch_size,
        "image_size": shape.image_size,
        # Not the median: steps differ by the attack that they draw.
        "images_per_second": trainer.shards.photos_per_step(0) / fmean(times),
    }


def _time_inference(trainer: Trainer, photos: Sequence[Image.Image]) -> dict[str, Any]:
    hide, reveal = scorer_for(scheme_of(trainer.nets)).timed_jobs(*photos[:2])
    jobs: dict[str, Callable[[], object]] = {"hide_ms": hide, "reveal_ms": partial(reveal, hide())}
    times = time_jobs(jobs, trainer.device)
    return {"size": _SIDE, **{name: 1000 * median(each) for name, each in times.items()}}


def time_jpeg(photos: Sequence[Image.Image], device: torch.device) -> dict[str, Any]:
    """Times both passes on photos, since libjpeg's time depends on what a picture shows."""

    def job(backend: str, count: int) -> Callable[[], object]:
        batch = torch.cat([to_tensor(photo) for photo in islice(cycle(photos), count)])
        images = batch.contiguous().to(device).requires_grad_()
        layer, gradient = JPEG(backend=backend), torch.ones_like(images)
        return lambda: torch.autograd.grad(layer(images, _QUALITY), images, gradient)

    # kornia's layer would need gigabytes for the large batch.
    exact = ("libjpeg", "tensor")
    cases = [("kornia", BATCH), *((name, n) for n in (BATCH, LARGE_BATCH) for name in exact)]
    times = time_jobs({case: job(*case) for case in cases}, device)
    seconds = {case: median(each) for case, each in times.items()}
    backends = {
        name: {"ms": 1000 * time, "speedup": seconds["kornia", BATCH] / time}
        for (name, count), time in seconds.items()
        if count == BATCH
    }
    for name in exact:
        large = seconds[name, LARGE_BATCH]
        backends[name] |= {"large_batch_ms": 1000 * large, "growth": large / seconds[name, BATCH]}
    shape = [BATCH, 3, photos[0].height, photos[0].width]
    return {"shape": shape, "large_batch": LARGE_BATCH, "quality": _QUALITY, "backends": backends}


def table_lines(result: dict[str, Any]) -> list[str]:
    training, counts = result["training"], result["parameters"]
    rows = {
        "Device": result["device"],
        "Parameters": f"Hnet {counts['hnet']:,}, Rnet {counts['rnet']:,}",
        "Training": f"{training['images_per_second']:,.1f} images a second (batch "
        f"{training['batch_size']}, {training['image_size']} pixels, {training['precision']})",
    }
    if "profile" in result:
        details = profile_lines(result["profile"])
    else:
        inference, details = result["inference"], _jpeg_lines(result["jpeg"])
        rows |= {
            "Hide": f"{inference['hide_ms']:,.1f} ms ({inference['size']} pixels)",
            "Reveal": f"{inference['reveal_ms']:,.1f} ms ({inference['size']} pixels)",
            "Peak memory": describe_peaks(result["peak_memory_bytes"]),
        }
    return [*(f"{title:13}{text}" for title, text in rows.items()), "", *details]


def _jpeg_lines(jpeg: dict[str, Any]) -> list[str]:
    large = f"Batch {jpeg['large_batch']} ms"
    lines = [
        f"JPEG {jpeg['quality']}, forward and backward, on {'x'.join(map(str, jpeg['shape']))}",
        f"{'Back end':8}  {'ms':>7}  Speed-up  {large}  Growth",
    ]
    for name, row in jpeg["backends"].items():
        line = f"{name:8}  {row['ms']:7.2f}  {row['speedup']:7.1f}x"
        if "growth" in row:
            line += f"  {row['large_batch_ms']:{len(large)}.2f}  {row['growth']:5.1f}x"
        lines.append(line)
    return lines
