"""Opening and running one graph in ONNX Runtime, with every failure as a `StegoError`."""

import ctypes
import importlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from stego.errors import InputError, StegoError
from stego.images.arrays import Array

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

CUDA_PROVIDER = "CUDAExecutionProvider"

# At any lower level, ONNX Runtime prints each error as well as raising it.
_LOG_FATAL_ONLY = 4
# ONNX Runtime has no error class for a lack of memory, and each allocator has its own words.
_OUT_OF_MEMORY = re.compile(
    "(failed to|cannot) allocate memory|out of memory|bad.alloc|alloc_failed|"
    "smaller than requested bytes",
    re.IGNORECASE,
)

_open_sessions: "WeakSet[InferenceSession]" = WeakSet()


def open_session(path: Path, providers: Sequence[Any], threads: int) -> "InferenceSession":
    """Opens the graph in `path`. A provider is a name, or a name and a dict of its options."""
    options = _library().SessionOptions()
    options.log_severity_level = _LOG_FATAL_ONLY
    options.intra_op_num_threads = threads
    # With these, each session would keep the memory of its largest runs, and be no faster.
    options.enable_mem_pattern = options.enable_cpu_mem_arena = False
    # Each session has threads of its own, which would keep the cores from the others'.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    with _reporting(InputError, path, "open it"):
        session = _library().InferenceSession(
            path.read_bytes(),
            options,
            [_without_tf32(provider) for provider in providers],
            # A fallback prints to standard output, and a lone provider would only be tried again.
            enable_fallback=len(providers) > 1,
        )
    _open_sessions.add(session)
    return session


def run_session(session: "InferenceSession", path: Path, inputs: Sequence[Array]) -> list[Array]:
    """Returns the graph's outputs. `path` names the graph in an error."""
    options = _library().RunOptions()
    options.log_severity_level = _LOG_FATAL_ONLY
    names = [each.name for each in session.get_inputs()]
    if len(names) != len(inputs):
        raise InputError(
            f"{path}: its inputs are {', '.join(names)}, and this stage has {len(inputs)}; "
            "export the model again"
        )
    shape = "x".join(map(str, inputs[0].shape))
    with _reporting(StegoError, path, f"run it on an input of {shape}"):
        outputs: list[Array] = session.run(None, dict(zip(names, inputs, strict=True)), options)
    return outputs


def has_cuda() -> bool:
    return CUDA_PROVIDER in _library().get_available_providers()


def _without_tf32(provider: Any) -> Any:
    """Turns off CUDA's TF32 unless the caller has set it: 10 bits are too coarse for phases."""
    name, options = (provider, {}) if isinstance(provider, str) else provider
    if name != CUDA_PROVIDER:
        return provider
    return name, {"use_tf32": 0, **options}


@contextmanager
def _reporting(error_class: type[StegoError], path: Path, action: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ONNX Runtime's errors have no other base class.
        cause = " ".join(str(error).split())
        if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(cause):
            raise StegoError(
                f"{path}: not enough memory to {action}; free some, or use a smaller photo"
            ) from None
        raise error_class(f"{path}: ONNX Runtime cannot {action}: {cause}") from None


@cache
def _library() -> ModuleType:
    try:
        library = importlib.import_module("onnxruntime")
    except ImportError as error:
        raise StegoError(f"ONNX Runtime does not load ({error}); install it again") from None
    library.disable_telemetry_events()  # For a program that has imported it before stego.
    return library


def _keep_inherited_sessions() -> None:
    """Keeps a forked child from ever freeing its parent's sessions.

    A session's destructor joins its threads. The child has none of them, so it would crash or
    hang. Python frees ordinary references at exit, so each session gets one that nobody owns.
    """
    for session in _open_sessions:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


if hasattr(os, "register_at_fork"):  # Windows does not fork.
    os.register_at_fork(after_in_child=_keep_inherited_sessions)
