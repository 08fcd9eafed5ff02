"""Callbacks: a researcher's own functions, which get each record of a run's metrics.jsonl."""

import json
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

from stego.config.fields import ByKind, Part
from stego.errors import StegoError, describe_failure
from stego.registry import CALLBACKS

Callback = Callable[[dict[str, Any]], object]


class CallbackSettings(Part):
    @abstractmethod
    def build(self) -> Callback: ...


AnyCallback = Annotated[CallbackSettings, ByKind(CALLBACKS, "")]


class Callbacks:
    """Calls each in turn. A failure is kept for `check`, so that the step is still logged whole."""

    def __init__(self, listed: Sequence[CallbackSettings], given: Sequence[Callback]) -> None:
        """`listed` are from the settings, and are built and closed here. `given` are a caller's."""
        self._failure: StegoError | None = None
        self._built: list[tuple[str, Callback]] = []
        for settings in listed:
            with self._guarding(settings.kind):
                self._built.append((settings.kind, settings.build()))
        self._given = [(getattr(x, "__name__", type(x).__name__), x) for x in given]

    def notify(self, line: str) -> None:
        """Gives each its own copy of the record, which it may keep or change."""
        for name, callback in [*self._built, *self._given]:
            with self._guarding(name):
                callback(json.loads(line))

    def close(self) -> None:
        for name, callback in self._built:
            if close := getattr(callback, "close", None):
                with self._guarding(name):
                    close()

    def check(self) -> None:
        """Raises the first failure, if there has been one."""
        if self._failure is not None:
            raise self._failure

    @contextmanager
    def _guarding(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self._failure is None:
                self._failure = StegoError(
                    f"the callback {name!r} failed: {describe_failure(error)}"
                )
                self._failure.__cause__ = error
