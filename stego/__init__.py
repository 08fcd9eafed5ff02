"""Hide a text, a picture, a file or a mark in a photo, and reveal it after real JPEG.

The names in `__all__` are the public interface, which docs/python.md describes. The modules behind
them are internal.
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
        register_detector,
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
    "register_dataset", "register_detector", "register_loss", "register_method", "register_metric",
    "register_model", "register_sampler", "report", "reveal", "reveal_all", "score",
]  # fmt: skip

# Most public names are imported on first use. The lazy_loader package could do that, but it has no
# hook that runs before torch is imported, which is when `configure_libraries` must be called.
_LAB_MODULES = {
    "JPEG": "attacks.jpeg.layer",
    "score": "evaluation.evaluator",
    "export_pictures": "evaluation.pictures",
    "report": "reporting.page",
    "fit": "training.run",
    "Settings": "training.settings",
    "load_settings": "training.settings",
    **{name: "plugins.register" for name in __all__ if name.startswith("register_")},
}
"""The module below `stego.lab` that defines each name. Other lazy names are in `stego.model`."""


def __getattr__(name: str) -> Any:
    """Imports a public name when it is asked for."""
    if name not in __all__:
        raise AttributeError(f"module 'stego' has no attribute {name!r}")
    configure_libraries()
    module = f"stego.lab.{_LAB_MODULES[name]}" if name in _LAB_MODULES else "stego.model"
    return getattr(importlib.import_module(module), name)


def __dir__() -> list[str]:
    return list(__all__)
