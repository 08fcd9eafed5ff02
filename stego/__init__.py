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
    from stego.videos import hide_video, reveal_video

__all__ = [
    "JPEG", "Copied", "InputError", "Locked", "Model", "NothingFound", "Settings", "StegoError",
    "__version__", "export_onnx", "export_pictures", "fit", "hide", "hide_video", "load",
    "load_onnx", "load_settings", "register_adversary", "register_attack", "register_callback",
    "register_dataset", "register_detector", "register_loss", "register_method", "register_metric",
    "register_model", "register_sampler", "report", "reveal", "reveal_all", "reveal_video", "score",
]  # fmt: skip

# Most public names are imported on first use. The lazy_loader package could do that, but it has no
# hook that runs before torch is imported, which is when `configure_libraries` must be called.
_MODULES = {
    "hide_video": "videos",
    "reveal_video": "videos",
    "JPEG": "lab.attacks.jpeg.layer",
    "score": "lab.evaluation.evaluator",
    "export_pictures": "lab.evaluation.pictures",
    "report": "lab.reporting.page",
    "fit": "lab.training.run",
    "Settings": "lab.training.settings",
    "load_settings": "lab.training.settings",
    **{name: "lab.plugins.register" for name in __all__ if name.startswith("register_")},
}
"""The module below `stego` that defines each name. Other lazy names are in `stego.model`."""


def __getattr__(name: str) -> Any:
    """Imports a public name when it is asked for."""
    if name not in __all__:
        raise AttributeError(f"module 'stego' has no attribute {name!r}")
    configure_libraries()
    return getattr(importlib.import_module(f"stego.{_MODULES.get(name, 'model')}"), name)


def __dir__() -> list[str]:
    return list(__all__)
