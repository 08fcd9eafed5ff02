"""Tells the user what a container does not keep of its cover's metadata."""

import re
from collections.abc import Iterable, Iterator

from stego.images.metadata.credentials import Credentials
from stego.images.metadata.listed import WITH_COORDINATES
from stego.images.metadata.safe_list import AUTHORSHIP, Topic
from stego.images.metadata.selection import Selection
from stego.images.properties import Keep
from stego.remedies import Advice, Remedy

_MAX_NAMES = 10
_MAX_NAME_LENGTH = 40
_CAPTION_TOPICS = (
    Topic.CAPTION,
    Topic.HEADLINE,
    Topic.TITLE,
    Topic.KEYWORDS,
    Topic.PROMPT,
    Topic.DIGITAL_SOURCE,
)
# Plain words for the fields that matter most. These only word the remark, and decide nothing.
_KINDS = {
    "location": r"gps|geo|location|latitude|longitude|altitude|(:|Target)L(at|on)$|^Model[PT]",
    "serial numbers": r"serial",
    "owner's name": r"ownername",
    "contact details": r"contact",
    "people and regions": r":Regions?(Info)?$|:ImageRegion$|:PersonInImage",
    "comments": r"comment",
    "thumbnail": r"thumbnail|^preview$",
    "maker's notes": r"makernote",
    "editing history": r"^(xmpMM|crs):|:DocumentAncestors$|:History$",
}


def left_out_remarks(selection: Selection, keep: Keep) -> Iterator[Advice]:
    """A mark's remark names the fields. Other secrets keep none, and only the main ones count."""
    if Keep.DESCRIPTION in keep:
        if selection.left_out:
            yield left_out_advice(selection.left_out)
        return
    if any(topic in selection.unwanted_topics for topic in _CAPTION_TOPICS):
        yield Advice("its caption is dropped, with its other metadata", [Remedy("metadata")])
    if AUTHORSHIP.intersection(selection.unwanted_topics):
        yield Advice("its author and rights are dropped", [Remedy("authorship")])


def left_out_advice(names: Iterable[str]) -> Advice:
    return Advice(f"some of its metadata is left out: {_in_words(names)}", [Remedy("metadata")])


def credentials_remark(credentials: Credentials) -> str:
    remark = "its Content Credentials are left out, since they cannot follow changed pixels"
    if credentials.ai_source_type:
        return f"{remark}. They declare that it was made with AI"
    return remark


def _in_words(names: Iterable[str]) -> str:
    """Lists the kinds that matter most first, and then the other fields by their own names."""
    first, kinds, others = [], set(), []
    for name in dict.fromkeys(names):
        kind = next((k for k, sign in _KINDS.items() if re.search(sign, name, re.I)), None)
        if name.endswith(WITH_COORDINATES):
            first.append(name)
        elif kind:
            kinds.add(kind)
        else:
            others.append(name[:_MAX_NAME_LENGTH])
    words = [*(kind for kind in _KINDS if kind in kinds), *first]
    room = max(0, _MAX_NAMES - len(words))
    words += others[:room]
    if len(others) > room:
        words.append(f"and {len(others) - room:,} more")
    return ", ".join(words)
