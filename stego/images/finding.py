"""From the paths that a user gives (folders, file lists, images) to photo files."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote_to_bytes

from stego.errors import InputError
from stego.images.formats import READ_NAMES, READ_SUFFIXES
from stego.images.reading import looks_like_image
from stego.system.bundled import CHECKPOINTS, CONFIG
from stego.system.text_files import lines_of, read_text

_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}
_MAX_LIST_BYTES = 512 * 2**20
_LIST_START_BYTES = 2**18


@dataclass(frozen=True, slots=True)
class Photo:
    """Small, since there may be millions: a source's photos share one `folder` object."""

    folder: Path
    """The folder that was given, or the one that a list's photos share."""
    name: str

    @property
    def path(self) -> Path:
        return self.folder / self.name

    def __fspath__(self) -> str:
        """Joins the path as text, which is several times quicker than `path`."""
        return os.path.join(self.folder, self.name)

    @property
    def label(self) -> str:
        """Its class: the first subfolder in its name, or `.` for none."""
        folder, slash, _ = self.name.partition("/")
        return folder if slash else "."


PathTest = Callable[[os.PathLike[str]], bool]


def output_filter(output: Path | None, sources: Sequence[Path]) -> PathTest:
    """Tells what lies in the output folder. That is no input, unless a source is named in there."""
    if output is None or not output.is_dir():
        return lambda path: False
    folder = os.path.join(os.path.realpath(output), "")

    def place(path: os.PathLike[str]) -> str:
        return os.path.join(os.path.realpath(path), "")

    # `photos/*` names the folder `photos/out` too, among others.
    named = [each for each in map(place, sources) if each != folder] or [folder]
    is_meant = any(each.startswith(folder) for each in named)
    return lambda path: not is_meant and place(path).startswith(folder)


def find_photos(sources: Iterable[Path], is_left_out: PathTest = lambda path: False) -> list[Photo]:
    """Returns every photo of each source, in order. Only a source that is a file is opened."""
    photos = []
    for source in sources:
        try:
            found = [photo for photo in _photos_of(source) if not is_left_out(photo)]
        except OSError as error:
            raise InputError(f"cannot read {error.filename or source}: {error.strerror}") from None
        if not found:
            raise InputError(f"{source} holds no photos ({READ_NAMES})")
        photos += found
    return photos


def _photos_of(source: Path) -> list[Photo]:
    if source.is_dir():
        return list(_walk(source, "", frozenset()))
    if not source.exists():
        raise InputError(f"{source} does not exist; give a folder, a list of files or an image")
    if _has_image_suffix(source.name) or _is_image(source):
        return [Photo(source.parent, source.name)]
    return _listed(source)


def _has_image_suffix(name: str) -> bool:
    return name.lower().endswith(READ_SUFFIXES)


def _is_image(path: Path) -> bool:
    return path.is_file() and looks_like_image(path)


def _walk(root: Path, prefix: str, ancestors: frozenset[Path]) -> Iterator[Photo]:
    real = (root / prefix).resolve()
    if real in ancestors:  # A link that leads back up.
        return
    with os.scandir(root / prefix) as listing:
        is_folder = {entry.name: entry.is_dir() for entry in listing}
    if prefix and CONFIG in is_folder and is_folder.get(CHECKPOINTS):
        return  # A run folder, whose grids are no photos.
    for name in sorted(is_folder):
        if name.startswith(".") or name in _SYSTEM_FOLDERS:
            continue
        if is_folder[name]:
            yield from _walk(root, f"{prefix}{name}/", ancestors | {real})
        # Other suffixes are not tried: a camera's raw files and previews start as images do.
        elif _has_image_suffix(name) or ("." not in name and _is_image(root / prefix / name)):
            yield Photo(root, prefix + name)


def _listed(list_file: Path) -> list[Photo]:
    if list_file.stat().st_size > _LIST_START_BYTES:  # A film is refused without reading it all.
        with list_file.open("rb") as file:
            # Two ASCII bytes at an even place end a character in any encoding.
            whole = re.match(rb"(?s)(?:..)*[\0-\x7f]{2}|", file.read(_LIST_START_BYTES))
        _listed_paths(list_file, lines_of(whole[0] if whole else b""))
    paths = _listed_paths(list_file, read_text(list_file, _MAX_LIST_BYTES))
    if not paths:
        return []
    try:
        shared = Path(os.path.commonpath(list(set(map(os.path.dirname, paths)))))
    except ValueError:  # Several Windows drives.
        return [Photo(Path(path).parent, Path(path).name) for path in paths]
    start = len(os.path.join(shared, ""))
    return [Photo(shared, path[start:].replace(os.sep, "/")) for path in paths]


def _listed_paths(list_file: Path, text: str) -> list[str]:
    lines = (line.strip() for line in text.split("\n"))
    entries = ((x, listed_path(x.replace("\0", "?"), list_file.parent)) for x in lines if x)
    paths = [path for line, path in entries if not line.startswith("#") or os.path.isfile(path)]
    if paths and not any(map(os.path.isfile, paths)):
        raise InputError(
            f"{list_file} is neither an image nor a list of image files that exist; "
            "a list has one path a line, relative to the list's own folder"
        )
    return paths


def list_line(path: str) -> str:
    """Spells a path for a list: as a URL, if a line of UTF-8 cannot hold it."""
    return path if path.isprintable() else Path(path).absolute().as_uri()


def listed_path(line: str, folder: Path) -> str:
    if line.startswith("file:///"):
        return os.fsdecode(unquote_to_bytes(re.sub(r"file://(/(?=[A-Za-z]:))?", "", line, count=1)))
    if len(line) > 1 and line[0] == line[-1] and line[0] in "\"'":
        line = line[1:-1]
    if "\\" in line and not os.path.exists(folder / line):
        line = line.replace("\\", "/")  # Written on Windows.
    return os.path.abspath(os.path.join(folder, os.path.expanduser(line)))
