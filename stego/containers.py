"""Hiding into an image file, and revealing from one.

This is the entry point of the commands and the browser page. It adds what only files have, such as
an image format and metadata, and collects the remarks for the user.
"""

import hashlib
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from stego import catalog
from stego.attacks.app_chains import LOSSLESS
from stego.errors import InputError, Remark, naming
from stego.formats.base import Scheme
from stego.formats.requirements import Destination
from stego.hiding import Hiding, PreparedCover
from stego.images.difference import psnr
from stego.images.formats import ImageFormat
from stego.images.in_place import Replacement
from stego.images.metadata.remarks import credentials_remark, left_out_remarks
from stego.images.metadata.selection import select
from stego.images.properties import Keep
from stego.images.reading import ImageFile
from stego.images.writing import encode_as, growth, losses, output_format, suited_to
from stego.remedies import Advice, Remedy
from stego.revealing import EarlierSecrets, Revealed, Schemes, Search
from stego.secrets import Mark, Recovery, Secret
from stego.system.files import identity, write_atomically

PROTECTION_WORDING = {
    "encrypted": "encrypted",
    "scrambled": "only scrambled: this model has no cipher",
    "open": "open: anyone can reveal it",
}
"""The words for each value of `Container.protection`."""


@dataclass(frozen=True)
class Container:
    """A container's file, with the figures that were measured on these very bytes.

    Its `str` is the summary that the user sees.
    """

    content: bytes
    psnr: float
    """The PSNR between the saved container and its cover."""
    recovery: Recovery
    remarks: list[Remark]
    outlasts: str | None
    """The spec of the attack that the secret was seen to survive."""
    model: str
    """The name of the model that hid the secret."""
    protection: str
    """What the key did to the secret: `encrypted` or `scrambled`, or `open` if there was no key."""

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    def save(self, target: Path, *, replace: bool) -> None:
        write_atomically(target, self.content, replace=replace)

    def __str__(self) -> str:
        if self.outlasts is None:
            robustness = ""
        elif self.outlasts == LOSSLESS:
            robustness = ", until it is compressed"
        else:
            robustness = f", outlasts {self.outlasts}"
        protection = PROTECTION_WORDING[self.protection]
        return f"container {self.psnr:.1f} dB, {self.recovery}{robustness}; {protection}"


@dataclass(frozen=True)
class Metadata:
    """The user's options for the cover's metadata."""

    asked: Keep = Keep.NOTHING
    """What the user has asked to keep, besides the default for the kind of secret."""
    is_dropped: bool = False
    """Whether the user has asked to keep no metadata at all."""

    def kept(self, is_mark: bool, is_in_place: bool) -> Keep:
        """Returns what the container keeps. `is_in_place` means that it replaces its cover."""
        if self.is_dropped:
            return Keep.NOTHING
        if is_in_place:
            return Keep.ALL
        if is_mark:
            return self.asked | Keep.DESCRIPTION
        return self.asked


_DEFAULT_METADATA = Metadata()


