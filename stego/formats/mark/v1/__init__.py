"""mark-1: a short text in one tile of tones, which repeats over the whole photo.

format.py and frame.py have what containers depend on. writer.py hides, and reader.py reveals.
"""

from stego.formats.base import STRENGTHS, Format, Scheme, Strength
from stego.formats.mark.v1.reader import Mark1Reader
from stego.formats.mark.v1.writer import Mark1Writer
from stego.formats.mark_text import MAX_BYTES, checked_mark
from stego.formats.requirements import Requirements
from stego.secrets import Mark, Secret


class Mark1Scheme(Scheme):
    format = Format(
        hides=(Mark,),
        remedy="a shorter text or a larger cover",
        family="mark",
        strengths=STRENGTHS,
        takes_psnr=True,
        has_own_code=True,
        needs_whole_photos=True,
    )
    mark_bytes = MAX_BYTES

    @property
    def reader(self) -> Mark1Reader:
        return Mark1Reader(self.runtime)

    def writer(
        self, requirements: Requirements, strength: Strength, key: str | None
    ) -> Mark1Writer:
        return Mark1Writer(self.runtime, requirements, strength, key)

    def check_secret(self, secret: Secret, key: str | None) -> None:
        super().check_secret(secret, key)
        checked_mark(str(secret.value))
