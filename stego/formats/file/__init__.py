"""file-1 and file-2: kilobytes by quantisation index modulation (QIM), as docs/files.md explains.

| File | Job |
|---|---|
| format.py, frame.py, header.py, dither.py, grid.py | What containers depend on |
| writer.py | Fits a frame to the cover's room, with plan.py and embedding.py |
| reader.py | Reads the frame, with alignment.py and jitter.py if an app has shifted the photo |
"""

from dataclasses import replace

from stego.formats.base import STRENGTHS, Format, Scheme, Strength
from stego.formats.file.reader import FileReader
from stego.formats.file.writer import FileWriter
from stego.formats.payload import check_limits, payload_of
from stego.formats.requirements import Requirements
from stego.secrets import File, Picture, Secret, Text


class File1Scheme(Scheme):
    format = Format(
        hides=(File, Text, Picture),
        remedy="a smaller secret or a larger cover",
        family="file",
        strengths=STRENGTHS,
        takes_psnr=True,
        adapts_rate=True,
        needs_whole_photos=True,
    )

    @property
    def reader(self) -> FileReader:
        return FileReader(self.runtime, has_keyed_dither=self.format.shows_only_with_key)

    def writer(self, requirements: Requirements, strength: Strength, key: str | None) -> FileWriter:
        return FileWriter(self.runtime, requirements, strength, key, self.reader.dither(key))

    def check_secret(self, secret: Secret, key: str | None) -> None:
        super().check_secret(secret, key)
        if not isinstance(secret, Picture):
            check_limits(payload_of(secret))


class File2Scheme(File1Scheme):
    """As file-1, but the key shifts each lattice, so that nothing is found without it."""

    format = replace(File1Scheme.format, shows_only_with_key=True)
