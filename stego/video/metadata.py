"""Which of a video's tags a copy keeps. The topics are those of a photo's safe list."""

import re
from collections.abc import Mapping

from stego.images.metadata.safe_list import Topic, without_coordinates
from stego.images.properties import Keep

_TOPICS = {
    name: topic
    for topic, names in {
        Topic.TITLE: "title",
        Topic.CAPTION: "description synopsis summary",
        Topic.KEYWORDS: "keywords",
        Topic.AUTHOR: "artist author director",
        Topic.RIGHTS: "copyright license terms_of_use",
        Topic.CREDIT: "publisher",
        Topic.DATES: "date creation_time creationdate date_recorded date_released",
        Topic.CAMERA: "make model manufacturer",
        Topic.RATING: "rating",
    }.items()
    for name in names.split()
}
# Phones put their maker's name before a tag's, and FFmpeg puts a language after it.
_AFFIXES = re.compile(r"^com\.(apple\.quicktime|android)\.|-[a-z]{3}$")
# These describe the source's file, and the copy's muxer writes its own.
_OF_THE_FILE = re.compile(
    r"major_brand|minor_version|compatible_brands|encoder|handler_name|vendor_id|duration|bps"
    r"|number_of_(frames|bytes)|_statistics_\w+"
)
_FOR_PLAYING = "language", "filename", "mimetype"
_IN_EVERY_MP4 = "title", "description", "synopsis", "keywords", "artist", "copyright", "date"


class TagFilter:
    """Picks the tags to keep, and gathers the names of the others."""

    def __init__(self, keep: Keep) -> None:
        self._keep = keep
        self.left_out: dict[str, None] = {}

    def of_file(self, tags: Mapping[str, str]) -> dict[str, str]:
        tags = {name: text for name, text in tags.items() if not _is_own(name)}
        if "creation_time" in tags:  # An MP4 may have it twice, and FFmpeg then joins the two.
            tags["creation_time"] = tags["creation_time"].partition(";")[0]
        kept = {name: self._kept(name, text) for name, text in tags.items()}
        self.left_out |= {name: None for name in kept if kept[name] != tags[name]}
        return {name: text for name, text in kept.items() if text}

    def of_stream(self, tags: Mapping[str, str]) -> dict[str, str]:
        """Works as `of_file`, and keeps what a player needs to choose a track."""
        needed = {name: text for name, text in tags.items() if name.lower() in _FOR_PLAYING}
        return needed | self.of_file({x: text for x, text in tags.items() if x not in needed})

    def needs_free_keys(self, tags: Mapping[str, str]) -> bool:
        """Whether an MP4 needs QuickTime's named keys, which fewer programs show, to hold all."""
        names = {name.lower() for name in self.of_file(tags)}
        return not names <= {*_IN_EVERY_MP4, "creation_time"}

    def _kept(self, name: str, text: str) -> str:
        if Keep.PRIVATE in self._keep:
            return text
        topic = _TOPICS.get(_AFFIXES.sub("", name.lower()))
        return without_coordinates(topic, text) if topic and Keep.DESCRIPTION in self._keep else ""


def _is_own(name: str) -> bool:
    return bool(_OF_THE_FILE.fullmatch(_AFFIXES.sub("", name.lower())))
