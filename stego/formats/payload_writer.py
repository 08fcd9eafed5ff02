"""What the writers of files share: fitting a picture into some room, and proving the room."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from PIL import Image

from stego.formats.base import CheckedCandidate, Writer, picture_recovery
from stego.formats.payload import packed, picture_within, secret_of
from stego.secrets import Picture, Recovery


class PackedPicture(NamedTuple):
    """A secret picture that has been compressed into a payload."""

    content: bytes
    recovery: Recovery
    """What a receiver gets of the picture, if the payload comes back."""
    room: int
    """The bytes that it was made to fit."""


class PayloadWriter(Writer):
    """A writer of texts, files and pictures as packed bytes, whose room depends on the cover."""

    def _packed_pictures(
        self, picture: Picture, rooms: Iterable[int], enough_psnr: float
    ) -> Iterator[PackedPicture]:
        """Compresses a picture for each of `rooms` bytes, while it can still be recognised."""
        for room in rooms:
            payload = picture_within(picture.value, room, enough_psnr)
            if not (payload and isinstance(decoded := secret_of(payload), Picture)):
                return
            enlarged = decoded.value.resize(picture.value.size, Image.Resampling.BICUBIC)
            recovery = picture_recovery(enlarged, picture.value, self.channel.cover.size)
            if recovery is None:
                return
            yield PackedPicture(packed(payload), recovery, room)

    def _first_proven(
        self, lengths: Iterable[int], candidates_of: Callable[[int], Iterable[CheckedCandidate]]
    ) -> int:
        """Returns the first length at which a candidate survives the channel, or else 0."""
        for length in filter(None, lengths):
            for candidate in candidates_of(length):
                saved = self.channel.saved(candidate.container)
                if self.channel.recovery(saved, candidate.read_back):
                    return length
        return 0
