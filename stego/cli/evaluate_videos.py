"""`evaluate --videos`: scoring marks in clips."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from stego.cli.named_paths import named_models
from stego.cli.options import json_file
from stego.errors import InputError, naming
from stego.system.files import as_json, check_apart
from stego.system.terminal import say
from stego.version import __version__
from stego.video.paths import require_pyav, videos_in

FORMAT_VERSION = 1

_DEFAULT_MARK_BYTES = 16
_ONLY_FOR_IMAGES = (
    *("images", "secrets", "size", "suite", "detectability", "detector", "metric", "survive"),
    *("psnr", "quality", "fpr", "unmarked", "curve", "tamper", "csv", "output"),
)


def evaluate_videos(args: Namespace) -> int:
    for name in _ONLY_FOR_IMAGES:
        value = getattr(args, name)
        # These two are empty lists by default, and two other flags may be given without a value.
        if value is not None and (value or name not in ("metric", "curve")):
            raise InputError(f"--{name} is for images, so it does not go with --videos")
    bits = 8 * _DEFAULT_MARK_BYTES if args.payload_bits is None else args.payload_bits
    if bits < 8 or bits % 8:
        raise InputError(f"a mark has whole bytes, so --payload-bits cannot be {bits}")
    require_pyav("--videos")

    from stego.lab.evaluation.videos import DEFAULT_ATTACKS, VideoEvaluator, video_lines
    from stego.model import load
    from stego.video.source import Video
    from stego.videos.reading import video_scheme

    videos = list(map(Video, _files_of(args.videos)))
    sources = named_models(args.model or ["mark"])
    schemes = {x: video_scheme([load(sources[x], device=args.device).scheme]) for x in sources}
    figures = None
    if args.json:
        check_apart(args.json, [*(video.path for video in videos), *sources.values()])
        figures = json_file(args.json, '"videos"', args.force)
    specs = list(dict.fromkeys(args.attack or DEFAULT_ATTACKS))
    evaluator = VideoEvaluator(videos, specs, args.strength, bits // 8, args.keyed)
    results = {}
    for name, scheme in schemes.items():
        with naming(name):
            results[name] = evaluator.result(scheme)
        for line in [""] * (len(results) > 1) + video_lines(name, results[name]):
            say(line)
    if figures:
        saved = {"version": FORMAT_VERSION, "videos": results, "stego_version": __version__}
        figures.write(as_json(saved))
    return 0


def _files_of(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        found = list(videos_in(path)) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path} holds no videos")
        yield from found
