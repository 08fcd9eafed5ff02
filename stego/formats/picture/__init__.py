"""picture-1: a picture is carried by the phases of DCT coefficients, as docs/lattice.md explains.

format.py has what containers depend on. writer.py hides, and reader.py reveals with search.py.
"""

from dataclasses import replace

from stego.formats.base import DEFAULT_STRENGTH, STRENGTHS, Format, Scheme, Strength
from stego.formats.picture.reader import PictureReader, WholeNetReader
from stego.formats.picture.writer import PictureWriter, WholeNetWriter
from stego.formats.requirements import Requirements
from stego.secrets import Picture


class PictureScheme(Scheme):
    format = Format(
        hides=(Picture,),
        remedy="a larger cover",
        family="picture",
        strengths=STRENGTHS,
        key_effect="scrambled",
        shows_only_with_key=True,
    )

    @property
    def reader(self) -> PictureReader:
        return PictureReader(self.runtime)

    def writer(
        self, requirements: Requirements, strength: Strength, key: str | None
    ) -> PictureWriter:
        return PictureWriter(self.runtime, requirements, strength, key)


class WholeNetScheme(PictureScheme):
    """Serves an ONNX folder without stages. It has one strength, and neither tiles nor a search."""

    format = replace(PictureScheme.format, strengths=(DEFAULT_STRENGTH,))

    @property
    def reader(self) -> PictureReader:
        return WholeNetReader(self.runtime)

    def writer(
        self, requirements: Requirements, strength: Strength, key: str | None
    ) -> PictureWriter:
        return WholeNetWriter(self.runtime, requirements, strength, key)
