"""What a copy was made from, as its record states it, and how that differs from another run."""

import re
import secrets
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

from stego.attacks.app_chains import CHAT
from stego.cli.record import Entry
from stego.hiding import Hiding
from stego.model import Model
from stego.signal.keys import stretched_key

Settings = dict[str, Any]

_SALT_BYTES = 16
_CHECK_BYTES = 16
# The salt is read from a file. With this prefix, none makes the check equal a cipher's key.
_SALT_PREFIX = b"stego record "
_KEY_CHECK = re.compile(r"scrypt:([0-9a-f]{32}):[0-9a-f]{32}")
_DIFFERENCES = {
    "key_check": "another key",
    "strength": "another --strength",
    "survive": "another --survive",
    "quality": "another --quality",
    "crf": "another --crf",
    "model": "another model",
    "metadata": "other metadata flags",
}


def settings_of(
    args: Namespace, hiding: Hiding, model: Model, earlier: Iterable[Entry]
) -> Settings:
    """Returns all that decides a copy besides its cover and its mark.

    `earlier` are the folder's entries, whose salt is used again so that key checks can be compared.
    """
    flags = [name for name, is_set in vars(args).items() if is_set is True]
    return {
        "key_check": _key_check(hiding.key, earlier) if hiding.key else None,
        "strength": hiding.strength,
        "survive": hiding.survive or (None if hiding.is_named else CHAT),
        "quality": args.quality,
        "model": model.sha256 or model.name,
        "metadata": sorted(x.replace("_", "-") for x in flags if x.startswith(("keep_", "drop_"))),
    }


def for_video(settings: Settings, crf: int | None) -> Settings:
    """Returns a run's settings as they apply to a video. Its photos may have a quality."""
    return settings | {"survive": None, "quality": None, "crf": crf}


def differences(entry: Entry, cover_sha256: str, mark: str, settings: Settings) -> list[str]:
    """Words each way in which the copy of `entry` is not the one that is now asked for."""
    found = []
    if entry.get("cover_sha256") != cover_sha256:
        found.append("from another cover, or from this one before it changed")
    if entry.get("mark") != mark:
        found.append(f"with the mark {entry.get('mark')!r}")
    recorded = entry.get("settings", {})
    for name in {**settings, **recorded}:
        if recorded.get(name) != settings.get(name):
            found.append(_difference(name, recorded, settings))
    return found


def _difference(name: str, recorded: Settings, settings: Settings) -> str:
    if name == "key_check" and not recorded.get(name):
        return "without a key"
    if name == "key_check" and not settings[name]:
        return "with a key"
    return f"with {_DIFFERENCES.get(name, f'another {name}')}"


def key_check_of(entry: Entry) -> str | None:
    check = entry.get("settings", {}).get("key_check")
    return check if isinstance(check, str) else None


def _key_check(key: str, earlier: Iterable[Entry]) -> str:
    """Tells keys apart. Testing a guess against it takes one scrypt, as with a container."""
    matches = (_KEY_CHECK.fullmatch(key_check_of(entry) or "") for entry in earlier)
    salt = next((match[1] for match in matches if match), secrets.token_hex(_SALT_BYTES))
    check = stretched_key(key, _SALT_PREFIX + bytes.fromhex(salt), _CHECK_BYTES)
    return f"scrypt:{salt}:{check.hex()}"
