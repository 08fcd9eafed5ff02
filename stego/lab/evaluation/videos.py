"""Scoring marks in video: how each marked clip looks, and whether an attacked excerpt is read."""

import math
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from tqdm import tqdm

from stego.attacks.base import Attack
from stego.attacks.chain import parse_attack
from stego.attacks.codecs import VideoCodecAttack
from stego.containers import Metadata
from stego.errors import InputError, StegoError
from stego.formats.base import Scheme, Strength
from stego.hiding import Hiding
from stego.lab.evaluation.intervals import interval
from stego.lab.evaluation.typesetting import aligned
from stego.secrets import Mark
from stego.system.terminal import counted
from stego.video.clips import Clip
from stego.video.codecs import CODECS, H264, VP9, Codec
from stego.video.encoding import Encoding
from stego.video.quality import quality_of
from stego.video.source import Video
from stego.videos.marking import VideoMaker
from stego.videos.reading import marks_of

DEFAULT_ATTACKS = (
    *("h264:30", "h265:30", "vp9:36"),
    *("resize:0.5+h264:26", "crop:0.5+h264:26", "fps:15+h264:26"),
)
EXCERPT_SECONDS = 5
_MOST_EXCERPTS = 3
_KEY = "evaluation"
_MAX_RATE = 240
_ONLY_FOR_VIDEO = re.compile(r"\s*(fps|vp9)(?::(.*?))?\s*", re.IGNORECASE)

Result = dict[str, Any]


class _Compression(NamedTuple):
    codec: Codec
    crf: int


_LOSSLESS = _Compression(H264, 0)
_Step = _Compression | Fraction | Attack
"""An encoder, a new frame rate, or a photo's attack, which is made on each frame."""


def steps_of(spec: str) -> list[_Step]:
    """Parses an attack on a video. It ends with an encoder, which is lossless if none is named."""
    steps = [step for text in spec.split("+") for step in _parsed(text)]
    return steps if isinstance(steps[-1], _Compression) else [*steps, _LOSSLESS]


def _parsed(text: str) -> Iterator[_Step]:
    if match := _ONLY_FOR_VIDEO.fullmatch(text):
        kind, value = match[1].lower(), match[2] or ""
        if kind == "vp9":
            yield _Compression(VP9, VP9.checked_crf(int(value) if value.isdecimal() else value))
        elif re.fullmatch(r"\d+(\.\d+)?", value) and 1 <= float(value) <= _MAX_RATE:
            yield Fraction(value)
        else:
            raise InputError(
                f"attack {text!r}: write it as fps:RATE, with a rate from 1 to {_MAX_RATE}"
            )
        return
    for attack in parse_attack(text).steps:
        if attack.needs_cover:
            raise InputError(f"attack {text!r} needs the cover, so it is for photos only")
        if not isinstance(attack, VideoCodecAttack):
            yield attack
        elif attack.crf[0] != attack.crf[1]:
            raise InputError(f"attack {text!r}: a video is encoded at one CRF, not at a range")
        else:
            yield _Compression(CODECS[attack.kind], attack.crf[0])


def attacked(video: Video, start: float, steps: Sequence[_Step], seed: int, folder: Path) -> Video:
    """Writes an excerpt after an attack. What a step leaves to chance is the same in each frame."""
    clip = Clip.of(video, start, start + EXCERPT_SECONDS).as_shown(video)
    for number, step in enumerate(steps):
        if isinstance(step, _Compression):
            clip.save(path := folder / f"step-{number}.mp4", *step)
            clip = Clip.of(video := Video(path))
        elif isinstance(step, Fraction):
            clip = clip.at_rate(step)
        else:
            clip = clip.edited(partial(_after, step, seed))
    return video


def _after(attack: Attack, seed: int, image: Image.Image) -> Image.Image:
    return attack.on_image(image, image, seed).image


def excerpt_starts(duration: float) -> list[float]:
    """Spreads a few excerpts evenly over a clip. A clip of under 7.5 seconds has one."""
    count = min(_MOST_EXCERPTS, max(1, round(duration / EXCERPT_SECONDS)))
    starts: list[float] = np.linspace(0, max(0, duration - EXCERPT_SECONDS), count).tolist()
    return starts


