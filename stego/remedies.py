"""Ways out of a refusal or a remark, which each front end words for its own controls."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Setting = Literal[
    "survive",
    "milder",
    "strength",
    "format",
    "quality",
    "model",
    "kind",
    "authorship",
    "metadata",
    "drop-metadata",
    "plugin",
    "",
]


class Remedy(NamedTuple):
    """Its `str` is in the command's words."""

    setting: Setting
    """Empty for one that is the same everywhere, and whose words are its value."""
    value: str = ""

    def __str__(self) -> str:
        return _WORDS.get(self, _WORDS[Remedy(self.setting)]).format(self.value)


class Advice(NamedTuple):
    cause: str
    remedies: Sequence[Remedy] = ()

    def __str__(self) -> str:
        said, others = self.cause, [str(x) for x in self.remedies if x.setting != "milder"]
        for milder in (each for each in self.remedies if each.setting == "milder"):
            said = f"{said}. It fits with {milder}, which is not for chat apps"
        start = "; try " if said == self.cause else "; or else try "
        return said + (start + ", or ".join(others) if others else "")


_WORDS = {
    Remedy(""): "{}",
    Remedy("survive"): "--survive {}",
    Remedy("milder"): "--survive {}",
    Remedy("strength"): "--strength {}",
    Remedy("format"): "a {} as the output",
    Remedy("quality"): "--quality {}",
    Remedy("quality", "80"): "--quality 80 for a smaller one",
    Remedy("quality", "higher"): "a higher --quality",
    Remedy("model"): "--model {} to hide it as it is",
    Remedy("kind"): "a {}, which outlasts the most",
    Remedy("authorship"): "--keep-authorship, which keeps no location",
    Remedy("metadata"): "--keep-metadata, which keeps the location too",
    Remedy("drop-metadata"): "--drop-metadata",
    Remedy("plugin"): "--plugin, for one of your own",
}
