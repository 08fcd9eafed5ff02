"""The door of the commands and the page: hiding into an image file, and revealing from one."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from stego import catalog
from stego.attacks.app_chains import LOSSLESS
from stego.errors import InputError, Remark, naming
from stego.formats.requirements import Destination
from stego.hiding import Hiding, PreparedCover
from stego.images.difference import psnr
from stego.images.formats import ImageFormat
from stego.images.in_place import Replacement
from stego.images.metadata.remarks import credentials_remark, left_out_remarks
from stego.images.metadata.selection import select
from stego.images.properties import Keep
from stego.images.reading import ImageFile
from stego.images.writing import (
    encode_as,
    growth,
    losses,
    output_format,
    suited_to,
)
from stego.remedies import Advice, Remedy
from stego.revealing import EarlierSecrets, Readers, Revealed, Search
from stego.secrets import Mark, Recovery, Secret
from stego.system.files import identity

_PROTECTIONS = {
    "encrypted": "encrypted",
    "scrambled": "only scrambled: this model has no cipher",
    "open": "open: anyone can reveal it",
}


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
class Metadata:
    """What the user has said about the cover's metadata."""

    asked: Keep = Keep.NOTHING
    """What to keep besides the default for the kind of secret."""
    is_dropped: bool = False
    """Whether to keep none at all."""

    def kept(self, is_mark: bool, is_in_place: bool) -> Keep:
        if self.is_dropped:
            return Keep.NOTHING
        if is_in_place:
            return Keep.ALL
        return self.asked | Keep.DESCRIPTION if is_mark else self.asked


_UNSAID = Metadata()


class ContainerMaker:
    """Makes containers of one cover, in the format of `name`. The cover is analysed once."""

    def __init__(
        self,
        hiding: Hiding,
        file: ImageFile,
        name: Path,
        quality: int | None = None,
        metadata: Metadata = _UNSAID,
    ) -> None:
        self._hiding, self._file, self._quality = hiding, file, quality
        saved_as = self._saved_as = output_format(name, quality)
        is_in_place = file.path is not None and identity(name) == identity(file.path)
        keep = metadata.kept(isinstance(hiding.secret, Mark), is_in_place)
        cover = file.with_true_colours()
        self._losses: list[str | Advice] = []
        if is_in_place:
            replacement = _in_place(saved_as, file, name, keep)
            encode = partial(replacement.encode, quality=quality)
            self._losses += replacement.remarks()
        else:
            selection = select(file.properties, keep)
            encode = partial(encode_as, saved_as, quality=quality, properties=selection.properties)
            self._losses += losses(saved_as, file, selection.properties)
            if not metadata.is_dropped:
                self._losses += left_out_remarks(selection, keep)
        if credentials := file.properties.credentials:
            self._losses.append(credentials_remark(credentials))
        readers = list(dict.fromkeys([*catalog.readers(hiding.device), *hiding.schemes]))
        with naming(file.name):
            self._cover = PreparedCover(Destination(suited_to(saved_as, cover), encode))
            self._earlier = EarlierSecrets(readers, self._cover.destination.cover, hiding.key)

    def make(self, secret: Secret | None = None) -> Container:
        """Fails unless the secret can be read back. Any other secret is of the hiding's kind."""
        file, saved_as, has_own_quality = self._file, self._saved_as, self._quality is not None
        hiding = replace(self._hiding, secret=secret or self._hiding.secret)
        with naming(file.name):
            hidden = hiding.into(self._cover, saved_as.name, has_own_quality)
        (_, content, saved), scheme, recovery, outlasts = hidden
        causes = [*self._earlier.remarks(saved, scheme), *hidden.caveats(), *self._losses]
        causes += () if has_own_quality else growth(saved_as, file, content)
        remarks = [*file.remarks, *(Remark(file.name, cause) for cause in causes)]
        protection = "open" if hiding.key is None else str(scheme.format.key_effect)
        decibels = psnr(saved, self._cover.destination.cover)
        return Container(content, decibels, recovery, remarks, outlasts, scheme.name, protection)


def _in_place(saved_as: ImageFormat, file: ImageFile, path: Path, keep: Keep) -> Replacement:
    replacement = Replacement(saved_as, file, path.read_bytes(), keep)
    if lost := list(replacement.losses()):
        raise InputError(
            f"{path} is not replaced, since its container would lose what only it has: "
            f"{'; '.join(lost)}. Give the container another name"
        )
    if file.properties.credentials and keep:
        cause = (
            f"{path} is not replaced, since its Content Credentials cannot follow changed pixels"
        )
        remedies = [Remedy("", "another name for the container"), Remedy("drop-metadata")]
        raise InputError.advising(Advice(cause, remedies))
    return replacement


def reveal_file(
    readers: Readers, file: ImageFile, key: str | None = None, among: tuple[str, ...] = ()
) -> tuple[list[Revealed], list[Remark]]:
    with naming(file.name):
        search = Search(readers, file.image, key, among)
        found = search.at_least_one()
    notes = (f"besides that, {error}" for error in search.withheld)
    return found, [*file.remarks, *(Remark(file.name, note) for note in notes)]


def suffix_for(cover: Path, quality: int | None = None) -> str:
    """Picks a container's suffix: its cover's, where that can be written."""
    try:
        output_format(cover, quality)
    except InputError:
        return ".png" if quality is None else ".jpg"
    return cover.suffix
