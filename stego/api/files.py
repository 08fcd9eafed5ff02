"""Hiding into a file and revealing from one, given as a path or as bytes."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from PIL import Image

from stego.api.journeys import best_of, journey_for
from stego.api.model import Model, does_not_outlast, hide_in, readers_of, worth_trying
from stego.api.revealing import Revealed, earlier_secrets, search
from stego.errors import InputError, Remark, StegoError, naming
from stego.files import check_writable_file, safe_name, write_atomically
from stego.images.pixels import normalised
from stego.images.properties import Keep
from stego.images.reading import ImageFile, decode, read_image_file
from stego.images.writing import encode_as, growth, losses, output_format, suited_to
from stego.metrics import psnr
from stego.models.coders import DEFAULT_STRENGTH, Recovery, Secret, Strength

TEXT_SUFFIX = ".txt"

_CHAT_SIDE = 1280

Source = Path | bytes | ImageFile


@dataclass(frozen=True)
class Container:
    """A container's file, with the figures that were read back from these very bytes."""

    content: bytes
    psnr: float
    recovery: Recovery
    remarks: list[Remark]
    outlasts: str | None
    """The spec of the attack that the secret was seen to come through."""
    model: str

    def __str__(self) -> str:
        after = {None: "", "none": ", until it is compressed"}.get(self.outlasts)
        after = f", outlasts {self.outlasts}" if after is None else after
        return f"container {self.psnr:.1f} dB, {self.recovery}{after}"


@dataclass(frozen=True)
class RevealedFile:
    found: list[Revealed]
    remarks: list[Remark]


@dataclass(frozen=True)
class AttackedFile:
    image: Image.Image
    found: list[Revealed]
    recovery: Recovery | None
    """None if the secret is lost."""


def make_container(
    models: Model | Sequence[Model],
    cover: Source,
    secret: Secret,
    name: Path,
    *,
    strength: Strength = DEFAULT_STRENGTH,
    key: str | None = None,
    survive: str | None = None,
    quality: int | None = None,
    keep: Keep = "nothing",
    lookouts: Sequence[Model] = (),
) -> Container:
    """Hides, encodes in the format of `name`, and fails unless the secret can be read back.

    Of several models, the one with the best secret wins. `lookouts` look for secrets that the
    cover holds already.
    """
    saved_as, file = output_format(name, quality), _read(cover, keep)
    with naming(file.name):
        image = suited_to(saved_as, file.image)
    last: list[tuple[int, bytes, Image.Image]] = []

    def encoded(container: Image.Image) -> tuple[bytes, Image.Image]:
        """A coder's last trial is the container itself, which is not encoded twice."""
        checksum = zlib.crc32(container.tobytes())
        if not last or last[0][0] != checksum:
            content = encode_as(saved_as, container, quality, file.properties)
            last[:] = [(checksum, content, normalised(decode(content)))]
        return last[0][1:]

    journey = replace(journey_for(survive, image), save=lambda container: encoded(container)[1])

    def attempt(model: Model) -> tuple[Container, Model, Image.Image]:
        coder, checked = model.coder, model.coder.checked(secret, key)
        with naming(file.name):
            container, outlasts = hide_in(model, image, checked, strength, key, journey)
            content, saved = encoded(container)
        if recovery := coder.read_back(journey.attack(saved), checked, key):
            made = Container(content, psnr(saved, image), recovery, [], outlasts, model.name)
            return made, model, saved
        if survive and coder.read_back(saved, checked, key):
            cause = does_not_outlast(model, survive)
        elif coder.read_back(container, checked, key):
            cause = (
                f"saving it as {saved_as.name} destroys the secret; raise --quality or --strength"
            )
        else:
            cause = (
                f"this model cannot read the secret back from {file.name}; "
                f"try {coder.remedy}, or another model"
            )
        raise StegoError(f"{name} is not written: {cause}")

    rivals = worth_trying([models] if isinstance(models, Model) else models, image, journey)
    made, model, saved = best_of(rivals, attempt, lambda result: result[0].recovery.psnr)
    notes = [
        *earlier_secrets(readers_of(lookouts), image, saved, model.name, key),
        *losses(saved_as, file),
        *(growth(saved_as, file, made.content) if quality is None else ()),
    ]
    if len(rivals) > 1 and key is not None and model.coder.kind == "picture":
        notes.append(f"{model.name} does best here, and only scrambles; --model file encrypts")
    if model.coder.kind == "picture" and survive is None and max(image.size) > _CHAT_SIDE:
        notes.append(
            "a chat app would shrink it and lose the picture; for that, add --survive chat"
        )
    return replace(made, remarks=[*file.remarks, *(Remark(file.name, note) for note in notes)])


def hide_file(
    models: Model | Sequence[Model],
    cover: Source,
    secret: Secret,
    output: Path,
    *,
    force: bool = False,
    **choices: Any,
) -> Container:
    """Makes the container as `make_container` does, and writes it whole or not at all."""
    check_writable_file(output, replace=force)
    container = make_container(models, cover, secret, output, **choices)
    write_atomically(output, container.content)
    return container


def reveal_file(models: Sequence[Model], container: Source, key: str | None = None) -> RevealedFile:
    file = _read(container)
    with naming(file.name):
        result = search(readers_of(models), file.image, key)
        found = result.at_least_one()
    notes = (f"besides that, {error}" for error in result.locked)
    return RevealedFile(found, [*file.remarks, *(Remark(file.name, note) for note in notes)])


def attack_file(
    model: Model, container: Source, spec: str, secret: Secret, key: str | None = None
) -> AttackedFile:
    """Puts a container of `secret` through an attack, and reveals what is left."""
    image = _read(container).image
    attacked = journey_for(spec, image)(image)
    found = search(readers_of([model]), attacked, key).found
    recovery = model.coder.read_back(attacked, secret, key) if found else None
    return AttackedFile(attacked, found, recovery)


def encode_secret(secret: Secret, name: Path) -> bytes:
    """Returns a revealed secret as a file's bytes: UTF-8, or a picture in the format of `name`."""
    if not isinstance(secret, Image.Image):
        return secret.encode() if isinstance(secret, str) else bytes(secret)
    saved_as = output_format(name)
    return encode_as(saved_as, suited_to(saved_as, secret))


def name_for(secret: bytes, stem: str) -> str:
    """Returns a revealed file's own name, made safe, or one from `stem` if it has none."""
    return safe_name(getattr(secret, "name", "")) or f"{stem}.bin"


def suffix_for(cover: Path, quality: int | None = None) -> str:
    """Picks a container's suffix: its cover's, where that can be written."""
    try:
        output_format(cover, quality)
    except InputError:
        return ".png" if quality is None else ".jpg"
    return cover.suffix


def is_for_text(name: Path) -> bool:
    return name.suffix.lower() == TEXT_SUFFIX


def _read(source: Source, keep: Keep = "nothing") -> ImageFile:
    return source if isinstance(source, ImageFile) else read_image_file(source, keep=keep)
