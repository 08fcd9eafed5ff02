"""The recipes and sample photos that come with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries configs/ and data/ inside the package; a checkout has them beside it.
_ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent

SAMPLES = _ROOT / "data" / "samples"


def bundled_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted((_ROOT / "configs").glob("*.yaml"))}
