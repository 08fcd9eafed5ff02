"""What `hide` and `reveal` do with any model, in torch or in ONNX Runtime."""

from collections.abc import Sequence

from PIL import Image

from stego.bundled import MESSAGE_MODEL, PICTURE_MODEL
from stego.codec.bits import BitCoder
from stego.codec.lattice_fitting import LatticeFitting
from stego.codec.plain import PlainCoder
from stego.codec.strengths import DEFAULT_STRENGTH
from stego.errors import InputError, Locked, NothingFound
from stego.images.pixels import as_shown, normalised
from stego.payload.text import checked_text

Secret = Image.Image | str
Coder = LatticeFitting | PlainCoder | BitCoder


class Codec:
    def __init__(self, coder: Coder, forerunners: Sequence["Codec"] = ()) -> None:
        self.coder = coder
        self.forerunners = forerunners

    def hide(
        self,
        cover: Image.Image,
        secret: Secret,
        strength: str = DEFAULT_STRENGTH,
        key: str | None = None,
    ) -> Image.Image:
        """The container: the cover, upright, with its size, transparency and colour profile."""
        self.check(strength, key)
        self.check_secret(secret, key)
        cover = _checked(cover, "cover")
        if isinstance(self.coder, BitCoder):
            container = self.coder.hide(cover, str(secret), strength, key)
        else:
            container = self.coder.hide(cover, as_shown(_checked(secret, "secret")), strength, key)
        if cover.mode == "RGBA":
            container.putalpha(cover.getchannel("A"))
        container.info = cover.info
        return container

    def reveal(self, container: Image.Image, key: str | None = None) -> Secret:
        """The secret. A model that can tell raises `NothingFound` if there is none."""
        return reveal_with([self], container, key)

    def check(self, strength: str, key: str | None) -> None:
        """Refuse what the model cannot honour. Ignoring a key would leave a secret open to all."""
        strengths = self.coder.strengths
        if strength not in strengths:
            raise InputError(
                f"the strength should be {', '.join(strengths)}, not {strength!r}"
                if len(strengths) > 1
                else f"this model has one strength, {DEFAULT_STRENGTH}; drop {strength!r}"
            )
        if key is not None and not self.coder.takes_key:
            raise InputError("this model takes no key; give none, and unset STEGO_KEY if it is set")
        if key is not None and not isinstance(key, str):
            raise InputError(f"the key must be a str, not a {type(key).__name__}")
        if key == "":
            raise InputError("the key is empty; give one, or leave it out")

    def check_secret(self, secret: Secret, key: str | None) -> None:
        """Refuse a secret of the other kind, and a text that does not fit."""
        if not isinstance(self.coder, BitCoder):
            if isinstance(secret, str):
                raise InputError(
                    "this model hides pictures, so the secret must be a PIL image, not a str; "
                    f"for a text, use the model `{MESSAGE_MODEL}`"
                )
        elif isinstance(secret, str):
            checked_text(secret, self.coder.bits, key is not None)
        else:
            raise InputError(
                f"this model hides texts, so the secret must be a str, not a "
                f"{type(secret).__name__}; for a picture, use the model `{PICTURE_MODEL}`"
            )


def reveal_with(models: Sequence[Codec], container: Image.Image, key: str | None) -> Secret:
    """What the first of `models`, or of their forerunners, finds."""
    for model in models:
        model.check(DEFAULT_STRENGTH, key)
    container, failures = _checked(container, "container"), []
    for each in (each for model in models for each in (*model.forerunners, model)):
        try:
            return each.coder.reveal(container, key)
        except NothingFound as error:
            failures.append(error)
    if locked := [error for error in failures if isinstance(error, Locked)]:
        raise locked[0]
    if len(models) == 1:
        raise failures[-1]
    raise NothingFound(
        "nothing found: the photo holds no text or picture, "
        f"{'its picture needs a key' if key is None else 'the key is wrong'}, "
        "or it was cropped, resized or compressed too hard"
    )


def _checked(image: object, role: str) -> Image.Image:
    if not isinstance(image, Image.Image):
        raise InputError(f"the {role} must be a PIL image, not a {type(image).__name__}")
    if 0 in image.size:
        raise InputError(f"the {role} has no pixels")
    try:
        return normalised(image)
    except OSError as error:  # Pillow decodes a file only when its pixels are needed.
        raise InputError(f"cannot read the {role}: {error}") from None
