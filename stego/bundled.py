"""What a name on the command line can mean: bundled recipes, models and photos, and runs."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries configs/ and data/ inside the package; a checkout has them beside it.
_ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent

SAMPLES = _ROOT / "data" / "samples"
MODELS = _ROOT / "data" / "models"
PICTURE_MODEL = "picture"
MESSAGE_MODEL = "message"
MARK_MODEL = "mark"
FILE_MODEL = "file"

# The weights in a run folder.
BEST = "best.safetensors"
LAST = "last.safetensors"


def bundled_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted((_ROOT / "configs").glob("*.yaml"))}


def bundled_models() -> dict[str, list[Path]]:
    """Lists files by name: one for `picture-1`, and for `picture` all versions, newest last."""
    models: dict[str, list[Path]] = {}
    for path in sorted(MODELS.glob("*.safetensors"), key=lambda path: (len(path.name), path.name)):
        for name in (path.stem.rpartition("-")[0], path.stem):
            models.setdefault(name, []).append(path)
    return models


def shipped_weights(model: object) -> list[Path]:
    """Returns the files that `model` names, if it is a shipped model's name. A `Path` never is."""
    return bundled_models().get(model, []) if isinstance(model, str) else []
