"""Hiding with file nets: measuring what an attack leaves, and fitting a secret into that."""

import os
from contextlib import suppress

from PIL import Image

from stego.apps import CHAT
from stego.errors import InputError, NothingFound, StegoError
from stego.images.compressing import read_avif
from stego.images.geometry import Size, check_cover_side
from stego.images.pixels import as_secret, checked_image
from stego.models.coders import (
    STRENGTHS,
    Coder,
    NamedBytes,
    NoRoom,
    Recovery,
    Secret,
    Strength,
)
from stego.models.file.canvas import Canvas
from stego.models.file.format import MIN_SIDE, Form
from stego.models.file.plan import COARSE, widest_grid
from stego.models.file.reader import readings
from stego.models.file.route import measured_channel, routes
from stego.models.journeys import Journey, stock_attacks
from stego.payload import file as frames
from stego.payload.file import Kind, Payload
from stego.payload.long_code import decode_bytes
from stego.payload.text import utf8_of

MIN_PSNR = {"subtle": 45, "normal": 41, "strong": 37}


class FileCoder(Coder[Secret]):
    kind, task, remedy = "file", "files", "a smaller secret or a larger cover"
    strengths = STRENGTHS
    takes_psnr = takes_pictures = fits_journey = needs_stages = True

    def checked(self, secret: object, key: str | None) -> Secret:
        if isinstance(secret, Image.Image):
            return as_secret(checked_image(secret, "secret"))
        if isinstance(secret, bytearray | memoryview):
            secret = bytes(secret)
        if not isinstance(secret, bytes | str):
            kind = type(secret).__name__
            raise InputError(f"the secret must be bytes, a str or a PIL image, not a {kind}")
        if len(secret) > frames.MAX_CONTENT_BYTES:
            frames.packed(_payload(secret))
        return secret

    def hide(
        self, cover: Image.Image, secret: Secret, strength: Strength, key: str | None
    ) -> Image.Image:
        journey = Journey(CHAT, stock_attacks(CHAT) or ())
        if isinstance(container := self.hide_for(cover, secret, strength, key, journey), NoRoom):
            raise StegoError(f"the secret does not fit in this cover for {CHAT}")
        return container

    def hide_for(
        self,
        cover: Image.Image,
        secret: Secret,
        strength: Strength,
        key: str | None,
        journey: Journey,
    ) -> Image.Image | NoRoom:
        check_cover_side(cover.size, MIN_SIDE)
        error = error_at(MIN_PSNR[strength] if isinstance(strength, str) else strength)
        tried = routes(self.runtime, Canvas(self.runtime, cover), journey, error)
        if isinstance(secret, Image.Image):
            return next(filter(None, (x.with_picture(secret, key) for x in tried)), NoRoom())
        payload = _payload(secret)
        body, failed = frames.packed(payload), []
        frame = frames.sealed(body, key)
        for route in tried:
            if container := route.with_frame(frame):
                return container
            failed.append(route)

        def measure() -> str | None:
            needed = len(body) - len(frames.packed(payload._replace(content=b"")))
            best = max(failed, key=lambda route: route.estimated_room, default=None)
            room = (best.proven_room(len(frame)) if best else 0) - (len(frame) - needed)
            packed = " once it is compressed" * (needed < len(payload.content))
            return (
                (
                    f"the {self.kind_of(secret)} has {needed:,} bytes{packed}, and to outlast "
                    f"{journey.spec} at this strength, this cover has room for {room:,} bytes"
                )
                if room > 0
                else None
            )

        return NoRoom(measure)

    def kind_of(self, secret: object) -> str:
        return "text" if isinstance(secret, str) else super().kind_of(secret)

    def reveal(self, container: Image.Image, key: str | None) -> Secret:
        decoded = (decode_bytes(*reading) for reading in readings(self.runtime, container))
        # Only one frame meets the check, so a second reading gives chance no second try.
        frame = next(filter(None, decoded), None)
        if frame and (payload := frames.opened(frame, key)):
            with suppress(OSError, ValueError):
                return _secret(payload)
        raise NothingFound(
            "nothing found: the photo holds no file from this model, "
            "or it was cropped, or shrunk or compressed harder than it was made for"
        )

    def read_back(self, container: Image.Image, secret: Secret, key: str | None) -> Recovery | None:
        [found] = self.findings(container, key)
        if isinstance(secret, Image.Image) and isinstance(found, Image.Image):
            return self.picture_recovery(found, secret, container.size)
        return Recovery(self.kind_of(secret)) if found == secret else None

    def form_for(self, size: Size, attacked_size: Size) -> Form:
        """For training, whose crops are too small for a header, and have none."""
        return widest_grid(size, attacked_size, COARSE, min_cells=4)

    def training_form(self, grid: Form, sent: Image.Image, got: Image.Image, psnr: float) -> Form:
        return measured_channel(grid, sent, got).widest(error_at(psnr))


def error_at(decibels: float) -> float:
    """Returns the mean square error, in grey levels, that makes a PSNR."""
    return float(255**2 / 10 ** (decibels / 10))


def _payload(secret: bytes | str) -> Payload:
    if isinstance(secret, str):
        return Payload(Kind.TEXT, utf8_of(secret))
    return Payload(Kind.BYTES, bytes(secret), os.fsencode(getattr(secret, "name", "")))


def _secret(payload: Payload) -> Secret:
    kind, content, name = payload
    if kind == Kind.BYTES:
        return NamedBytes(content, name.decode(errors="replace")) if name else content
    return content.decode() if kind == Kind.TEXT else read_avif(content)
