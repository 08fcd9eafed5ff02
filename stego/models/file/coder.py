"""Hiding with file nets: measuring what an attack leaves, and fitting a secret into that."""

import io
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from PIL import Image

from stego.errors import InputError, NothingFound, StegoError
from stego.images.compressing import best_avif, read_avif
from stego.images.geometry import Size, check_cover_side, scaled_size
from stego.images.pixels import as_shown, checked_image
from stego.metrics import psnr
from stego.models.coders import STRENGTHS, Coder, Hidden, Journey, NamedBytes, Recovery, Strength
from stego.models.contract import Runtime
from stego.models.file.canvas import Canvas, luma_planes, read_logits
from stego.models.file.format import MIN_SIDE, Form
from stego.models.file.grid import Grid
from stego.models.file.header import Header, find_header
from stego.models.file.plan import Channel, channel_noise, widest_grid
from stego.payload import file as frames
from stego.payload.code import Bits
from stego.payload.file import MAX_FRAME_BYTES, Kind, Payload
from stego.payload.long_code import EFFICIENCY, decode_bytes, encode_bytes, fits, information
from stego.payload.text import utf8_of

MIN_PSNR = {"subtle": 45, "normal": 41, "strong": 37}

Secret = bytes | str | Image.Image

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
# Fainter than this, a signal is lost in the rounding to 8 bits.
_LEAST_ERROR = 0.3
# The trained nets can beat the estimate of the room, but not by this much.
_HOPELESS = 1.6
_PICTURE_TRIES, _PICTURE_SHRINKAGE = 4, 0.94
_TURNS = (
    Image.Transpose.FLIP_TOP_BOTTOM,
    Image.Transpose.FLIP_LEFT_RIGHT,
    Image.Transpose.TRANSPOSE,
)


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
        routes = (Route(self.runtime, canvas, each, error) for each in _journeys(journey, secret))
        for route in routes:
            if isinstance(secret, Image.Image):
                container, needed = route.with_picture(secret, key), "the picture"
            else:
                frame = frames.sealed(frames.packed(_payload(secret)), key)
                container, needed = route.with_frame(frame), f"a secret of {len(frame):,} bytes"
            if container is not None:
                return Hidden(container, route.journey.spec)
        after = f"to outlast {journey.spec}" if journey.spec else "as it is saved"
        if not route.room:
            raise StegoError(f"no file in this cover is able {after}; {_WHAT_LASTS}")
        raise InputError(
            f"{needed}, once packed, does not fit: {after} at this strength, the cover has room "
            f"for {route.room:,} bytes; try {self.remedy}, or a stronger strength"
        )

    def reveal(self, container: Image.Image, key: str | None) -> Secret:
        frame = read_frame(self.runtime, container)
        if frame is not None and (payload := frames.opened(frame, key)):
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
        return widest_grid(size, attacked_size, min_cells=4)

    def training_form(self, grid: Form, sent: Image.Image, got: Image.Image, error: float) -> Form:
        return _channel(grid, sent, got).widest(error)


_WHAT_LASTS = "a file outlasts JPEG, resizes and quarter turns, and a mark the rest"


