"""Measures what `stego evaluate --videos` does not: screenshots, speed and memory. POSIX only.

python scripts/measure_video.py screenshots CLIPS
python scripts/measure_video.py speed OUT_DIR CLIP...
"""

import sys
import tempfile
from collections import Counter, deque
from collections.abc import Iterator
from functools import partial
from itertools import count, takewhile
from pathlib import Path

import av

import stego
from stego.video.clips import Clip
from stego.video.codecs import H264
from stego.video.paths import videos_in
from stego.video.source import Video

from measure_speed import KEY, command_cell, ratio_row
from tables import print_table

MARK = "client-000000042"
FULL_HD = 1920, 1080
SCREENSHOTS = 10
SHORT_SECONDS, LONG_SECONDS = 12, 120


def screenshot_row(clip: Path) -> list[str]:
    """Reads frames from all over a marked copy, as photos."""
    with tempfile.TemporaryDirectory() as folder:
        stego.hide_video(clip, copy := Path(folder, "copy.mkv"), MARK, KEY)
        video, verdicts = Video(copy), Counter[str]()
        for frame in video.frames():
            if video.time_of(frame) >= (verdicts.total() + 0.5) * video.duration / SCREENSHOTS:
                try:
                    verdicts[
                        "read" if stego.reveal(frame.to_image(), KEY) == MARK else "wrong"
                    ] += 1
                except stego.NothingFound as error:
                    verdicts["copied" if isinstance(error, stego.Copied) else "not read"] += 1
    return [clip.name, *(str(verdicts[each]) for each in ("read", "not read", "copied", "wrong"))]


def write_looped(clip: Path, seconds: int, path: Path) -> Path:
    """Repeats a clip at 1080p, and encodes it at x264's default CRF."""
    video = Video(clip)

    def frames() -> Iterator[tuple[float, av.VideoFrame]]:
        for turn in count():
            for time, frame in Clip.of(video).frames:
                yield turn * video.duration + time, frame.reformat(*FULL_HD, "yuv420p")

    Clip(takewhile(lambda each: each[0] < seconds, frames()), video.rate).save(path, H264, 23)
    return path


def transcode(source: Path, target: Path) -> None:
    Clip.of(Video(source)).save(target, H264, H264.default_crf)


def decode(path: Path) -> None:
    deque(Video(path).frames(), maxlen=0)


def print_speed(clip: Path, out: Path) -> None:
    memory = []
    marked = out / "marked.mp4"
    for seconds in (SHORT_SECONDS, LONG_SECONDS):
        source = write_looped(clip, seconds, out / f"{seconds}.mp4")
        hiding = command_cell("hide", source, "--mark", MARK, "-o", marked)
        memory.append([f"{clip.name}, {seconds} s", hiding, command_cell("reveal", marked)])
    short = out / f"{SHORT_SECONDS}.mp4"
    hide = partial(stego.hide_video, short, out / "short.mp4", MARK, KEY, force=True)
    reveal, row = partial(stego.reveal_video, marked, KEY), partial(ratio_row, counted_turns=1)
    rows = [
        row("Hiding, against a transcode", hide, partial(transcode, short, out / "plain.mp4")),
        row("Revealing, against decoding", reveal, partial(decode, marked)),
    ]
    print_table([clip.name, "Its time", "The other's", "Ratio"], rows)
    print_table(["Whole command", "`hide`", "`reveal`"], memory)


if __name__ == "__main__":
    part, folder, *clips = sys.argv[1], *map(Path, sys.argv[2:])
    if part == "screenshots":
        titles = ["Clip", "Read", "Not read", "`copied`", "Wrong"]
        print_table(titles, map(screenshot_row, videos_in(folder)))
    else:
        for each in clips:
            print_speed(each, folder)
