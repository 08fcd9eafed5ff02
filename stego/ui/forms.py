"""Reading what the page sends. Whatever is wrong with it is raised as a `PageError`."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from PIL import Image, UnidentifiedImageError
from pydantic import BaseModel, Field

from stego.attacks.channel import attacks_of
from stego.containers import suffix_for
from stego.errors import InputError
from stego.formats import mark_text
from stego.formats.base import DEFAULT_STRENGTH, Scheme
from stego.formats.bits import is_uncoded
from stego.formats.payload import MAX_NAME_BYTES
from stego.hiding import Hiding
from stego.images import formats
from stego.images.reading import MAX_PIXELS, ImageFile, read_image_file
from stego.images.writing import output_format
from stego.secrets import MAX_SECRET_BYTES, File, Mark, Picture, Secret, Text, secret_from
from stego.system.files import safe_name
from stego.system.terminal import counted
from stego.ui.models import Models
from stego.ui.problems import PageError, Problem
from stego.video.paths import starts_as_video


class Fields(BaseModel, extra="forbid"):
    """They come as JSON, since a form's own fields change a text's line ends."""

    model: str = ""
    kind: Literal["picture", "text", "mark", "file"] = "text"
    text: str = ""
    strength: str = DEFAULT_STRENGTH
    key: str = ""
    survive: str | None = None
    must_outlast: list[str] = []
    """Specs that the container is tried with, besides the one that it is made for."""
    suffix: Literal["", ".jpg", ".png", ".webp"] = ""
    quality: int | None = Field(None, ge=1, le=100)
    authorship: bool = False
    spec: str = ""
    names: dict[str, str] = {}
    """Each upload's name, which a browser would alter in a form's own header."""


class Form:
    def __init__(self, fields: Fields, uploads: dict[str, bytes], models: Models) -> None:
        self.fields = fields
        self.uploads = uploads
        self.models = models
        self.key = fields.key or None

    def photo(self, field: str) -> ImageFile:
        file = self._upload(field)
        try:
            return read_image_file(file.content, name=file.name)
        except InputError as error:
            raise _unreadable(file, error) from None

    def cover(self) -> ImageFile:
        cover = self._in_true_colours("cover")
        width, height = cover.image.size
        least = self._writer().runtime.hnet_contract.min_side
        if min(width, height) < least:
            raise PageError(Problem.TINY_PHOTO, width=width, height=height, least=least)
        saved_as = output_format(self.container_name(), self.fields.quality)
        if max(width, height) > saved_as.max_side:
            raise PageError(Problem.TOO_WIDE_FOR_FORMAT, format=saved_as.name)
        return cover

    def container_name(self) -> Path:
        """Returns the cover's name with the chosen suffix. It must not hint at a secret."""
        source = Path(safe_name(self._upload("cover").name) or "photo")
        return Path(safe_name(source.stem + (self.fields.suffix or suffix_for(source))))

    def secret(self) -> Secret:
        kind, text = self.fields.kind, self.fields.text
        if kind == Picture.kind:
            return secret_from(self._in_true_colours(kind).image)
        if kind == File.kind:
            file = self._upload(kind)
            _check_size(kind, file.content)
            if len(os.fsencode(file.name)) > MAX_NAME_BYTES:
                raise PageError(Problem.LONG_FILE_NAME)
            return file
        if not text:
            raise PageError(Problem.NO_TEXT, kind=kind)
        _check_size(kind, text.encode())
        if kind == Mark.kind:
            return _checked_mark(text, self._writer())
        return Text(text)

    def survive(self) -> str | None:
        return None if self.fields.survive is None else checked_spec(self.fields.survive)

    def hiding(self) -> Hiding:
        secret, survive, writer = self.secret(), self.survive(), self._writer()
        self.check_key([writer])
        if self.fields.strength not in writer.format.strengths:
            raise PageError(Problem.WRONG_STRENGTH)
        if type(writer.as_named(secret)) not in writer.format.hides:
            raise PageError(Problem.WRONG_KIND, kind=secret.kind)
        named = writer if self.fields.model else None
        strength, device = self.fields.strength, self.models.device
        try:
            return Hiding.checked(secret, strength, self.key, survive, named, device)
        except InputError as error:
            if is_uncoded(writer) and not writer.holds_text:
                if self.key:
                    raise PageError(Problem.BITS_TAKE_NO_KEY, error) from None
                raise PageError(Problem.ONLY_BITS, error, bits=writer.modem.bits) from None
            raise PageError(Problem.LONG_TEXT, error, kind=secret.kind) from None

    def check_key(self, schemes: Sequence[Scheme]) -> None:
        try:
            for scheme in schemes:
                scheme.check(DEFAULT_STRENGTH, self.key)
        except InputError as error:
            raise PageError(Problem.TAKES_NO_KEY, error) from None

    def _writer(self) -> Scheme:
        return self.models.writer(self.fields.model, self.fields.kind)

    def _upload(self, field: str) -> File:
        if field in self.uploads:
            return File(self.uploads[field], self.fields.names.get(field, field))
        if field == self.fields.kind:
            raise PageError(Problem.NO_UPLOAD, kind=field)
        raise PageError(Problem.NO_PHOTO)

    def _in_true_colours(self, field: str) -> ImageFile:
        file = self.photo(field)
        if file.is_hdr:
            raise PageError(Problem.HDR_PHOTO, name=file.name)
        return file


