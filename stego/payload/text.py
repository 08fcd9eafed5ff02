"""A text as a model's raw bits. A shorter text leaves more of them to protect it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice

from stego.errors import InputError, NothingFound
from stego.payload import frame
from stego.payload.code import Bits, Code, Logits

# In bytes. The size is stored nowhere: revealing tries each.
# However many readings there are, so that a wrong text comes once in 2^48 / 15 reveals at most.
_MAX_FRAMES = 15
_FRAME_SIZES = (24, 36, 52, 68, 82, 102, 128, 160, 204, 256)
_HIGHEST_RATE = 0.8

_code = cache(Code)


def capacity(raw_bits: int, is_keyed: bool) -> int:
    """Returns the longest text, in bytes of UTF-8."""
    return max(0, max(_frame_sizes(raw_bits), default=0) - frame.overhead(is_keyed))


def utf8_of(text: str) -> bytes:
    try:
        content = text.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"the text is not valid Unicode at character {error.start + 1}; give it as UTF-8"
        ) from None
    if not content:
        raise InputError("the text is empty")
    return content


def checked_text(text: str, raw_bits: int, is_keyed: bool) -> bytes:
    """Returns the text as UTF-8, if it can be hidden."""
    check_room(raw_bits)
    content = utf8_of(text)
    if len(content) > capacity(raw_bits, is_keyed):
        raise InputError(
            f"the text has {len(content):,} bytes of UTF-8, and this model holds "
            f"{capacity(raw_bits, False)}, or {capacity(raw_bits, True)} with a key; shorten it"
        )
    return content


def check_room(raw_bits: int) -> None:
    if not _frame_sizes(raw_bits):
        raise InputError(
            f"this model has {raw_bits} raw bits, and a text needs at least "
            f"{8 * _FRAME_SIZES[0] / _HIGHEST_RATE:.0f}; raise model.bits, or use another model"
        )


def encode_text(text: str, raw_bits: int, key: str | None = None) -> Bits:
    content = checked_text(text, raw_bits, key is not None)
    needed = len(content) + frame.overhead(key is not None)
    size = next(size for size in _FRAME_SIZES if size >= needed)
    return _code(8 * size, raw_bits).encode(frame.pack(content, size, key))


def decode_text(readings: Iterable[Logits], key: str | None = None) -> str:
    """Returns the text of the first reading that has one."""
    for data in islice(_frames_in(readings), _MAX_FRAMES):
        if (content := frame.unpack(data, key)) is not None:
            with suppress(UnicodeDecodeError):
                return content.decode()
    raise NothingFound(
        "nothing found: the photo holds no text from this model, "
        "or it was cropped, tilted or compressed too hard"
    )


def _frames_in(readings: Iterable[Logits]) -> Iterator[bytes]:
    for logits in readings:
        check_room(len(logits))
        for size in _frame_sizes(len(logits)):
            if (data := _code(8 * size, len(logits)).decode(logits)) is not None:
                yield data


def _frame_sizes(raw_bits: int) -> list[int]:
    return [size for size in _FRAME_SIZES if 8 * size <= _HIGHEST_RATE * raw_bits]
