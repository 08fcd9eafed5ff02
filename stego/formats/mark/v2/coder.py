"""mark-2: a mark, a text, a file or a picture, which only its key can find."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import copy
from typing import Any, Self

from PIL import Image

from stego.errors import Copied, InputError, NothingFound
from stego.formats.bits import BitCoder
from stego.formats.coder import STRENGTHS, Candidate, Finding, NoRoom, Received, Request, Strength
from stego.formats.mark.search.tiles import may_lie_in_place, shows_pilots
from stego.formats.mark.v2.among import table_of
from stego.formats.mark.v2.canvas import Canvas
from stego.formats.mark.v2.chips import BLOCK
from stego.formats.mark.v2.forms import Form
from stego.formats.mark.v2.frame import Frame
from stego.formats.mark.v2.hopes import hopes_for
from stego.formats.mark.v2.layers import MIN_SIDE, middle_size
from stego.formats.mark.v2.origin import COPIED
from stego.formats.mark.v2.pattern import Pattern, pattern_of
from stego.formats.mark.v2.placing import read_again
from stego.formats.mark.v2.reader import Reader
from stego.formats.mark.v2.reading import SURE_HEADER, Reading
from stego.formats.mark.v2.sightings import Detection, localise, merged
from stego.formats.mark.v2.writer import Writer
from stego.formats.mark.views import view_of
from stego.formats.mark_text import checked_mark
from stego.formats.payload import (
    check_limits,
    packed,
    payload_of,
    picture_within,
    secret_of,
)
from stego.images.arrays import net_input
from stego.images.geometry import check_cover_side
from stego.images.pixels import on_white
from stego.secrets import File, Mark, Picture, Recovery, Secret, Sighting, Text
from stego.signal.code import Bits, Logits
from stego.signal.keys import key_advice

# A picture is made no better than this, and the rest of the room makes it sturdier.
_ENOUGH_PSNR = 38
_PICTURE_TRIES, _PICTURE_SHRINKAGE = 4, 0.92


class Mark2Coder(BitCoder):
    family, hides = "mark", (Mark, Text, File, Picture)
    remedy, trained_for = "a smaller secret or a larger cover", "chips"
    strengths, takes_psnr, shows_only_with_key, names_marks = STRENGTHS, True, True, True
    has_own_code, needs_whole_photos = True, True
    _form = Form(is_mark=True, body_bytes=16)
    """Of the raw bits that the lab scores, which have no key."""

    def as_named(self, secret: Secret) -> Secret:
        with suppress(InputError):
            return self.accepted(super().as_named(secret), None)
        return secret

    def accepted(self, secret: Secret, key: str | None) -> Secret:
        if isinstance(secret, Mark):
            checked_mark(secret.value)
        elif not isinstance(secret, Picture):
            check_limits(payload_of(secret))
        return secret

    def write(self, request: Request[Any]) -> Iterator[Candidate]:
        secret, pattern = request.secret, pattern_of(request.key)
        writer, recovery = self._writer(request), Recovery(secret.kind)
        if isinstance(secret, Mark):
            mark = pattern.keys.mark_frame(secret.value)
            yield from writer.candidates(mark, recovery, hopes_for(request, mark.form))
        elif isinstance(secret, Picture):
            yield from self._ever_smaller(writer, pattern, request)
            raise NoRoom
        else:
            body = packed(payload_of(secret))
            if frame := pattern.keys.payload_frame(body):
                yield from writer.candidates(frame, recovery, hopes_for(request, frame.form))
            if not (frame and frame.form.is_short):
                raise NoRoom(lambda: writer.proven_room(len(body)))

    def estimated_room(self, request: Request[Any]) -> int:
        return self._writer(request).estimated_room

    def visibility(self, container: Image.Image, cover: Image.Image) -> float:
        after, before = (net_input(view_of(each), BLOCK) for each in (container, cover))
        return float(
            self.runtime.run("visibility", before, (after - before).mean(1)[:, None])[0][0]
        )

    def _writer(self, request: Request[Any]) -> Writer:
        pattern, channel = pattern_of(request.key), request.channel
        is_mark = isinstance(request.secret, Mark)
        if (note := (self, pattern, request.strength, channel.spec, is_mark)) not in request.notes:
            request.notes[note] = Writer(self.runtime, pattern, channel, request.strength, is_mark)
        writer: Writer = request.notes[note]
        return writer

    def _ever_smaller(
        self, writer: Writer, pattern: Pattern, request: Request[Picture]
    ) -> Iterator[Candidate]:
        secret, enough = request.secret, min(request.enough_psnr, _ENOUGH_PSNR)
        for number in range(_PICTURE_TRIES):
            room = int(writer.faint_room * _PICTURE_SHRINKAGE**number)
            if not (payload := picture_within(secret.value, room, enough)):
                return
            recovery = self.compared(secret_of(payload), secret, request.channel.cover.size)
            if not (recovery and (frame := pattern.keys.payload_frame(packed(payload)))):
                return
            yield from writer.candidates(frame, recovery, may_raise=number > 0)

    def read(self, photo: Received, key: str | None, is_quick: bool = False) -> Iterator[Finding]:
        pattern = pattern_of(key)
        if is_quick and not _may_hold(photo.rgb, pattern):
            return
        reader = Reader(self.runtime, photo, pattern)
        marks, others = list[Detection](), set[Frame]()
        for reading, frame in reader.frames(may_search=not is_quick):
            if frame.form.is_mark:
                marks.append(localise(reading, frame, photo.image))
            elif frame not in others:
                others.add(frame)
                yield _opened(pattern, frame)
        if not is_quick:
            photo.notes[self.runtime, pattern] = reader.tried
        if photo.among:
            table = table_of(pattern, photo.among)
            marks = [x._replace(p_value=table.p_value_of_decoded(x.frame)) for x in marks]
            for reading, frame, p_value in table.named(reader.tried, [x.frame for x in marks]):
                marks.append(localise(reading, frame, photo.image)._replace(p_value=p_value))
        for each in sorted(merged(marks), key=lambda each: (each.box[1], each.box[0])):
            yield _mark(pattern, each)
        if not (marks or others):
            yield NothingFound(
                f"{key_advice(key)} Otherwise the photo holds no secret from this model, "
                "or too little of it is left"
            )

    def read_back(self, image: Image.Image, secret: Secret, key: str | None) -> Recovery | None:
        """Stops at the secret. A mark that `reveal` would call copied has not come back."""
        pattern = pattern_of(key)
        for reading, frame in Reader(self.runtime, Received(image), pattern).frames():
            if recovery := self.compared(_opened(pattern, frame), secret, image.size):
                is_accused = pattern.binds(frame.form) and self._is_copied(reading, frame, image)
                return None if is_accused else recovery
        return None

    def _is_copied(self, reading: Reading, frame: Frame, image: Image.Image) -> bool:
        """Whether a mark is called copied as it is, or once its picture is laid on white."""
        origins = [localise(reading, frame, image).origin]
        if image.mode == "RGBA":
            flat = on_white(image)
            placed = read_again(self.runtime, reading.placed, image.size, flat)
            on_ground = Reading(reading.pattern, placed, reading.header)
            origins.append(localise(on_ground, frame, flat).origin)
        return COPIED in origins

    def sized_for(self, text: str) -> Self:
        sized = copy(self)
        sized._form = pattern_of(None).keys.mark_frame(text).form
        return sized

    def encode(self, text: str, key: str | None) -> Bits:
        return pattern_of(key).keys.mark_frame(text).word

    def decode(self, readings: Iterable[Logits], key: str | None) -> Iterator[Finding]:
        pattern = pattern_of(key)
        frame = next(filter(None, (pattern.keys.decoded(self._form, x) for x in readings)), None)
        yield _opened(pattern, frame) if frame else NothingFound("nothing found")

    def write_bits(self, cover: Image.Image, bits: Bits, strength: Strength) -> Iterator[Candidate]:
        check_cover_side(cover.size, MIN_SIDE)
        canvas = Canvas(self.runtime, cover, pattern_of(None), self._form, strength)
        gain = 1 if isinstance(strength, str) else math.inf
        yield Candidate(canvas.change(bits).container(gain, canvas.min_psnr)[0])

    def readings(self, photo: Received) -> Iterator[Logits]:
        pattern, doubtful = pattern_of(None), []
        tried = photo.notes.get((self.runtime, pattern))
        for placed, headers in tried or Reader(self.runtime, photo, pattern).placings():
            reading = Reading(pattern, placed, headers.likeliest(self._form, 1)[0])
            if reading.header.deviations > SURE_HEADER:
                yield from reading.weighings()
            else:
                doubtful.append(reading)
        for reading in sorted(doubtful, key=lambda each: -each.header.deviations):
            yield from reading.weighings()


def _may_hold(photo: Image.Image, pattern: Pattern) -> bool:
    if may_lie_in_place(view_of(photo), pattern.pilots):
        return True
    middle = middle_size(photo.size)
    return bool(middle and shows_pilots(view_of(photo, middle), pattern.pilots))


def _opened(pattern: Pattern, frame: Frame) -> Finding:
    try:
        return pattern.keys.secret_in(frame)
    except NothingFound as error:
        return error


def _mark(pattern: Pattern, mark: Detection) -> Finding:
    if mark.origin == COPIED:
        return Copied(
            "the photo has a mark of this key that was made for another photo, and copied"
        )
    found = _opened(pattern, mark.frame)
    sighting = Sighting(mark.box, mark.origin, mark.p_value, mark.changed)
    return Mark(found.value, sighting) if isinstance(found, Mark) else found
