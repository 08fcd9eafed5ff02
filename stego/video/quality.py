"""How close an encoded video is to its source, by libvmaf."""

import json
import tempfile
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
from av.filter import Graph

from stego.errors import StegoError
from stego.system.sharing import thread_count
from stego.video.source import Video


class Quality(NamedTuple):
    """Both are means over all frames."""

    psnr: float
    """Of the luma, in decibels."""
    vmaf: float
    """Netflix's measure of how good a video looks, from 0 to 100, by its default model."""


def quality_of(copy: Video, source: Video) -> Quality:
    if "libvmaf" not in av.filter.filters_available:
        raise StegoError("this build of PyAV lacks libvmaf; install PyAV's own wheel with pip")
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "vmaf.json")
        _compare(copy, source, log)
        means = json.loads(log.read_bytes())["pooled_metrics"]
    return Quality(means["psnr_y"]["mean"], means["vmaf"]["mean"])


def _compare(copy: Video, source: Video, log: Path) -> None:
    """libvmaf writes its log when the graph is freed, which is when this function returns."""
    graph, model, time_base = Graph(), copy.first_frame, Fraction(1)
    inputs = [graph.add_buffer(model, time_base=time_base) for _ in range(2)]
    options = {"log_path": str(log), "log_fmt": "json", "feature": "name=psnr"}
    vmaf = graph.add("libvmaf", **options, n_threads=str(thread_count()))
    sink = graph.add("buffersink")
    for number, each in enumerate(inputs):
        each.link_to(vmaf, 0, number)
    vmaf.link_to(sink)
    graph.configure()
    # The frames are paired by their numbers, since a file format may round their times.
    for number, frames in enumerate(zip(copy.frames(), source.frames(), strict=False)):
        for each, frame in zip(inputs, frames, strict=True):
            frame = frame.reformat(model.width, model.height, model.format)
            frame.pts, frame.time_base = number, time_base
            each.push(frame)
        with suppress(av.BlockingIOError):
            sink.pull()
    for each in inputs:
        each.push(None)
    with suppress(av.EOFError):
        while True:
            sink.pull()
