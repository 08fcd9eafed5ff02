"""The ways out that the page has a control for.

Each is only a proposal: a label, and the fields of the form that it changes. The page hides again
with those fields, and shows the button once that has worked. Of the proposals for one `control`, it
shows the first that works.
"""

from collections.abc import Iterator, Sequence

from stego.attacks.app_chains import LOSSLESS
from stego.remedies import Remedy
from stego.ui.problems import Answer
from stego.ui.wording import journey

_FORMATS = {".jpg": "JPEG", ".png": "PNG"}


def proposals(remedies: Sequence[Remedy], promised: Sequence[str]) -> list[Answer]:
    """`promised` has the specs that the container is to outlast, and that a remedy may give up."""
    return [proposal for each in remedies if (proposal := _proposal(each, promised))]


def after_loss(spec: str, promised: Sequence[str], others: Sequence[Remedy]) -> list[Answer]:
    """Proposes ways to outlast `spec`. Only the last gives up what the container outlasts now."""
    promised = [each for each in promised if each not in (spec, LOSSLESS)]
    keeping_all = [*proposals(others, promised), *_for_both(spec, promised)]
    for each in keeping_all:
        each["changes"]["must_outlast"] = [*promised, spec]
    return [*keeping_all, _only_for(spec, promised)]


def _for_both(spec: str, promised: Sequence[str]) -> Iterator[Answer]:
    if promised:
        label = f"Hide it for {journey(spec)} as well"
        # If the secret cannot even be hidden for this spec alone, the page tries no other.
        yield _changing("survive", spec, label) | {"is_easiest": True}
        if promised[0] not in spec.split("+"):
            yield _changing("survive", f"{spec}+{promised[0]}", label)


def _only_for(spec: str, promised: Sequence[str]) -> Answer:
    given_up = " or ".join(journey(each) for each in promised if each not in (spec, LOSSLESS))
    label = f"Hide it for {journey(spec)}"
    if given_up:
        label = f"Hide it only for {journey(spec)}, not for {given_up}"
    return _changing("survive", spec, label, must_outlast=[spec])


def _proposal(remedy: Remedy, promised: Sequence[str]) -> Answer | None:
    match remedy:
        case ("survive" | "milder", spec):
            return _only_for(spec, promised)
        case ("strength", name):
            return _changing("strength", name, "Hide it more strongly")
        case ("format", suffix) if suffix in _FORMATS:
            return _changing("suffix", suffix, f"Save it as a {_FORMATS[suffix]}", quality=None)
        case ("quality", "80"):
            return _changing("suffix", ".jpg", "Make a smaller file", quality=80)
        case ("quality", "higher"):
            return _changing("suffix", ".jpg", "Save it as a better JPEG", quality=None)
        case ("kind", kind):
            return _changing("kind", kind, f"Hide it as a {kind}")
        case ("authorship", _):
            return _changing("authorship", True, "Keep the author and rights")
    return None


def _changing(control: str, value: object, label: str, **further: object) -> Answer:
    return {"label": label, "control": control, "changes": {control: value, **further}}