class ContainerMaker:
    """Makes container files from one cover, which is analysed only once.

    `hiding` says what to hide and how, and `file` is the cover. `name` is the container's path: its
    suffix chooses the image format, and it may be the cover's own path. `quality` is the user's
    choice for a lossy format, if any. The maker only returns bytes, and writes no file.
    """

    def __init__(
        self,
        hiding: Hiding,
        file: ImageFile,
        name: Path,
        quality: int | None = None,
        metadata: Metadata = _DEFAULT_METADATA,
    ) -> None:
        self._hiding = hiding
        self._file = file
        self._quality = quality
        self._format = output_format(name, quality)
        is_in_place = file.path is not None and identity(name) == identity(file.path)
        keep = metadata.kept(isinstance(hiding.secret, Mark), is_in_place)
        cover = file.with_true_colours()

        self._loss_notes: list[str | Advice] = []
        """Remarks on what the cover's file has, and its containers will lack."""
        if is_in_place:
            replacement = _checked_replacement(self._format, file, name, keep)
            encode = partial(replacement.encode, quality=quality)
            self._loss_notes += replacement.remarks()
        else:
            selection = select(file.properties, keep)
            properties = selection.properties
            encode = partial(encode_as, self._format, quality=quality, properties=properties)
            self._loss_notes += losses(self._format, file, properties)
            if not metadata.is_dropped:
                self._loss_notes += left_out_remarks(selection, keep)
        if credentials := file.properties.credentials:
            self._loss_notes.append(credentials_remark(credentials))

        # The cover may already hold a secret of any shipped model, or of the model that is named.
        schemes = list(dict.fromkeys([*catalog.readers(hiding.device), *hiding.schemes]))
        with naming(file.name):
            destination = Destination(suited_to(self._format, cover), encode)
            self._cover = PreparedCover(destination)
            self._earlier_secrets = EarlierSecrets(schemes, destination.cover, hiding.key)

    def make(self, secret: Secret | None = None) -> Container:
        """Makes one container, and raises an error unless its secret can be read back.

        If `secret` is given, it replaces the secret of the `Hiding`, and must be of the same kind.
        """
        file = self._file
        has_own_quality = self._quality is not None
        hiding = replace(self._hiding, secret=secret or self._hiding.secret)
        with naming(file.name):
            hidden = hiding.into(self._cover, self._format.name, has_own_quality)
        saved = hidden.saved

        notes = [
            *self._earlier_secrets.remarks(saved.image, hidden.scheme),
            *hidden.caveats(),
            *self._loss_notes,
        ]
        if not has_own_quality:
            notes += growth(self._format, file, saved.content)
        return Container(
            content=saved.content,
            psnr=psnr(saved.image, self._cover.destination.cover),
            recovery=hidden.recovery,
            remarks=[*file.remarks, *(Remark(file.name, note) for note in notes)],
            outlasts=hidden.outlasts,
            model=hidden.scheme.name,
            protection=protection_of(hidden.scheme, hiding.key),
        )


def protection_of(scheme: Scheme, key: str | None) -> str:
    """Returns what a key does to the scheme's secrets, as a key of `PROTECTION_WORDING`."""
    return "open" if key is None else str(scheme.format.key_effect)


def _checked_replacement(
    image_format: ImageFormat, file: ImageFile, path: Path, keep: Keep
) -> Replacement:
    """Prepares to overwrite a cover with its container. Refuses if something would be lost."""
    replacement = Replacement(image_format, file, path.read_bytes(), keep)
    if lost := list(replacement.losses()):
        raise InputError(
            f"{path} is not replaced, since its container would lose what only it has: "
            f"{'; '.join(lost)}. Give the container another name"
        )
    if file.properties.credentials and keep != Keep.NOTHING:
        cause = (
            f"{path} is not replaced, since its Content Credentials cannot follow changed pixels"
        )
        remedies = [Remedy("", "another name for the container"), Remedy("drop-metadata")]
        raise InputError.advising(Advice(cause, remedies))
    return replacement


def reveal_file(
    schemes: Schemes,
    file: ImageFile,
    key: str | None = None,
    among: tuple[str, ...] = (),
    is_thorough: bool = False,
) -> tuple[list[Revealed], list[Remark]]:
    """Returns the secrets that the schemes find in an image file, and the remarks on that file.

    `among` lists known marks to look for. If no secret can be read, `NothingFound` is raised.
    """
    with naming(file.name):
        search = Search(schemes, file.image, key, among, is_thorough)
        found = search.at_least_one()
    withheld = [Remark(file.name, f"besides that, {error}") for error in search.withheld]
    return found, [*file.remarks, *withheld]


def suffix_for(cover: Path, quality: int | None = None) -> str:
    """Picks a container's suffix: its cover's, if that format can be written at this quality."""
    try:
        output_format(cover, quality)
    except InputError:
        return ".png" if quality is None else ".jpg"
    return cover.suffix
