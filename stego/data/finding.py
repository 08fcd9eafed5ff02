"""From the paths that a user gives (folders, file lists, images) to photo files."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from stego.errors import InputError
from stego.files import read_text
from stego.images import looks_like_image

# HEIC is here so that such photos are named as unreadable instead of passed over in silence.
_IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".tif", ".tiff"),
    *(".bmp", ".gif", ".avif", ".ppm", ".pgm", ".pbm", ".pnm", ".heic", ".heif"),
)
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}
_MAX_LIST_BYTES = 512 * 2**20


@dataclass(frozen=True)
class Photo:
    path: Path
    name: str
    """The path below the folder that was given, or below the one that a list's photos share."""

    @property
    def label(self) -> str:
        """Its class: the first subfolder in its name, or `.` for none."""
        folder, slash, _ = self.name.partition("/")
        return folder if slash else "."


def find_photos(sources: Iterable[Path]) -> list[Photo]:
    """Every photo of each source, in order. Only a source that is a file is opened."""
    photos = []
    for source in sources:
        try:
            found = _photos_of(source)
        except OSError as error:
            raise InputError(f"cannot read {error.filename or source}: {error.strerror}") from None
        if not found:
            raise InputError(f"{source} holds no photos (JPEG, PNG, WebP, TIFF, BMP, GIF or AVIF)")
        photos += found
    return photos


def _photos_of(source: Path) -> list[Photo]:
    if source.is_dir():
        return list(_walk(source, "", frozenset()))
    if not source.exists():
        raise InputError(f"{source} does not exist; give a folder, a list of files or an image")
    if _has_image_suffix(source.name) or (source.is_file() and looks_like_image(source)):
        return [Photo(source, source.name)]
    return _listed(source)


def _has_image_suffix(name: str) -> bool:
    return name.lower().endswith(_IMAGE_SUFFIXES)


def _walk(folder: Path, prefix: str, ancestors: frozenset[Path]) -> Iterator[Photo]:
    real = folder.resolve()
    if real in ancestors:  # A link that leads back up.
        return
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
            continue
        if entry.is_dir():
            yield from _walk(folder / entry.name, f"{prefix}{entry.name}/", ancestors | {real})
        elif _has_image_suffix(entry.name):
            yield Photo(folder / entry.name, prefix + entry.name)


def _listed(list_file: Path) -> list[Photo]:
    lines = (line.strip() for line in read_text(list_file, _MAX_LIST_BYTES).split("\n"))
    entries = [(line, _listed_path(line, list_file.parent)) for line in lines if line]
    paths = [path for line, path in entries if not line.startswith("#") or os.path.isfile(path)]
    if not paths:
        return []
    if not any(map(os.path.isfile, paths)):
        raise InputError(
            f"{list_file} is neither an image nor a list of image files that exist; "
            "a list has one path a line, relative to the list's own folder"
        )
    try:
        shared = os.path.commonpath([path.parent for path in paths])
    except ValueError:  # Several Windows drives.
        return [Photo(path, path.name) for path in paths]
    return [Photo(path, path.relative_to(shared).as_posix()) for path in paths]


def _listed_path(line: str, folder: Path) -> Path:
    if len(line) > 1 and line[0] == line[-1] and line[0] in "\"'":
        line = line[1:-1]
    if "\\" in line and not os.path.exists(folder / line):
        line = line.replace("\\", "/")  # Written on Windows.
    return Path(os.path.abspath(folder / os.path.expanduser(line)))
