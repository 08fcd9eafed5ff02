"""Every error that the page can show, each as plain sentences that end with what to do."""

from collections.abc import Sequence
from enum import Enum, unique
from typing import Any

Answer = dict[str, Any]
"""What the page's script gets, as JSON."""

_EXAMPLE = "Choose a journey from the list, or write steps such as crop:0.5+jpeg:80."


@unique
class Problem(Enum):
    # A photo or a picture.
    NO_PHOTO = "No photo is chosen. Choose one first."
    EMPTY_PHOTO = "“{name}” is empty. Save or download it again, or choose another."
    NOT_A_PHOTO = "“{name}” is not a photo that stego can open. Choose a JPEG, PNG or WebP."
    VIDEO = (
        "“{name}” is a video, and this page takes only photos. "
        "Use the commands stego hide and stego reveal for it."
    )
    UNKNOWN_FORMAT = (
        "stego cannot open this kind of {format}. Save “{name}” as a JPEG or PNG first."
    )
    DAMAGED_PHOTO = (
        "“{name}” is damaged or cut short. Save or download it again, or choose another."
    )
    HUGE_PHOTO = "“{name}” has more than {most} megapixels. Scale it down first."
    HDR_PHOTO = (
        "“{name}” has HDR colours, which would come out pale. "
        "Save it as an ordinary JPEG or PNG first."
    )
    TINY_PHOTO = (
        "This photo is too small, at {width} by {height} pixels. "
        "Choose one of at least {least} pixels each way."
    )
    TOO_WIDE_FOR_FORMAT = (
        "This photo is too large to be saved as {format}. Choose PNG under “More choices”."
    )

    # The secret.
    NO_TEXT = "There is no {kind} yet. Type the {kind} that you want to hide."
    NO_UPLOAD = "No {kind} is chosen. Choose the {kind} that you want to hide."
    LONG_MARK = (
        "This mark is too long: {most} plain letters fit, and others count as two or more. "
        "Shorten it by {excess}{or_as_text}."
    )
    HUGE_SECRET = (
        "This {kind} has more than {most} MiB, which no photo holds. Use a much smaller one."
    )
    LONG_FILE_NAME = "This file's name is too long to be hidden with it. Give it a shorter name."

    # The journey.
    NO_STEPS = f"There are no steps yet. {_EXAMPLE}"
    UNKNOWN_STEP = f"There is no step “{{step}}”. {_EXAMPLE}"
    WRONG_STEPS = f"These steps cannot be followed. {_EXAMPLE}"
    STEPS_NEED_ORIGINAL = (
        "These steps need the original photo, so they cannot be tried. Use others."
    )
    STEPS_FAILED = "These steps cannot be done on this photo. Use steps that enlarge it less."

    # A model that the user has named.
    WRONG_KIND = "This model hides no {kind}s. Choose another model, or another kind of secret."
    WRONG_STRENGTH = "This model does not have that strength. Choose Normal under “More choices”."
    TAKES_NO_KEY = "This model takes no key. Remove the key, or choose another model."
    BITS_TAKE_NO_KEY = "This model takes a key only for a mark. Choose a mark, or remove the key."
    ONLY_BITS = "This model holds only {bits:,} bits. Type at most that many 0s and 1s."
    LONG_TEXT = "This {kind} is too long for this model. Shorten it, or choose another model."

    # Hiding.
    DOES_NOT_FIT = "Your {kind} does not fit in this photo well enough to outlast {journey}. {tip}"
    TOO_BLURRED = "In this photo your picture would be too blurred after {journey}. {tip}"
    LOST = "Your {kind} does not outlast {journey}. Try a smaller one, or a larger photo."
    ALREADY_MARKED = (
        "This photo already holds the mark “{mark}”, which cannot be taken off. "
        "Choose the original photo instead."
    )
    REFUSED = "stego cannot do this with this photo. Choose another, or read the cause below."

    # Revealing.
    NOTHING_WITHOUT_KEY = (
        "Nothing was found without a key. If the sender used one, enter it. "
        "Otherwise the photo holds no secret, or was edited too much: ask for the file itself."
    )
    NOTHING_WITH_KEY = (
        "Nothing was found with this key. Check its capitals and spaces. "
        "Otherwise the photo holds no secret, or was edited too much: ask for the file itself."
    )
    NEEDS_KEY = "This photo holds a secret that needs a key. Enter the key that the sender used."
    WRONG_KEY = "This photo holds a secret that this key does not open. Check the key."
    COPIED = (
        "This photo has a mark that was made with this key for another photo, and copied here. "
        "Do not take it as proof of where this photo came from."
    )

    # The program itself.
    HUGE_UPLOAD = "The page takes files of up to {most} MiB in all. Choose smaller ones."
    OUT_OF_MEMORY = "This computer ran out of memory. Close other programs, or use a smaller photo."
    STOPPED = "The work broke off, perhaps for lack of memory. Try again, or use a smaller photo."
    PLUGIN_FAILED = "A plug-in failed. Mend it, and start stego ui again."
    UNEXPECTED = "Something went wrong inside stego. Try again, or use another photo."
    BAD_REQUEST = (
        "stego could not read what the page sent. "
        "Remove any broken characters from your texts, or load the page again."
    )
    OTHER_SITE = "This page answers no other site. Type its address into the browser."
    NO_ANSWER = (
        "stego does not answer. Check that stego ui is still running, "
        "and choose your files again if they were moved or changed."
    )

    def text(self, **values: object) -> str:
        return self.value.format(**values)


class PageError(Exception):
    """A problem on its way to the page."""

    def __init__(
        self,
        problem: Problem,
        detail: object = "",
        remedies: Sequence[Answer] = (),
        **values: object,
    ) -> None:
        """`detail` is the cause in the command's words, which the page folds away for experts."""
        super().__init__(problem.text(**values))
        self.answer: Answer = {
            "problem": problem.name,
            "text": str(self),
            "detail": str(detail),
            "remedies": list(remedies),
        }
