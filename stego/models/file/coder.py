"""Hiding with file nets: measuring what an attack leaves, and fitting a secret into that."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from PIL import Image

from stego.errors import InputError, NothingFound, StegoError
from stego.images.compressing import read_avif
from stego.images.geometry import Size, check_cover_side, scaled_size
from stego.images.pixels import as_shown, checked_image
from stego.images.reading import decode
from stego.images.writing import encode
from stego.models.coders import (
    STRENGTHS,
    Coder,
    Hidden,
    Journey,
    NamedBytes,
    Recovery,
    Secret,
    Strength,
)
from stego.models.file.canvas import Canvas, read_bits
from stego.models.file.format import MIN_SIDE, Form
from stego.models.file.plan import COARSE, widest_grid
from stego.models.file.route import Route, measured_channel, routes
from stego.payload import file as frames
from stego.payload.file import Kind, Payload
from stego.payload.long_code import decode_bytes
from stego.payload.text import utf8_of

MIN_PSNR = {"subtle": 45, "normal": 41, "strong": 37}


# What a secret is made to outlast if nobody says, the harshest first: a long side, and a quality.
_LADDER = {
    "fit:640+jpeg:60": (640, 60),
    "chat": (1280, 70),
    "jpeg:70": (None, 70),
    "jpeg:80": (None, 80),
    "jpeg:90": (None, 90),
    "jpeg:95": (None, 95),
    "none": (None, None),
}
_WHAT_LASTS = "a file outlasts JPEG, resizes and quarter turns, and a mark the rest"


class FileCoder(Coder[Secret]):
    kind, task, remedy = "file", "files", "a smaller secret, a larger cover"
    strengths = STRENGTHS
    takes_psnr = takes_pictures = True

    def checked(self, secret: object, key: str | None) -> Secret:
        if isinstance(secret, Image.Image):
            return as_shown(checked_image(secret, "secret"))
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
        return self.hide_for(cover, secret, strength, key, Journey()).container

    def hide_for(
        self,
        cover: Image.Image,
        secret: Secret,
        strength: Strength,
        key: str | None,
        journey: Journey,
    ) -> Hidden:
        check_cover_side(cover.size, MIN_SIDE)
        error = error_at(MIN_PSNR[strength] if isinstance(strength, str) else strength)
        canvas = Canvas(self.runtime, cover)
        if isinstance(secret, Image.Image):
            frame, needed = b"", "the picture"
            holding = partial(Route.with_picture, picture=secret, key=key)
        else:
            frame = frames.sealed(frames.packed(_payload(secret)), key)
            needed = f"a secret of {len(frame):,} bytes"
            holding = partial(Route.with_frame, frame=frame)
        for each in _journeys(journey, secret):
            tried = []
            for route in routes(self.runtime, canvas, each, error):
                if (container := holding(route)) is not None:
                    return Hidden(container, each.spec)
                tried.append(route)
        after = f"to outlast {journey.spec}" if journey.spec else "as it is saved"
        room = max(route.room for route in tried)
        if not room:
            raise StegoError(f"no file in this cover is able {after}; {_WHAT_LASTS}")
        if 0 < len(frame) <= room:
            raise StegoError(
                f"{needed} is not able {after} in this cover, whose noise is too uneven "
                "for the code; try a photo, or a stronger strength"
            )
        raise InputError(
            f"{needed}, once packed, does not fit: {after} at this strength, the cover has room "
            f"for {room:,} bytes; try {self.remedy}, or a stronger strength"
        )

    def reveal(self, container: Image.Image, key: str | None) -> Secret:
        read = read_bits(self.runtime, container)
        if read and (frame := decode_bytes(*read)) and (payload := frames.opened(frame, key)):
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
        return Recovery("text" if isinstance(secret, str) else "file") if found == secret else None

    def form_for(self, size: Size, attacked_size: Size) -> Form:
        """For training, whose crops are too small for a header, and have none."""
        return widest_grid(size, attacked_size, COARSE, min_cells=4)

    def training_form(self, grid: Form, sent: Image.Image, got: Image.Image, psnr: float) -> Form:
        return measured_channel(grid, sent, got).widest(error_at(psnr))


def error_at(decibels: float) -> float:
    """Returns the mean square error, in grey levels, that makes a PSNR."""
    return float(255**2 / 10 ** (decibels / 10))


def _journeys(journey: Journey, secret: Secret) -> Iterator[Journey]:
    if journey.spec is not None:
        yield journey
        return
    # A picture fits any room, so it would always take the first.
    for spec in list(_LADDER)[isinstance(secret, Image.Image) :]:
        yield replace(journey, spec=spec, attack=partial(_sent_on, *_LADDER[spec]))


def _sent_on(side: int | None, quality: int | None, image: Image.Image) -> Image.Image:
    """What the attacks of that spec do, which need torch."""
    scale = min(1, (side or math.inf) / max(image.size))
    image = image.convert("RGB").resize(scaled_size(image.size, scale), Image.Resampling.BICUBIC)
    return image if quality is None else decode(encode(image, "JPEG", quality=quality))


def _payload(secret: bytes | str) -> Payload:
    if isinstance(secret, str):
        return Payload(Kind.TEXT, utf8_of(secret))
    return Payload(Kind.BYTES, bytes(secret), os.fsencode(getattr(secret, "name", "")))


def _secret(payload: Payload) -> Secret:
    kind, content, name = payload
    if kind == Kind.BYTES:
        return NamedBytes(content, name.decode(errors="replace")) if name else content
    return content.decode() if kind == Kind.TEXT else read_avif(content)
