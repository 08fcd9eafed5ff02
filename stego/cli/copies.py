"""`hide --marks`: a copy of every cover for each row of a table."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from stego.cli.each_file import Job
from stego.cli.mark_table import folders_of, read_table
from stego.errors import InputError
from stego.hiding import Hiding
from stego.images.difference import psnr
from stego.images.formats import WRITTEN_BY_SUFFIX
from stego.images.pixels import on_white
from stego.images.reading import ImageFile, read_image_file
from stego.secrets import Mark
from stego.system.files import is_inside

# Two different photos are further apart, and a container is nearer its cover.
_SAME_PHOTO_PSNR = 24


class Copies:
    def __init__(self, args: Namespace) -> None:
        self._output, rows = Path(args.output), read_table(args.marks)
        if self._output.suffix.lower() in WRITTEN_BY_SUFFIX and not self._output.is_dir():
            raise InputError(f"{self._output} names one file; with --marks, -o takes a folder")
        self.marks = [Mark(row.mark) for row in rows]
        self._folders = folders_of(args.marks, rows, self._output)

    def of(self, job: Job) -> Iterator[tuple[Mark, Path]]:
        """`job` has the cover's place in the output folder."""
        assert job.target
        for mark, folder in zip(self.marks, self._folders, strict=True):
            yield mark, folder / job.target.relative_to(self._output)

    def check_inside(self, target: Path) -> None:
        if not is_inside(target, self._output):
            raise InputError(f"a link takes {target} out of {self._output}; remove it")


def is_done(hiding: Hiding, mark: Mark, cover: ImageFile, target: Path) -> bool:
    """Whether a stopped batch has left this very copy there: this photo, mark and key."""
    try:
        made, own = read_image_file(target).image, cover.with_true_colours()
    except InputError:
        return False
    is_same = made.size == own.size and psnr(on_white(made), on_white(own)) > _SAME_PHOTO_PSNR
    return is_same and hiding.coders[0].read_back(made, mark, hiding.key) is not None
