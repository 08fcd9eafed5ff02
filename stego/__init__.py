"""Hide a text, a picture, a file or a mark in a photo, and reveal it after real JPEG.

The names in `__all__` are the public interface. The modules behind them are not.
"""

import importlib
from typing import TYPE_CHECKING, Any

from stego.errors import Copied, InputError, Locked, NothingFound, StegoError
from stego.system.sharing import configure_libraries
from stego.version import __version__

if TYPE_CHECKING:
    from stego.lab.attacks.jpeg.layer import JPEG
    from stego.lab.evaluation.evaluator import score
    from stego.lab.evaluation.pictures import export_pictures
    from stego.lab.plugins.register import (
        register_adversary,
        register_attack,
        register_callback,
        register_dataset,
        register_loss,
        register_method,
        register_metric,
        register_model,
        register_sampler,
    )
    from stego.lab.reporting.page import report
    from stego.lab.training.run import fit
    from stego.lab.training.settings import Settings, load_settings
    from stego.model import Model, export_onnx, hide, load, load_onnx, reveal, reveal_all

__all__ = [
    "JPEG", "Copied", "InputError", "Locked", "Model", "NothingFound", "Settings", "StegoError",
    "__version__", "export_onnx", "export_pictures", "fit", "hide", "load", "load_onnx",
    "load_settings", "register_adversary", "register_attack", "register_callback",
    "register_dataset", "register_loss", "register_method", "register_metric", "register_model",
    "register_sampler", "report", "reveal", "reveal_all", "score",
]  # fmt: skip

# Imported on first use. Not by lazy_loader, which has no hook for before torch is imported.
_IN_LAB = {
    "JPEG": "attacks.jpeg.layer",
    "score": "evaluation.evaluator",
    "export_pictures": "evaluation.pictures",
    "report": "reporting.page",
    "fit": "training.run",
    **dict.fromkeys(["Settings", "load_settings"], "training.settings"),
    **{name: "plugins.register" for name in __all__ if name.startswith("register_")},
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'stego' has no attribute {name!r}")
    configure_libraries()
    home = f"stego.lab.{_IN_LAB[name]}" if name in _IN_LAB else "stego.model"
    return getattr(importlib.import_module(home), name)


def __dir__() -> list[str]:
    return list(__all__)
