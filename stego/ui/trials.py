"""What only the page asks of a photo: how much room it has, and what an edit does to its secret."""

from functools import partial

from PIL import Image

from stego import catalog
from stego.attacks.channel import Channel
from stego.errors import InputError
from stego.formats.coder import Request, Strength
from stego.hiding import fitting
from stego.images.formats import JPEG
from stego.images.pixels import on_white
from stego.images.reading import ImageFile
from stego.images.writing import encode_as
from stego.revealing import Readers, Revealed, Search
from stego.secrets import File, Recovery, Secret


def room_in(file: ImageFile, strength: Strength, spec: str, device: str) -> list[int]:
    """Estimates the bytes that each default model holds with a key, the faintest model first."""
    cover = on_white(file.with_true_colours())
    request = Request(
        File(b""), strength, "any key", Channel(cover, spec, partial(encode_as, JPEG))
    )
    coders = fitting(list(catalog.writers(File.kind, device)), cover.size)
    coders[0].check(strength, None)
    return [coder.estimated_room(request) for coder in coders]


def attack_file(
    readers: Readers, file: ImageFile, spec: str, secret: Secret, key: str | None = None
) -> tuple[Image.Image, list[Revealed], Recovery | None]:
    """Returns the attacked container, what it holds, and how well `secret` has come back."""
    channel, coder = Channel(file.image, spec), readers[-1]
    if any(attack.needs_cover for attack in channel.attacks):
        raise InputError(f"{spec} puts parts of the cover back, so it cannot be tried without it")
    attacked = next(channel.arrivals(channel.saved(file.image)))
    found, sent = (
        Search(readers, attacked, key).found,
        (secret, coder.accepted(coder.as_named(secret), key)),
    )
    recoveries = (coder.compared(x.typed, each, attacked.size) for x in found for each in sent)
    return attacked, found, next(filter(None, recoveries), None)