@dataclass(frozen=True)
class VideoEvaluator:
    videos: Sequence[Video]
    specs: Sequence[str]
    strength: Strength
    mark_bytes: int
    is_keyed: bool

    def result(self, scheme: Scheme) -> Result:
        attacks = {spec: steps_of(spec) for spec in self.specs}
        key = _KEY if self.is_keyed else None
        hiding = Hiding.checked(self._mark(0), self.strength, key, None, scheme)
        total = len(self.videos) * (len(attacks) + 1)
        with tqdm(desc=f"Scoring {scheme.name}", total=total, leave=False, disable=None) as bar:
            clips = [
                _scored(replace(hiding, secret=self._mark(number)), video, attacks, bar.update)
                for number, video in enumerate(self.videos)
            ]
        shares = {spec: [fmean(clip["exact"][spec]) for clip in clips] for spec in attacks}
        return {
            "strength": self.strength,
            "mark_bytes": self.mark_bytes,
            "keyed": self.is_keyed,
            **{x: fmean(clip[x] for clip in clips) for x in ("psnr", "vmaf", "unmarked_vmaf")},
            "exact": {spec: fmean(own) for spec, own in shares.items()},
            "exact_interval": {spec: interval(own) for spec, own in shares.items()},
            "wrong_marks": sum(clip["wrong_marks"] for clip in clips),
            "clips": clips,
        }

    def _mark(self, seed: int) -> Mark:
        letters = np.random.default_rng(seed).integers(ord("a"), ord("z") + 1, self.mark_bytes)
        return Mark("".join(map(chr, letters)))


def _scored(
    hiding: Hiding, video: Video, attacks: dict[str, list[_Step]], advance: Callable[[], object]
) -> Result:
    """A copy that `hide` would refuse is measured all the same, and its marks count as lost."""
    mark = hiding.secret
    assert isinstance(mark, Mark)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        target = folder / "marked.mp4"
        maker = VideoMaker(hiding, video, target, None, Metadata())
        with maker.drafts([(mark, target)]) as [draft]:
            try:
                maker.verified(draft)
                is_refused = False
            except StegoError:
                is_refused = True
            copy, unmarked = Video(draft.path), _unmarked(video, maker.encoding, folder)
            quality, unmarked_quality = quality_of(copy, video), quality_of(unmarked, video)
            wrong_marks = len(marks_of(hiding.schemes, unmarked, hiding.key))
            advance()
            exact: dict[str, list[bool]] = {spec: [] for spec in attacks}
            for spec, steps in attacks.items():
                for start in excerpt_starts(video.duration):
                    excerpt = attacked(copy, start, steps, math.ceil(start), folder)
                    found = {x.typed for x in marks_of(hiding.schemes, excerpt, hiding.key)}
                    exact[spec].append(found == {mark} and not is_refused)
                    wrong_marks += len(found - {mark})
                advance()
    return {
        "file": str(video.path),
        "size": video.size,
        "seconds": video.duration,
        **quality._asdict(),
        "unmarked_psnr": unmarked_quality.psnr,
        "unmarked_vmaf": unmarked_quality.vmaf,
        "refused": is_refused,
        "exact": exact,
        "wrong_marks": wrong_marks,
    }


def _unmarked(video: Video, encoding: Encoding, folder: Path) -> Video:
    """Returns the same encode as a copy's, without a mark."""
    path = folder / "unmarked.mp4"
    Clip.of(video).save(path, encoding.codec, encoding.crf, encoding.pixel_format)
    return Video(path)


def video_lines(name: str, result: Result) -> list[str]:
    """Returns the table that is printed for one model."""
    clips, specs = result["clips"], list(result["exact"])

    def looks(row: Result) -> list[str]:
        return [f"{row[figure]:.1f}" for figure in ("psnr", "vmaf", "unmarked_vmaf")]

    rows = [["Clip", "Size", "PSNR", "VMAF", "Unmarked", *specs]]
    for clip in clips:
        counts = (f"{sum(each)} of {len(each)}" for each in clip["exact"].values())
        label = Path(clip["file"]).name + " (refused)" * clip["refused"]
        rows.append([label, "{}x{}".format(*clip["size"]), *looks(clip), *counts])
    rows.append(["Mean", "", *looks(result), *(f"{result['exact'][x]:.0%}" for x in specs)])
    return [
        f"{name}: {counted(len(clips), 'clip')}, marks of {result['mark_bytes']} bytes, "
        f"{result['strength']} strength",
        *aligned(rows),
        "",
        "PSNR is of the luma. Unmarked is the VMAF of the same encode without a mark.",
        f"The counts are of exact marks in excerpts of {EXCERPT_SECONDS} seconds.",
        f"Wrong marks, in those and in the unmarked encodes: {result['wrong_marks']}.",
    ]
