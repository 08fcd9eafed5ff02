"""What the manual says that a secret outlasts besides chat apps. `hide` names each exception."""

from stego.attacks.app_chains import CHAT
from stego.images.geometry import Size
from stego.secrets import File, Mark, Secret, Text

TRIM = "crop:0.81+jpeg:80"
"""A twentieth off each side, or as much off any one."""
HALF = "crop:0.5+jpeg:80"
TILT = "rotate:10+jpeg:80"
PHONE_SCREEN = (1170, 2532)
SCREENSHOT = "page:1:{}x{}+jpeg:80".format(*PHONE_SCREEN)
FILTER = "grey+gamma:0.7+sharpen:2+jpeg:80"
THUMBNAIL = "fit:400+jpeg:75"
HALF_SIZE = "resize:0.5+jpeg:70"

SHORT_TEXT_BYTES = 94
_SMALL_SECRET_BYTES = 2048
_LEAST_RESIZED_SIDE = 256


def are_made_for(spec: str | None) -> bool:
    """Whether a container for this spec comes with promises. With another, the user has chosen."""
    return spec in (None, CHAT)


def promised_edits(secret: Secret) -> tuple[str, ...]:
    """Returns the specs of the edits that a secret of this kind and size outlasts."""
    match secret:
        case Mark():
            return TRIM, HALF, TILT, SCREENSHOT, FILTER, THUMBNAIL
        case Text() if len(secret.value.encode()) <= _SMALL_SECRET_BYTES:
            return TRIM, SCREENSHOT
        case File() if len(secret.content) <= _SMALL_SECRET_BYTES:
            return TRIM, SCREENSHOT
    return ()


def promised_compressions(secret: Secret, cover: Size) -> tuple[str, ...]:
    """Returns the specs of the resizes and codecs that a short text outlasts."""
    if type(secret) is not Text or len(secret.value.encode()) > SHORT_TEXT_BYTES:
        return ()
    specs = []
    if min(cover) >= 2 * _LEAST_RESIZED_SIDE:
        specs.append(HALF_SIZE)
    if min(cover) > _LEAST_RESIZED_SIDE:
        specs.append(f"resize:{_LEAST_RESIZED_SIDE / min(cover):.3g}")
    return *specs, "jpeg:50", "webp:75"
