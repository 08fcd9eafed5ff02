"""The Python entry point for video: `hide_video` and `reveal_video`. See docs/video.md.

marking.py and reading.py do the work, for the commands too. They need PyAV, which is an extra, so
they are only imported once it is known to be there.
"""

import warnings
from collections.abc import Iterable
from pathlib import Path

from stego.containers import Metadata
from stego.errors import InputError
from stego.formats.base import DEFAULT_STRENGTH, Strength
from stego.hiding import Hiding
from stego.model import ModelLike, PathLike, checked_marks, schemes_of
from stego.revealing import Revealed
from stego.secrets import Mark
from stego.system.files import check_writable_file
from stego.video.paths import require_pyav


def hide_video(
    source: PathLike,
    target: PathLike,
    mark: str,
    key: str | None = None,
    *,
    strength: Strength = DEFAULT_STRENGTH,
    crf: int | None = None,
    model: ModelLike | None = None,
    force: bool = False,
) -> None:
    """Writes a marked copy of a video. The file gets its name once its mark has been read back.

    Args:
        source: The video, which is a local file.
        target: The copy. Its suffix is `.mp4`, `.m4v`, `.mov`, `.mkv` or `.webm`.
        mark: Up to 32 bytes of UTF-8, or a UUID.
        key: A passphrase, without which the mark can be neither found nor forged.
        strength: `subtle`, `normal`, `strong`, or the PSNR of the change in dB.
        crf: The encoder's constant rate factor. A higher one gives a smaller and worse file.
        model: Other weights of mark-2's nets. The default is the shipped model.
        force: Whether to replace a target that exists.

    Raises:
        InputError: An argument is wrong, or the video is damaged or of a kind that cannot be kept.
        StegoError: The copy could not be written, or its mark could not be read back.
    """
    require_pyav()
    from stego.video.source import Video
    from stego.videos.marking import VideoMaker

    if not isinstance(mark, str):
        raise InputError(f"the mark must be a str, not a {type(mark).__name__}")
    named = None if model is None else schemes_of(model)[-1]
    hiding = Hiding.checked(Mark(mark), strength, key, survive=None, named=named)
    path = _path_of(target, "target")
    maker = VideoMaker(hiding, Video(_path_of(source, "source")), path, crf, Metadata())
    check_writable_file(path, replace=force)
    with maker.drafts([(Mark(mark), path)]) as [draft]:
        copy = maker.verified(draft)
        copy.save(path, replace=force)
    for caveat in copy.caveats:
        warnings.warn(caveat, stacklevel=2)


def reveal_video(
    source: PathLike,
    key: str | None = None,
    *,
    among: Iterable[str] | None = None,
    model: ModelLike | None = None,
    thorough: bool = False,
) -> list[Revealed]:
    """Reads every mark that a video holds.

    Args:
        source: The video, which is a local file.
        key: The key that the marks were hidden with, if any.
        among: Known marks to look for. Such a mark gets a p-value, and is named even if it is too
            damaged to decode.
        model: As for `hide_video`.
        thorough: Whether to search on in the parts in which a mark has been read.

    Returns:
        A list as `reveal_all` gives, with an entry for each part that has a mark, in their order.
        Each also has `start` and `end`, in seconds. A damaged video is read as far as it can be,
        with a warning.

    Raises:
        InputError: An argument is wrong, the file is no video, or it is damaged and gives no mark.
    """
    require_pyav()
    from stego.video.source import Video
    from stego.videos.reading import fault_remark, marks_of

    marks = checked_marks(among)
    video = Video(_path_of(source, "source"))
    found = marks_of(schemes_of(model), video, key, marks, thorough)
    if video.fault:
        warnings.warn(str(fault_remark(video)), stacklevel=2)
    return found


def _path_of(given: object, role: str) -> Path:
    try:
        return Path(given).expanduser()  # type: ignore[arg-type]
    except TypeError:
        raise InputError(f"the {role} must be a path, not a {type(given).__name__}") from None
