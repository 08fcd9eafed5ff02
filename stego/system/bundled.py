"""Where the bundled recipes, models and photos are, and a run's own files."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries configs/ and data/ inside the package; a checkout has them beside it.
_ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent

SAMPLES = _ROOT / "data" / "samples"
MODELS = _ROOT / "data" / "models"

# In a run folder.
CONFIG, CHECKPOINTS = "config.yaml", "checkpoints"
BEST = "best.safetensors"
LAST = "last.safetensors"


def bundled_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted((_ROOT / "configs").glob("*.yaml"))}
