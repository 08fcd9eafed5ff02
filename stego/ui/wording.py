"""The page's words for what the command says in specs, flags and decibels."""

import re
from typing import Any

from stego.attacks.app_chains import CHAT, LOSSLESS
from stego.remedies import Advice, Remedy
from stego.secrets import THIS_PHOTO, Sighting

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
_STEPS = {
    "jpeg": "JPEG at quality {:g}",
    "resize": "a resize to {:.0%}",
    "fit": "a resize to {:,g} pixels",
    "crop": "a crop to {:.0%}",
    "rotate": "a tilt of {:g}°",
    "turn": "a turn of {:g}°",
}
_SPEC = re.compile(r"(?:(?<=outlast )|(?<=after )|(?<= or ))[a-z][\w.:+-]*\w")
_TERMS = {"cover": "photo", "container": "new photo", "model": "method"}
_FORMATS = {".jpg": "JPEG", ".png": "PNG"}
_BYTES_A_WORD = 6


def journey(spec: str) -> str:
    if spec in JOURNEYS:
        return JOURNEYS[spec][1]
    steps = [re.fullmatch(r"(\w+):(-?\d+\.?\d*)", step) for step in spec.split("+")]
    if not all(step and step[1] in _STEPS for step in steps):
        return spec
    return ", then ".join(_STEPS[step[1]].format(float(step[2])) for step in steps if step)


def sentence(text: str) -> str:
    """For stego's own words, which hold none of a user's."""
    text = _SPEC.sub(lambda spec: journey(spec[0]), text)
    text = re.sub(rf"\b({'|'.join(_TERMS)})\b", lambda term: _TERMS[term[0]], text)
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."


def advised(advice: Advice) -> dict[str, Any]:
    """A remedy that sets a control becomes a button. One with no control is left out."""
    tips = [sentence(f"try {each.value}") for each in advice.remedies if not each.setting]
    buttons = [button for each in advice.remedies if (button := _button(each))]
    if unknown := [each.value for each in advice.remedies if each.setting == "plugin"]:
        example = "write steps such as crop:0.5+jpeg:80"
        way = f"Choose a journey from the list, or {example}."
        return {"text": f"There is no step {unknown[0]!r}. {way}"}
    return {"text": " ".join([sentence(advice.cause), *tips]), "buttons": buttons}


def _button(remedy: Remedy) -> dict[str, str] | None:
    match remedy:
        case ("survive" | "milder", spec):
            label = f"Hide it {'only ' * (remedy.setting == 'milder')}for {journey(spec)}"
            return {"label": label, "control": "survive", "value": spec}
        case ("strength", name):
            return {"label": "Hide it more strongly", "control": "strength", "value": name}
        case ("format", suffix):
            return {
                "label": f"Save it as a {_FORMATS[suffix]}",
                "control": "suffix",
                "value": suffix,
            }
        case ("kind", kind):
            return {"label": f"Hide it as a {kind}", "control": "kind", "value": kind}
        case ("authorship", _):
            return {"label": "Keep the author and rights", "control": "authorship", "value": "keep"}
        case ("quality", quality) if quality.isdecimal():
            return {"label": "Make a smaller file", "control": "suffix", "value": f".jpg:{quality}"}
    return None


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
    faint, most = _rough(faint), _rough(most)
    if not (faint or most):
        return f"To outlast {journey(spec)}, this photo has room for a few words at most."
    fits = (
        f"about {faint or most:,} bytes, or {_rough((faint or most) // _BYTES_A_WORD + 1):,} words"
    )
    more = f" Up to {most:,} bytes fit with a visible grain." * (0 < 1.2 * faint < most)
    return f"To outlast {journey(spec)}, this photo has room for {fits}.{more}"


def _rough(estimate: int) -> int:
    unit: int = 10 ** max(0, len(str(estimate)) - 2)
    return estimate // unit * unit


def origin(sighting: Sighting) -> str:
    if sighting.origin is None:
        return "It has no key, so anyone could have made it, or copied it from another photo."
    if sighting.origin != THIS_PHOTO:
        return "Too little is left to tell whether it was made for this photo."
    if sighting.changed:
        return "It was made for this photo. The parts in dashed red were changed afterwards."
    return "It was made for this photo. A small edit, or one in a smooth part, would not show."
