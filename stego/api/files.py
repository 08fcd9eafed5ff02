"""Hiding into a file and revealing from one, given as a path or as bytes."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

from stego.api.hiding import Choice, Hiding
from stego.api.journeys import journey_for
from stego.api.model import Model, named, readers_of
from stego.api.revealing import NamedCoder, Revealed, earlier_secrets, search
from stego.errors import InputError, Remark, naming
from stego.files import check_writable_file, identity, safe_name, write_atomically
from stego.images.formats import Format
from stego.images.in_place import Replacement
from stego.images.pixels import normalised
from stego.images.properties import Keep
from stego.images.reading import ImageFile, decode, read_image_file
from stego.images.writing import (
    dropped_metadata,
    encode_as,
    growth,
    losses,
    output_format,
    suited_to,
)
from stego.metrics import psnr
from stego.models.coders import DEFAULT_STRENGTH, Recovery, Secret, Strength
from stego.models.journeys import LOSSLESS, Journey

TEXT_SUFFIX = ".txt"

_PROTECTIONS = {
    "encrypted": "encrypted",
    "scrambled": "only scrambled: this model has no cipher",
    "open": "open: anyone can reveal it",
}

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
    protection: str
    """`encrypted`, `scrambled` or `open`."""

    def __str__(self) -> str:
        after = {None: "", LOSSLESS: ", until it is compressed"}.get(self.outlasts)
        after = f", outlasts {self.outlasts}" if after is None else after
        return (
            f"container {self.psnr:.1f} dB, {self.recovery}{after}; {_PROTECTIONS[self.protection]}"
        )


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


@dataclass(frozen=True)
class Metadata:
    """What the user has said about the cover's metadata."""

    asked: Keep = Keep.NOTHING
    is_dropped: bool = False

    def kept(self, is_mark: bool, is_in_place: bool) -> Keep:
        if self.is_dropped:
            return Keep.NOTHING
        return Keep.ALL if is_in_place else self.asked | Keep.DESCRIPTION if is_mark else self.asked


_UNSAID = Metadata()


def make_container(
    models: Model | Choice,
    cover: Source,
    secret: Secret,
    name: Path,
    *,
    strength: Strength = DEFAULT_STRENGTH,
    key: str | None = None,
    survive: str | None = None,
    quality: int | None = None,
    metadata: Metadata = _UNSAID,
    lookouts: Sequence[NamedCoder] = (),
) -> Container:
    """Hides, encodes in the format of `name`, and fails unless the secret can be read back.

    `lookouts` look for secrets that the cover holds already.
    """
    choice = named(models) if isinstance(models, Model) else models
    saved_as, file = output_format(name, quality), _read(cover)
    is_in_place = file.path is not None and identity(name) == identity(file.path)
    keep = metadata.kept(choice.models[0].coder.kind == "mark", is_in_place)
    image = file.with_true_colours()
    with naming(file.name):
        image = suited_to(saved_as, image)
    encode: Callable[[Image.Image, int | None], bytes]
    if is_in_place:
        encode, notes = _in_place(saved_as, file, name, keep).encode, []
    else:
        kept = file.properties.kept(keep)
        encode, notes = (
            partial(encode_as, saved_as, properties=kept),
            [*losses(saved_as, file, kept)],
        )
        notes += () if metadata.is_dropped else dropped_metadata(kept)
    last: list[tuple[int, bytes, Image.Image]] = []

    def encoded(container: Image.Image) -> tuple[bytes, Image.Image]:
        """A coder's last trial is the container itself, which is not encoded twice."""
        checksum = zlib.crc32(container.tobytes())
        if not last or last[0][0] != checksum:
            content = encode(container, quality)
            last[:] = [(checksum, content, normalised(decode(content)))]
        return last[0][1:]

    saving = Journey(save=lambda container: encoded(container)[1])
    hiding = Hiding(image, secret, strength, key, saving, saved_as.name, quality is not None)
    with naming(file.name):
        hidden = hiding.verified(choice, survive)
    (content, saved), model = encoded(hidden.container), hidden.model
    notes[:0] = earlier_secrets(lookouts, image, saved, model.name, key)
    notes += growth(saved_as, file, content) if quality is None else ()
    return Container(
        content,
        psnr(saved, image),
        hidden.recovery,
        [*file.remarks, *(Remark(file.name, note) for note in notes)],
        hidden.outlasts,
        model.name,
        "open" if key is None else model.coder.key_effect,
    )


def _in_place(saved_as: Format, file: ImageFile, path: Path, keep: Keep) -> Replacement:
    replacement = Replacement(saved_as, file, path.read_bytes(), keep)
    if lost := list(replacement.losses()):
        raise InputError(
            f"{path} is not replaced, since its container would lose what only it has: "
            f"{'; '.join(lost)}. Give the container another name"
        )
    return replacement


def hide_file(
    models: Model | Choice,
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
    write_atomically(output, container.content, replace=force)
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
    recovery = (
        model.coder.read_back(attacked, model.coder.checked(secret, key), key) if found else None
    )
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


def _read(source: Source) -> ImageFile:
    return source if isinstance(source, ImageFile) else read_image_file(source)
