"""file-1: a file, a text or a compressed picture, at the rate that its channel has room for."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from PIL import Image

from stego.errors import NothingFound
from stego.formats.coder import STRENGTHS, Candidate, Coder, Finding, NoRoom, Received, Request
from stego.formats.file import frame as frames
from stego.formats.file.format import MIN_SIDE
from stego.formats.file.frame import Kind, Payload
from stego.formats.file.reader import readings
from stego.formats.file.writer import GridWriter, grid_writers
from stego.images.compressing import best_avif, read_avif
from stego.images.difference import psnr
from stego.images.geometry import check_cover_side
from stego.secrets import File, Picture, Recovery, Secret, Text, utf8_of
from stego.signal.long_code import decode_bytes
from stego.signal.painting import error_at

MIN_PSNR = {"subtle": 45, "normal": 41, "strong": 37}

_PICTURE_TRIES, _PICTURE_SHRINKAGE = 6, 0.96


class FileCoder(Coder[Secret]):
    family, hides, remedy = "file", (File, Text, Picture), "a smaller secret or a larger cover"
    strengths, takes_psnr, adapts_rate = STRENGTHS, True, True

    def accepted(self, secret: Secret, key: str | None) -> Secret:
        if not isinstance(secret := super().accepted(secret, key), Picture):
            frames.check_limits(_payload(secret))
        return secret

    def write(self, request: Request[Secret]) -> Iterator[Candidate]:
        secret, strength, channel = request.secret, request.strength, request.channel
        check_cover_side(channel.cover.size, MIN_SIDE)
        error = error_at(MIN_PSNR[strength] if isinstance(strength, str) else strength)
        writers = grid_writers(self.runtime, channel, error)
        if isinstance(secret, Picture):
            for writer in writers:
                yield from self._ever_smaller(secret, writer, request)
            raise NoRoom
        payload = _payload(secret)
        body, failed = frames.packed(payload), []
        frame = frames.sealed(body, request.key)
        for writer in writers:
            yield from writer.candidates(frame, Recovery(secret.kind))
            failed.append(writer)

        def measure() -> str | None:
            needed = len(body) - len(frames.packed(payload._replace(content=b"")))
            best = max(failed, key=lambda writer: writer.estimated_room, default=None)
            room = (best.proven_room(len(frame)) if best else 0) - (len(frame) - needed)
            if room <= 0:
                return None
            packed = " once it is compressed" * (needed < len(payload.content))
            return (
                f"the {secret.kind} has {needed:,} bytes{packed}, and to outlast "
                f"{channel.spec} at this strength, this cover has room for {room:,} bytes"
            )

        raise NoRoom(measure)

    def _ever_smaller(
        self, secret: Picture, writer: GridWriter, request: Request[Secret]
    ) -> Iterator[Candidate]:
        picture, key = secret.value, request.key

        def body(avif: bytes) -> bytes:
            return frames.packed(Payload(Kind.AVIF, avif))

        def is_within(room: int, avif: bytes) -> bool:
            return frames.frame_size(body(avif), key is not None) <= room

        def score(decoded: Image.Image) -> float:
            return psnr(decoded.resize(picture.size, Image.Resampling.BICUBIC), picture)

        for number in range(_PICTURE_TRIES if writer.estimated_room else 0):
            room = int(writer.estimated_room * _PICTURE_SHRINKAGE**number)
            avif = best_avif(picture, partial(is_within, room), room, score, request.enough_psnr)
            size = request.channel.cover.size
            if not (avif and (recovery := self.compared(Picture(read_avif(avif)), secret, size))):
                return
            yield from writer.filling(frames.sealed(body(avif), key), recovery, room)

    def read(self, photo: Received, key: str | None, is_quick: bool = False) -> Iterator[Finding]:
        decoded = (decode_bytes(*reading) for reading in readings(self.runtime, photo.rgb))
        # Only one frame meets the check, so a second reading gives chance no second try.
        frame = next(filter(None, decoded), None)
        finding: Finding = NothingFound(
            "nothing found: the photo holds no file from this model, "
            "or it was cropped, or shrunk or compressed harder than it was made for"
        )
        try:
            if frame and (payload := frames.opened(frame, key)):
                with suppress(OSError, ValueError):
                    finding = _secret(payload)
        except NothingFound as error:
            finding = error
        yield finding


def _payload(secret: Text | File) -> Payload:
    if isinstance(secret, Text):
        return Payload(Kind.TEXT, utf8_of(secret.value))
    return Payload(Kind.BYTES, secret.content, os.fsencode(secret.name))


def _secret(payload: Payload) -> Secret:
    kind, content, name = payload
    if kind == Kind.BYTES:
        return File(content, name.decode(errors="replace"))
    return Text(content.decode()) if kind == Kind.TEXT else Picture(read_avif(content))
