"""The page's words for what the command says in specs, flags and decibels."""

import math
import re

from stego.attacks.app_chains import CHAT, LOSSLESS
from stego.formats import requirements
from stego.images.geometry import Size, scaled_size
from stego.remedies import Advice
from stego.revealing import Revealed
from stego.secrets import THIS_PHOTO

# Each spec's name in a list, and in a sentence.
JOURNEYS = {
    CHAT: ("A chat app: WhatsApp, Signal or Telegram", "a chat app"),
    "feed-jpeg": ("A social feed, such as Instagram", "a social feed"),
    "page:1:1170x2532+jpeg:80": ("A screenshot on a phone", "a screenshot"),
    "crop:0.5+chat": ("A crop to half, and a chat app", "a crop to half and a chat app"),
    "jpeg:80": ("Being saved again as a JPEG", "being saved again as a JPEG"),
    LOSSLESS: ("Nothing: the file itself is sent", "being sent as a file"),
}
STRENGTHS = {"subtle": "Faint", "normal": "Normal", "strong": "Strong"}
PROTECTIONS = {
    "encrypted": "It is encrypted: the receiver needs your key.",
    "scrambled": "It is scrambled with your key, but not encrypted.",
    "open": "It has no key: anyone with stego can reveal it.",
}

# Up to each visibility. The first two match SSIMULACRA 2's 80 and 70, "very high" and "high".
_LOOKS = (
    (2.1, "It looks the same: the change is very hard to see."),
    (4.4, "It has a faint grain, which shows on sky or skin if you look closely."),
    (float("inf"), "It has a grain or a mottle that people may notice."),
)
# The edits that a remark may name, where this photo cannot be made to outlast them.
_PROMISES = {
    requirements.TRIM: "a slight trim",
    requirements.HALF: "a crop to half",
    requirements.TILT: "a tilt of 10°",
    requirements.FILTER: "a black-and-white filter",
    requirements.THUMBNAIL: "being made a thumbnail",
    requirements.HALF_SIZE: "a resize to half",
}
_STEPS = {
    "jpeg": "JPEG at quality {:g}",
    "webp": "WebP at quality {:g}",
    "resize": "a resize to {:.0%}",
    "fit": "a resize to {:,g} pixels",
    "crop": "a crop to {:.0%}",
    "rotate": "a tilt of {:g}°",
    "turn": "a turn of {:g}°",
}
_SPEC = re.compile(r"(?:(?<=outlast )|(?<=after )|(?<= or ))[a-z][\w.:+-]*\w")
_TERMS = {"cover": "photo", "container": "new photo", "attack": "journey"}
_MODEL_NAME = re.compile(r" \([a-z]+-\d+\)")
_BYTES_A_WORD = 6
_NOTABLY_MORE = 1.2
# At one bit a pixel, AVIF gives a typical photo back at over 32 dB.
_SHARP_PIXELS_A_BYTE = 8


def journey(spec: str) -> str:
    if spec in JOURNEYS:
        return JOURNEYS[spec][1]
    if spec.endswith(f"+{CHAT}"):
        return f"{journey(spec.removesuffix(f'+{CHAT}'))}, then {journey(CHAT)}"
    steps = [re.fullmatch(r"(\w+):(-?\d+\.?\d*)", step) for step in spec.split("+")]
    if not all(step and step[1] in _STEPS for step in steps):
        return spec
    return ", then ".join(_STEPS[step[1]].format(float(step[2])) for step in steps if step)


def sentence(text: str) -> str:
    """Puts a remark or a tip of the command's into the page's terms."""
    text = _MODEL_NAME.sub("", text)
    text = _SPEC.sub(lambda spec: _PROMISES.get(spec[0]) or journey(spec[0]), text)
    text = re.sub(rf"\b({'|'.join(_TERMS)})\b", lambda term: _TERMS[term[0]], text)
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."


def tip(advice: Advice) -> str:
    """Words the remedies that set no control as one sentence. It is empty if there are none."""
    ways = ", or ".join(each.value for each in advice.remedies if not each.setting)
    return sentence(f"try {ways}") if ways else ""


def look(visibility: float) -> str:
    return next(words for most, words in _LOOKS if visibility <= most)


def trial(spec: str) -> str:
    if spec == LOSSLESS:
        return "Send the file itself, since compressing it may lose the secret."
    return f"It was tried, and comes back after {journey(spec)}."


def likeness(psnr: float) -> str:
    how = "sharp" if psnr >= 32 else "a little soft" if psnr >= 25 else "soft, without fine detail"
    return f"The picture comes back {how}."


def room(faint: int, most: int, spec: str) -> str:
    """`faint` is what the faintest model holds, and `most` what any does."""
    start = f"To outlast {journey(spec)}, this photo has room for"
    if not most:
        return f"{start} a few words at most."
    usual = _rough(faint or most)
    fits = f"about {usual:,} bytes ({_rough(usual // _BYTES_A_WORD + 1):,} words)"
    if most > _NOTABLY_MORE * usual:
        return f"{start} {fits}, or {_rough(most):,} bytes with a visible grain."
    return f"{start} {fits}."


def picture_room(most: int, shape: Size, spec: str) -> str:
    """Gives the size at which a photo of this shape comes back sharp."""
    if not most:
        return (
            f"To outlast {journey(spec)}, this photo has no room for a picture. Try a larger one."
        )
    scale = math.sqrt(most * _SHARP_PIXELS_A_BYTE / math.prod(shape))
    width, height = map(_rough, scaled_size(shape, scale))
    return (
        f"To outlast {journey(spec)}, this photo has room for a picture of about {width:,} by "
        f"{height:,} pixels. A larger one comes back softer."
    )


def too_detailed(spec: str) -> str:
    return (
        f"This picture has too much detail to outlast {journey(spec)} in this photo. "
        "Crop it to what matters, or try a larger photo."
    )


def _rough(estimate: int) -> int:
    """Rounds down to two digits."""
    unit: int = 10 ** max(0, len(str(estimate)) - 2)
    return estimate // unit * unit


def origin(mark: Revealed) -> str:
    if mark.origin is None:
        return "It has no key, so anyone could have made it, or copied it from another photo."
    if mark.origin != THIS_PHOTO:
        verdict = (
            "There is no telling whether it was made for this photo: too little of the photo "
            "is left, or its colours or tones were changed."
        )
    elif mark.is_partial:
        verdict = "Made for the part in the box. It says nothing about the rest of this picture."
    else:
        verdict = "It was made for this photo."
    if mark.changed:
        return f"{verdict} The parts in dashed red were changed after it was marked."
    if mark.origin == THIS_PHOTO and not mark.is_partial:
        return f"{verdict} A small edit would not show."
    return verdict
