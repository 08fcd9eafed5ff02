"""What a format provides if it can mark a video. Its writer and reader see only pictures and times.

All pictures here are upright, have square pixels, and hold luma from 0 for black to 255 for white.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum, auto
from typing import Protocol, runtime_checkable

from stego.formats.base import Strength
from stego.images.arrays import Array
from stego.images.geometry import Size
from stego.secrets import Mark
from stego.video.exposure import Exposure


class Effort(Enum):
    """How hard a reader looks. To *search* is to look for a mark that has been cropped or moved."""

    GLANCE = auto()
    """One pass that is enough for a clear mark, with a search of the first seconds only."""
    IN_PLACE = auto()
    """No search."""
    WHERE_UNREAD = auto()
    """A search wherever no mark is read."""
    EVERYWHERE = auto()


class VideoWriter(ABC):
    """Follows one video from frame to frame, and draws the residual of each of several marks."""

    view: Size
    """The size at which it takes the frames, and gives the residuals."""

    @abstractmethod
    def residuals(self, luma: Array, time: float) -> list[Array] | None:
        """Returns each mark's residual (H, W) in grey levels, or None if the last ones still do."""


class VideoReader(ABC):
    """Is given one video's exposures in order, once or several times, and then tells its marks."""

    exposure_size: Size

    @abstractmethod
    def wants(self, number: int) -> bool:
        """Whether it is to be given the exposure of this number, which comes next."""

    @abstractmethod
    def add(self, exposure: Exposure) -> None: ...

    @abstractmethod
    def end_pass(self) -> int | None:
        """Returns the last number that it wants in another pass, or None if it needs none."""

    @abstractmethod
    def marks(self, duration: float) -> list[Mark]:
        """Returns a mark for each part of the video that has one, in the order of their starts."""


@runtime_checkable
class MarksVideo(Protocol):
    """A scheme that can mark a video. `size` is that of the video as it is shown."""

    def video_writer(
        self, size: Size, marks: Sequence[Mark], strength: Strength, key: str | None
    ) -> VideoWriter: ...

    def video_reader(
        self, size: Size, key: str | None, among: tuple[str, ...], effort: Effort
    ) -> VideoReader: ...
