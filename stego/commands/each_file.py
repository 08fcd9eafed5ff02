"""Running `hide` or `reveal` on one file or on many."""

from collections.abc import Callable, Sequence
from pathlib import Path

from stego.data.finding import find_photos
from stego.errors import InputError, StegoError
from stego.files import check_writable_file
from stego.images import check_output_format
from stego.terminal import remark

Job = tuple[Path, Path]


def plan_jobs(inputs: Sequence[Path], output: Path, quality: int | None, force: bool) -> list[Job]:
    """Each input file with the file to write for it. For several, `output` is a folder."""
    photos = find_photos(inputs)
    if [photo.path for photo in photos] == list(inputs[:1]) and not output.is_dir():
        jobs = [(photos[0].path, output)]
    else:
        suffix = ".png" if quality is None else ".jpg"
        jobs = [(photo.path, (output / photo.name).with_suffix(suffix)) for photo in photos]
    sources: dict[str, Path] = {}
    for source, target in jobs:
        check_output_format(target, quality)
        check_writable_file(target, replace=force)
        # Many disks do not tell upper case from lower.
        name = str(target).casefold()
        if name in sources:
            raise InputError(f"{sources[name]} and {source} would both be saved as {target}")
        sources[name] = source
    return jobs


def run_jobs(jobs: Sequence[Job], work: Callable[[Path, Path], None]) -> int:
    """One bad file does not stop the rest. Returns the worst exit status."""
    status = 0
    for source, target in jobs:
        try:
            work(source, target)
        except StegoError as error:
            remark(f"error: {error}")
            status = max(status, error.exit_status)
    return status
