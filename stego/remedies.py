"""Remedies: what a user can change after a refusal or a remark.

A remedy is data and not a sentence, so that each front end can word it for its own controls. The
wording in this module is that of the command line.
"""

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
"""What a remedy changes. `_COMMAND_WORDING` shows the flag that each one stands for.

Both `survive` and `milder` change the attack that the secret must survive. A `milder` attack takes
the place of `chat`, so the user is warned that the container is then not fit for chat apps.
"""


class Remedy(NamedTuple):
    """One change that the user can make. Its `str` is the command line's wording."""

    setting: Setting
    """The setting to change. It is empty if the remedy reads the same in every front end."""
    value: str = ""
    """The setting's new value, or the remedy's whole wording if `setting` is empty."""

    def __str__(self) -> str:
        general_template = _COMMAND_WORDING[Remedy(self.setting)]
        return _COMMAND_WORDING.get(self, general_template).format(self.value)


class Advice(NamedTuple):
    """What went wrong, and what the user can do about it. Its `str` is the complete message."""

    cause: str
    remedies: Sequence[Remedy] = ()

    def __str__(self) -> str:
        milder = [remedy for remedy in self.remedies if remedy.setting == "milder"]
        others = [str(remedy) for remedy in self.remedies if remedy.setting != "milder"]
        message = self.cause
        for remedy in milder:
            message += f". It fits with {remedy}, which is not for chat apps"
        if others:
            message += "; or else try " if milder else "; try "
            message += ", or ".join(others)
        return message


_COMMAND_WORDING = {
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
"""A template for each setting's value. An entry that has a value applies only to that value."""
