"""The real codec, through Pillow."""

from typing import Any, Literal, get_args

from PIL import Image

from stego.errors import InputError
from stego.images import decode, encode

Subsampling = Literal["4:2:0", "4:2:2", "4:4:4"]


def with_colons(value: Any) -> Any:
    """`4:2:0` for `420`. Anything that names no subsampling stays as it is."""
    spellings = {choice.replace(":", ""): choice for choice in get_args(Subsampling)}
    return spellings.get(str(value), value)


def check_subsampling(text: object) -> Subsampling:
    """The subsampling that `text` means, with or without its colons."""
    choices: tuple[Subsampling, ...] = get_args(Subsampling)
    for choice in choices:
        if str(with_colons(text)) == choice:
            return choice
    raise InputError(f"JPEG subsampling should be one of {', '.join(choices)}, not {text!r}")


def round_trip(image: Image.Image, quality: int, subsampling: Subsampling) -> Image.Image:
    """The picture after saving it as a JPEG and opening it again."""
    return decode(encode(image, "JPEG", quality=quality, subsampling=subsampling))
