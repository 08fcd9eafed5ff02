"""watermark-1: a mark through any nets or method of 48 bits or more, with a key and tracing.

format.py has what containers depend on. modem.py puts raw bits on a photo of any size, and
decoding.py finds the marks in them. Texts and rows of 0s and 1s are left to bits.py.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from PIL import Image

from stego.errors import InputError, NothingFound
from stego.formats.base import Candidate, Finding, Reader, ReceivedPhoto, Strength, Writer
from stego.formats.bits import BitScheme
from stego.formats.mark_text import checked_mark
from stego.formats.requirements import Requirements
from stego.formats.watermark.decoding import decoded, llrs_of, mark_table
from stego.formats.watermark.format import MIN_RAW_BITS, mark_bytes, mark_code
from stego.formats.watermark.modem import PlainModem, view_of
from stego.runtime.contract import Runtime
from stego.secrets import Mark, Recovery, Secret, Sighting, Text, secret_from
from stego.signal.keys import key_advice


class WatermarkScheme(BitScheme):
    """Adds marks to what a `BitScheme` hides. A subclass names the modem."""

    modem: PlainModem

    def __init__(self, runtime: Runtime, name: str = "", digit_count: int | None = None) -> None:
        super().__init__(runtime, name, digit_count)
        self.mark_bytes = mark_bytes(self.modem.bits)
        self.format = replace(self.format, takes_psnr=True)
        if self.mark_bytes:
            self.format = replace(
                self.format,
                hides=(Text, Mark),
                remedy="a shorter secret, more training",
                names_marks=True,
                # A keyed text shows as locked without its key.
                shows_only_with_key=not self.holds_text,
            )

    @property
    def reader(self) -> Reader:
        return _MarkReader(self, super().reader) if self.mark_bytes else super().reader

    def writer(self, requirements: Requirements, strength: Strength, key: str | None) -> Writer:
        return _MarkWriter(self.modem, super().writer(requirements, strength, key))

    def from_python(self, value: object, key: str | None) -> Secret:
        """Makes a mark of a `str`, unless it is a row of raw bits, or fits only as a text."""
        secret = secret_from(value)
        if not (isinstance(secret, Text) and self.mark_bytes):
            return secret
        mark = Mark(secret.value)
        if self.holds_text:
            # A message model's export without its stages must still write what that model reads.
            has_own_format = self.runtime.hnet_contract.format is not None
            return mark if self.holds(mark, key) and not has_own_format else secret
        is_row_of_bits = key is None and not secret.value.strip("01")
        return secret if is_row_of_bits else mark

    def check_secret(self, secret: Secret, key: str | None) -> None:
        if not isinstance(secret, Mark):
            super().check_secret(secret, key)
            return
        if not self.mark_bytes:
            raise InputError(
                f"this model has {self.modem.bits} raw bits, and a mark needs at least "
                f"{MIN_RAW_BITS}; raise model.bits, or use another model"
            )
        checked_mark(secret.value, self.mark_bytes)


class _MarkWriter(Writer):
    """Writes a mark on each of the cover's views in turn, and leaves texts to `text_writer`."""

    has_one_candidate = True

    def __init__(self, modem: PlainModem, text_writer: Writer) -> None:
        super().__init__(
            modem.runtime, text_writer.requirements, text_writer.strength, text_writer.key
        )
        self._modem = modem
        self._text_writer = text_writer

    def candidates(self, secret: Secret) -> Iterable[Candidate]:
        if not isinstance(secret, Mark):
            yield from self._text_writer.candidates(secret)
            return
        code = mark_code(self._modem.bits, self.key)
        frame = code.frame_of(secret.value)
        if frame is None:
            return
        cover = self.channel.cover
        bits = code.raw_bits(frame)
        yield from self._modem.at_mark_views(
            lambda view: Candidate(self._modem.container(cover, view, bits, self.strength)),
            cover.size,
            self.runtime.hnet_contract.fixed_side,
        )


class _MarkReader(Reader):
    """Looks for marks. If there are none, `text_reader` gives a text or the raw bits."""

    def __init__(self, scheme: WatermarkScheme, text_reader: Reader) -> None:
        super().__init__(scheme.runtime)
        self._modem = scheme.modem
        self._holds_text = scheme.holds_text
        self._text_reader = text_reader

    def read(
        self, photo: ReceivedPhoto, key: str | None, is_quick: bool = False
    ) -> Iterator[Finding]:
        if marks := self._marks(photo, key):
            yield from marks
            return
        # Any photo gives raw bits, so they are no answer to a key or a table.
        wants_raw_bits = key is None and not photo.among
        if (self._holds_text or wants_raw_bits) and self._modem.can_demodulate(photo.image.size):
            yield from self._text_reader.read(photo, key, is_quick)
        else:
            yield NothingFound(
                f"{key_advice(key)} Otherwise the photo holds no mark from this model, or too "
                "little is left of it"
            )

    def read_back(self, image: Image.Image, secret: Secret, key: str | None) -> Recovery | None:
        if not isinstance(secret, Mark):
            return self._text_reader.read_back(image, secret, key)
        return Recovery(Mark.kind) if secret in self._marks(ReceivedPhoto(image), key) else None

    def _marks(self, photo: ReceivedPhoto, key: str | None) -> list[Mark]:
        """Returns the mark that decodes, if one does, and any others of the photo's table."""
        code = mark_code(self._modem.bits, key)
        size, fixed_side = photo.image.size, self.runtime.rnet_contract.fixed_side
        views = self._modem.mark_views(size, fixed_side)
        readings = []
        text = None
        for scores in self._modem.at_mark_views(
            lambda view: self._modem.scores(view_of(photo.rgb, view)), size, fixed_side
        ):
            readings.append(llrs_of(code, scores))
            if text := decoded(code, readings[-1], len(views)):
                break
        p_values: dict[str, float | None] = {text: None} if text else {}
        if photo.among:
            table = mark_table(code, photo.among)
            if text:
                p_values[text] = table.p_value_of_decoded(text, len(views))
            for mark, p_value in table.named(np.stack(readings), len(views)):
                p_values.setdefault(mark, p_value)
        whole_photo = (0, 0, *photo.image.size)
        return [Mark(mark, Sighting(whole_photo, p_value=p)) for mark, p in p_values.items()]