class Route:
    """One cover on one journey, at a strength: the mean square `error` that it allows."""

    def __init__(self, runtime: Runtime, canvas: Canvas, journey: Journey, error: float) -> None:
        self._runtime, self._canvas, self.journey, self._error = runtime, canvas, journey, error
        grid = widest_grid(canvas.size, journey.attack(canvas.cover).size)
        probe = canvas.with_noise(grid, error)
        self._channel = _channel(grid, probe, journey(probe))

    @cached_property
    def capacity(self) -> float:
        """The bytes that an ideal code would deliver in the widest form, measured by a trial."""
        if self._channel.room(self._error) < 1:
            return 0
        form = self._channel.widest(self._error, MAX_FRAME_BYTES)
        bits = np.random.default_rng(0).integers(
            2, size=form.raw_bits(self._canvas.size), dtype="B"
        )
        container, form = self._canvas.written(Header(form, 1), bits, self._error)
        return self._information(self.journey(container), bits) / 8

    @property
    def room(self) -> int:
        return min(MAX_FRAME_BYTES, int(EFFICIENCY * self.capacity))

    def with_frame(self, frame: bytes) -> Image.Image | None:
        channel, most = self._channel, self._error
        if len(frame) > min(MAX_FRAME_BYTES, _HOPELESS * channel.room(most)):
            return None
        form, error = channel.fitted(len(frame), most)
        # The first is the faintest. The estimate that chose it can be wrong, as on graphics.
        tries = [(form, min(most, max(error, _LEAST_ERROR))), (form, most)]
        for form, error in dict.fromkeys([*tries, (channel.widest(most, MAX_FRAME_BYTES), most)]):
            if fits(len(frame), raw_bits := form.raw_bits(self._canvas.size)):
                bits = encode_bytes(frame, raw_bits)
                container, _ = self._canvas.written(Header(form, len(frame)), bits, error)
                # With a margin, or the least difference in the real journey would lose it.
                if _MARGIN * self._information(self.journey(container), bits) >= 8 * len(frame):
                    return container
        return None

    def with_picture(self, picture: Image.Image, key: str | None) -> Image.Image | None:
        def body(avif: bytes) -> bytes:
            return frames.packed(Payload(Kind.AVIF, avif))

        def is_within(room: int, avif: bytes) -> bool:
            return frames.frame_size(body(avif), key is not None) <= room

        def score(decoded: Image.Image) -> float:
            return psnr(decoded.resize(picture.size, Image.Resampling.BICUBIC), picture)

        for number in range(_PICTURE_TRIES if self.room else 0):
            room = int(self.room * _PICTURE_SHRINKAGE**number)
            if (avif := best_avif(picture, partial(is_within, room), room, score)) is None:
                break
            if container := self.with_frame(frames.sealed(body(avif), key)):
                return container
        return None

    def _information(self, received: Image.Image, bits: Bits) -> float:
        logits, _ = _read(self._runtime, received) or (bits[:0].astype("f"), 0)
        return information(logits, bits) if len(logits) == len(bits) else 0


_MARGIN = EFFICIENCY + 0.01


def error_at(decibels: float) -> float:
    """Returns the mean square error, in grey levels, that makes a PSNR."""
    return float(255**2 / 10 ** (decibels / 10))


def read_frame(runtime: Runtime, image: Image.Image) -> bytes | None:
    read = _read(runtime, image)
    return None if read is None else decode_bytes(*read)


def _read(runtime: Runtime, image: Image.Image) -> tuple[np.typing.NDArray[np.float32], int] | None:
    """Returns the logits, and the frame's length."""
    if (found := find_header(luma_planes(image))) is None or found.header.length > MAX_FRAME_BYTES:
        return None
    for turn in (turn for turn, is_needed in zip(_TURNS, found.turns, strict=True) if is_needed):
        image = image.transpose(turn)
    return read_logits(runtime, image, found.header.form, found.gain), found.header.length


def _channel(grid: Form, sent: Image.Image, received: Image.Image) -> Channel:
    terms = Grid(grid, received.size).filter_terms(luma_planes(received))
    noise = channel_noise(Grid(grid, sent.size).measure(luma_planes(sent)), terms)
    return Channel(grid, sent.size, noise)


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
    if quality is None:
        return image
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def _payload(secret: bytes | str) -> Payload:
    if isinstance(secret, str):
        return Payload(Kind.TEXT, utf8_of(secret))
    return Payload(Kind.BYTES, bytes(secret), os.fsencode(getattr(secret, "name", "")))


def _secret(payload: Payload) -> Secret:
    kind, content, name = payload
    if kind == Kind.BYTES:
        return NamedBytes(content, name.decode(errors="replace")) if name else content
    return content.decode() if kind == Kind.TEXT else read_avif(content)
