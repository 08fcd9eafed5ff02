"""mark-2: a mark, a text, a file or a picture, which only its key can find.

| File | Job |
|---|---|
| format.py | What containers depend on, as docs/spec/mark-2.md specifies it |
| tuning.py | The numbers that the writer and the reader are free to choose |
| writer.py, embedding.py, trials.py, erasing.py | Making the faintest container that survives |
| reader.py, synchronisation.py, levels.py, decoding.py | Finding a photo's frames |
| stages.py, flatness.py | Running the nets in tiles, and finding where grain would show |
| localisation.py, origin.py, known_marks.py | Tracing a mark: its place, photo and owner |
| video/ | The same mark in each frame of a video |
"""

from collections.abc import Sequence

from PIL import Image

from stego.formats.base import STRENGTHS, Format, Scheme, Strength
from stego.formats.mark.v2.format import BLOCK
from stego.formats.mark.v2.reader import Mark2Reader
from stego.formats.mark.v2.video.reader import Mark2VideoReader
from stego.formats.mark.v2.video.writer import Mark2VideoWriter
from stego.formats.mark.v2.writer import Mark2Writer
from stego.formats.mark.views import view_of
from stego.formats.mark_text import MAX_BYTES, checked_mark
from stego.formats.payload import check_limits, payload_of
from stego.formats.requirements import Requirements
from stego.formats.video import Effort
from stego.images.arrays import net_input
from stego.images.geometry import Size
from stego.secrets import File, Mark, Picture, Secret, Text


class Mark2Scheme(Scheme):
    format = Format(
        hides=(Mark, Text, File, Picture),
        remedy="a smaller secret or a larger cover",
        family="mark",
        trained_for="chips",
        strengths=STRENGTHS,
        takes_psnr=True,
        shows_only_with_key=True,
        names_marks=True,
        has_own_code=True,
        needs_whole_photos=True,
    )
    mark_bytes = MAX_BYTES

    @property
    def reader(self) -> Mark2Reader:
        return Mark2Reader(self.runtime)

    def writer(
        self, requirements: Requirements, strength: Strength, key: str | None
    ) -> Mark2Writer:
        return Mark2Writer(self.runtime, requirements, strength, key)

    def video_writer(
        self, size: Size, marks: Sequence[Mark], strength: Strength, key: str | None
    ) -> Mark2VideoWriter:
        return Mark2VideoWriter(self.runtime, size, marks, strength, key)

    def video_reader(
        self, size: Size, key: str | None, among: tuple[str, ...], effort: Effort
    ) -> Mark2VideoReader:
        return Mark2VideoReader(self.runtime, size, key, among, effort)

    def visibility(self, container: Image.Image, cover: Image.Image) -> float:
        after, before = (net_input(view_of(each), BLOCK) for each in (container, cover))
        grey_residual = (after - before).mean(axis=1, keepdims=True)
        return float(self.runtime.run("visibility", before, grey_residual)[0][0])

    def as_named(self, secret: Secret) -> Secret:
        """Makes a mark of a text that is short enough, and leaves a longer one a text."""
        if isinstance(secret, Text) and self.holds(mark := Mark(secret.value), key=None):
            return mark
        return secret

    def check_secret(self, secret: Secret, key: str | None) -> None:
        if isinstance(secret, Mark):
            checked_mark(secret.value)
        elif not isinstance(secret, Picture):
            check_limits(payload_of(secret))