def checked_spec(spec: str) -> str:
    if not spec.strip():
        raise PageError(Problem.NO_STEPS)
    try:
        attacks_of(spec.strip())
    except InputError as error:
        for remedy in error.advice.remedies if error.advice else ():
            if remedy.setting == "plugin" and remedy.value:
                raise PageError(Problem.UNKNOWN_STEP, error, step=remedy.value) from None
        raise PageError(Problem.WRONG_STEPS, error) from None
    return spec.strip()


def _check_size(kind: str, content: bytes) -> None:
    if len(content) > MAX_SECRET_BYTES:
        raise PageError(Problem.HUGE_SECRET, kind=kind, most=MAX_SECRET_BYTES // 2**20)


def _checked_mark(text: str, writer: Scheme) -> Mark:
    most = writer.mark_bytes or mark_text.MAX_BYTES
    try:
        mark_text.checked_mark(text, most)
    except InputError as error:
        fitting = text.encode()[:most].decode(errors="ignore")
        excess = counted(len(text) - len(fitting), "character")
        has_only_bits = is_uncoded(writer) and not writer.holds_text
        or_as_text = "" if has_only_bits else ", or hide it as a text"
        raise PageError(
            Problem.LONG_MARK, error, most=most, excess=excess, or_as_text=or_as_text
        ) from None
    return Mark(text)


def _unreadable(file: File, error: InputError) -> PageError:
    """Tells from the file's header why the reader has refused it."""
    if not file.content:
        return PageError(Problem.EMPTY_PHOTO, name=file.name)
    if starts_as_video(file.content):
        return PageError(Problem.VIDEO, name=file.name)
    try:
        with Image.open(io.BytesIO(file.content), formats=formats.installed()) as header:
            is_huge = header.width * header.height > MAX_PIXELS
    except Image.DecompressionBombError:
        is_huge = True
    except UnidentifiedImageError:
        if started := formats.started_by(file.content):
            return PageError(Problem.UNKNOWN_FORMAT, error, name=file.name, format=started.name)
        return PageError(Problem.NOT_A_PHOTO, error, name=file.name)
    except Exception:  # Pillow's parsers raise many kinds on a damaged header.
        is_huge = False
    if is_huge:
        return PageError(Problem.HUGE_PHOTO, error, name=file.name, most=MAX_PIXELS // 10**6)
    return PageError(Problem.DAMAGED_PHOTO, error, name=file.name)
