"""Gives stego-slim its files: from the checkout around this folder, or from an unpacked sdist."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Each folder of the checkout, and its place in the wheel.
FOLDERS = {
    "stego": "stego",
    "configs": "stego/_bundled/configs",
    "data/models": "stego/_bundled/data/models",
}


class SlimFiles(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        source = here if (here / "PKG-INFO").is_file() else here.parent
        if self.target_name == "sdist":
            places = {name: name for name in [*FOLDERS, "LICENSE"]}
        else:
            places = FOLDERS
            build_data["extra_metadata"][str(source / "LICENSE")] = "LICENSE"
        for name, place in places.items():
            build_data["force_include"][str(source / name)] = place
