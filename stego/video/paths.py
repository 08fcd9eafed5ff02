"""Telling a video from a photo, without PyAV."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from stego.images.formats import READ_SUFFIXES
from stego.images.reading import looks_like_image
from stego.system.extras import require

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".ogv", ".mxf"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg"),
)
PLAYLIST_SUFFIXES = (".m3u8", ".m3u", ".mpd", ".ffconcat")
WRITTEN_SUFFIXES = {
    ".mp4": "mp4",
    ".m4v": "mp4",
    ".mov": "mov",
    ".mkv": "matroska",
    ".webm": "webm",
}
"""Each with FFmpeg's name for its file format."""

_VIDEO_START = re.compile(rb"(?s)....ftyp(mp4|iso|qt  |M4V|3gp|avc1)|\x1aE\xdf\xa3|RIFF....AVI ")
_START_BYTES = 12


def is_video(path: Path) -> bool:
    """Whether a path is to be opened as a video. A playlist is, so as to be refused as one."""
    name = path.name.lower()
    is_named_so = name.endswith(VIDEO_SUFFIXES + PLAYLIST_SUFFIXES)
    if name.endswith(READ_SUFFIXES) or not os.path.isfile(path):
        return is_named_so and not os.path.isdir(path)
    try:
        with path.open("rb") as file:
            start = file.read(_START_BYTES)
    except OSError:
        return is_named_so
    return (is_named_so or starts_as_video(start)) and not looks_like_image(path)


def starts_as_video(content: bytes) -> bool:
    """Knows the usual formats: MP4 and its kin, Matroska, WebM and AVI."""
    return bool(_VIDEO_START.match(content))


def videos_in(folder: Path) -> Iterator[Path]:
    """Yields the files in a folder, and below it, that are named as videos. Hidden ones are not."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(VIDEO_SUFFIXES) and not name.startswith("."):
                yield Path(parent, name)


def video_suffix_for(source: Path) -> str:
    """Picks a copy's suffix: its source's if that can be written, or else one for any sound."""
    return source.suffix if source.suffix.lower() in WRITTEN_SUFFIXES else ".mkv"


def require_pyav(user: str = "video") -> None:
    require("video", user, "av")
