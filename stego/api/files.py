"""Hiding into a file and revealing from one, given as a path or as bytes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from stego.api.model import Model, readers_of
from stego.api.revealing import Revealed, Secret, earlier_secrets, search
from stego.errors import InputError, Remark, StegoError, naming
from stego.files import check_writable_file, write_atomically
from stego.images.pixels import normalised
from stego.images.properties import Keep
from stego.images.reading import ImageFile, decode, read_image_file
from stego.images.writing import encode_as, growth, losses, output_format, suited_to
from stego.metrics import psnr
from stego.models.coders import DEFAULT_STRENGTH, Recovery, Strength

TEXT_SUFFIX = ".txt"

Source = Path | bytes | ImageFile


@dataclass(frozen=True)
class Container:
    """A container's file, with the figures that were read back from these very bytes."""

    content: bytes
    psnr: float
    recovery: Recovery
    remarks: list[Remark]

    def __str__(self) -> str:
        return f"container {self.psnr:.1f} dB, {self.recovery}"


@dataclass(frozen=True)
class RevealedFile:
    found: list[Revealed]
    remarks: list[Remark]


def make_container(
    model: Model,
    cover: Source,
    secret: Secret,
    name: Path,
    *,
    strength: Strength = DEFAULT_STRENGTH,
    key: str | None = None,
    quality: int | None = None,
    keep: Keep = "nothing",
    lookouts: Sequence[Model] = (),
) -> Container:
    """Hides, encodes in the format of `name`, and fails unless the secret can be read back.

    `lookouts` look for secrets that the cover holds already.
    """
    saved_as, file, coder = output_format(name, quality), _read(cover, keep), model.coder
    secret = coder.checked(secret, key)
    with naming(file.name):
        image = suited_to(saved_as, file.image)
        container = model.hide(image, secret, strength, key)
        content = encode_as(saved_as, container, quality, file.properties)
    saved = normalised(decode(content))
    if recovery := coder.read_back(saved, secret, key):
        notes = [
            *earlier_secrets(readers_of(lookouts), image, saved, model.name, key),
            *losses(saved_as, file),
            *(growth(saved_as, file, content) if quality is None else ()),
        ]
        remarks = [*file.remarks, *(Remark(file.name, note) for note in notes)]
        return Container(content, psnr(saved, image), recovery, remarks)
    cause = (
        f"saving it as {saved_as.name} destroys the secret; raise --quality or --strength"
        if coder.read_back(container, secret, key)
        else f"this model cannot read the secret back from {file.name}; "
        f"try {coder.remedy}, or another model"
    )
    raise StegoError(f"{name} is not written: {cause}")


def hide_file(
    model: Model,
    cover: Source,
    secret: Secret,
    output: Path,
    *,
    strength: Strength = DEFAULT_STRENGTH,
    key: str | None = None,
    quality: int | None = None,
    keep: Keep = "nothing",
    lookouts: Sequence[Model] = (),
    force: bool = False,
) -> Container:
    """Makes the container, and writes it whole or not at all."""
    check_writable_file(output, replace=force)
    container = make_container(
        model, cover, secret, output, strength=strength, key=key, quality=quality,
        keep=keep, lookouts=lookouts,
    )  # fmt: skip
    write_atomically(output, container.content)
    return container


def reveal_file(models: Sequence[Model], container: Source, key: str | None = None) -> RevealedFile:
    file = _read(container)
    with naming(file.name):
        result = search(readers_of(models), file.image, key)
        found = result.at_least_one()
    notes = (f"besides that, {error}" for error in result.locked)
    return RevealedFile(found, [*file.remarks, *(Remark(file.name, note) for note in notes)])


def encode_secret(secret: Secret, name: Path | None) -> bytes:
    """Returns a revealed secret as a file's bytes: UTF-8, or a picture in the format of `name`."""
    if not isinstance(secret, Image.Image):
        return secret.encode()
    if name is None or is_for_text(name):
        raise InputError("it holds a picture; say where to save it, as in -o secret.png")
    saved_as = output_format(name)
    return encode_as(saved_as, suited_to(saved_as, secret))


def is_for_text(name: Path) -> bool:
    return name.suffix.lower() == TEXT_SUFFIX


def _read(source: Source, keep: Keep = "nothing") -> ImageFile:
    return source if isinstance(source, ImageFile) else read_image_file(source, keep=keep)
