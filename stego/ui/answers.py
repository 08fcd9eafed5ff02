"""Pictures, downloads and revealed secrets, as the page's script takes them."""

import base64
from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image

from stego.errors import Remark
from stego.images.geometry import Box, Size, middle
from stego.images.pixels import as_shown
from stego.images.writing import encode
from stego.revealing import Revealed
from stego.secrets import File, Picture, Text
from stego.ui import wording
from stego.ui.problems import Answer
from stego.ui.remedies import proposals

# A larger picture is shown by its middle, since shrinking it would smooth the grain away.
_MAX_SHOWN_SIDE = 4096


def described(revealed: Revealed, stem: str) -> Answer:
    match secret := revealed.typed:
        case Text():
            name, about = f"{stem}.txt", {"text": secret.value}
            if revealed.box:
                about["note"] = wording.origin(revealed)
        case File():
            name = secret.safe_name(stem)
            about = {"note": f"{name}, {len(secret.content):,} bytes"}
        case Picture():
            name, about = f"{stem}.png", {}
    return {"kind": revealed.kind, "download": download(name, secret.as_file(Path(name))), **about}


def boxes(found: Sequence[Revealed], size: Size) -> Iterator[Answer]:
    """A box's edges are shares of the photo's sides. One without a label is a changed part."""

    def edges(box: Box) -> list[float]:
        return [edge / side for edge, side in zip(box, size * 2, strict=True)]

    for each in found:
        if each.box:
            yield {"edges": edges(each.box), "label": each.secret}
        yield from ({"edges": edges(box)} for box in each.changed)


def remarks(notes: Sequence[Remark], promised: Sequence[str] = ()) -> list[Answer]:
    return [
        {
            "text": f"{wording.sentence(advice.cause)} {wording.tip(advice)}".rstrip(),
            "remedies": proposals(advice.remedies, promised),
        }
        for advice in (each.advice for each in notes)
    ]


def shown_part(image: Image.Image) -> Image.Image:
    return as_shown(middle(image, _MAX_SHOWN_SIDE))


def png(image: Image.Image) -> str:
    return base64.b64encode(encode(image, "PNG", compress_level=1)).decode()


def download(name: str, content: bytes) -> Answer:
    return {"name": name, "content": base64.b64encode(content).decode()}
