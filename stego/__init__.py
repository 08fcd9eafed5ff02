"""Hide a picture or a text in a photo with neural nets, and reveal it after real JPEG.

The names in `__all__` are the public interface. The modules behind them are not.
"""

import importlib
from typing import TYPE_CHECKING, Any

from stego.errors import InputError, Locked, NothingFound, StegoError
from stego.sharing import let_idle_threads_sleep
from stego.version import __version__

if TYPE_CHECKING:
    from stego.api.model import Model, export_onnx, hide, load, load_onnx, reveal, reveal_all
    from stego.attacks.jpeg.layer import JPEG
    from stego.evaluation.pictures import export_pictures
    from stego.evaluation.scoring import score
    from stego.plugins.register import (
        register_attack,
        register_loss,
        register_method,
        register_metric,
        register_model,
        register_sampler,
    )
    from stego.reporting.page import report
    from stego.training.run import fit
    from stego.training.settings import Settings, load_settings

__all__ = [
    "JPEG",
    "InputError",
    "Locked",
    "Model",
    "NothingFound",
    "Settings",
    "StegoError",
    "__version__",
    "export_onnx",
    "export_pictures",
    "fit",
    "hide",
    "load",
    "load_onnx",
    "load_settings",
    "register_attack",
    "register_loss",
    "register_method",
    "register_metric",
    "register_model",
    "register_sampler",
    "report",
    "reveal",
    "reveal_all",
    "score",
]

# Imported on first use: `stego --help` needs no torch, and inference needs no trainer.
_HOMES = {
    "JPEG": "stego.attacks.jpeg.layer",
    **dict.fromkeys(
        ["Model", "export_onnx", "hide", "load", "load_onnx", "reveal", "reveal_all"],
        "stego.api.model",
    ),
    "score": "stego.evaluation.scoring",
    "export_pictures": "stego.evaluation.pictures",
    "report": "stego.reporting.page",
    **{name: "stego.plugins.register" for name in __all__ if name.startswith("register_")},
    "fit": "stego.training.run",
    **dict.fromkeys(["Settings", "load_settings"], "stego.training.settings"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'stego' has no attribute {name!r}")
    let_idle_threads_sleep()
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return list(__all__)
