"""A file, a text or a compressed picture, at the rate that its channel has room for."""

from collections.abc import Iterator
from functools import partial

from stego.attacks.channel import attacks_of
from stego.errors import NothingFound
from stego.formats import promises
from stego.formats.coder import STRENGTHS, Candidate, Coder, Finding, NoRoom, Received, Request
from stego.formats.file import frame as frames
from stego.formats.file.dither import PLAIN_DITHER, Dither, keyed_dither
from stego.formats.file.format import MIN_SIDE
from stego.formats.file.reader import readings
from stego.formats.file.writer import GridWriter, grid_writers
from stego.formats.payload import (
    check_limits,
    packed,
    payload_of,
    picture_within,
    secret_of,
)
from stego.images.difference import error_at
from stego.images.geometry import check_cover_side
from stego.secrets import File, Picture, Recovery, Secret, Text
from stego.signal.keys import key_advice
from stego.signal.long_code import decode_bytes

MIN_PSNR = {"subtle": 45, "normal": 41, "strong": 37}

_PICTURE_TRIES, _PICTURE_SHRINKAGE = 6, 0.96


class FileCoder(Coder[Secret]):
    family, hides, remedy = "file", (File, Text, Picture), "a smaller secret or a larger cover"
    strengths, takes_psnr, adapts_rate, needs_whole_photos = STRENGTHS, True, True, True

    def accepted(self, secret: Secret, key: str | None) -> Secret:
        if not isinstance(secret := super().accepted(secret, key), Picture):
            check_limits(payload_of(secret))
        return secret

    def write(self, request: Request[Secret]) -> Iterator[Candidate]:
        secret, writers = request.secret, self._writers(request)
        if isinstance(secret, Picture):
            for writer in writers:
                yield from self._ever_smaller(secret, writer, request)
            raise NoRoom
        body, failed = packed(payload_of(secret)), []
        frame = frames.sealed(body, request.key)
        for writer in writers:
            for candidate in writer.candidates(frame, Recovery(secret.kind)):
                yield candidate._replace(misses=partial(self._misses, candidate, request))
            failed.append(writer)

        def measure() -> int:
            best = max(failed, key=lambda writer: writer.estimated_room, default=None)
            room = best.proven_room(len(frame)) if best else 0
            return room - (len(frame) - len(body))

        raise NoRoom(measure)

    def _misses(self, candidate: Candidate, request: Request[Secret]) -> tuple[str, ...]:
        """A small secret comes here when the mark model has no room, and its promises with it."""
        secret, channel = request.secret, request.channel
        if not promises.are_made_for(channel.spec):
            return ()
        sent, lost = channel.sent(channel.saved(candidate.container))[0], []
        for spec in promises.promised_compressions(secret, channel.cover.size):
            if not self.read_back(channel.attacked(sent, attacks_of(spec)[0]), secret, request.key):
                lost.append(spec)
        # The lattice is not found again once the photo has moved in its frame.
        return *lost, *promises.promised_edits(secret)

    def estimated_room(self, request: Request[Secret]) -> int:
        overhead = frames.frame_size(b"", request.key is not None)
        return max([overhead, *(x.estimated_room for x in self._writers(request))]) - overhead

    def _writers(self, request: Request[Secret]) -> Iterator[GridWriter]:
        strength, channel = request.strength, request.channel
        check_cover_side(channel.cover.size, MIN_SIDE)
        error = error_at(MIN_PSNR[strength] if isinstance(strength, str) else strength)
        return grid_writers(self.runtime, channel, error, self._dither(request.key))

    def _ever_smaller(
        self, secret: Picture, writer: GridWriter, request: Request[Secret]
    ) -> Iterator[Candidate]:
        key, size = request.key, request.channel.cover.size
        overhead = frames.frame_size(b"", key is not None)
        for number in range(_PICTURE_TRIES if writer.estimated_room else 0):
            room = int(writer.estimated_room * _PICTURE_SHRINKAGE**number)
            payload = picture_within(secret.value, room - overhead, request.enough_psnr)
            if not (payload and (recovery := self.compared(secret_of(payload), secret, size))):
                return
            yield from writer.filling(frames.sealed(packed(payload), key), recovery, room)

    def read(self, photo: Received, key: str | None, is_quick: bool = False) -> Iterator[Finding]:
        decoded = (
            decode_bytes(*reading)
            for reading in readings(self.runtime, photo.rgb, self._dither(key), is_quick)
        )
        # Only one frame meets the check, so a second reading gives chance no second try.
        frame = next(filter(None, decoded), None)
        start = f"{key_advice(key)} Otherwise" if self.shows_only_with_key else "nothing found:"
        finding: Finding = NothingFound(
            f"{start} the photo holds no file from this model, "
            "or it was cropped, or shrunk or compressed harder than it was made for"
        )
        try:
            if frame and (payload := frames.opened(frame, key)):
                finding = secret_of(payload)
        except NothingFound as error:
            finding = error
        yield finding

    def _dither(self, key: str | None) -> Dither:
        return keyed_dither(key) if self.shows_only_with_key else PLAIN_DITHER


class File2Coder(FileCoder):
    """Its lattices are shifted by the key."""

    shows_only_with_key = True
