"""`train.freeze`: parts of the nets that keep their weights and their running statistics."""

import difflib
from collections.abc import Iterator, Sequence

from torch import Tensor, nn

from stego.errors import InputError
from stego.lab.nets.base import Net, Nets
from stego.lab.training.phases import is_under


class Freezer:
    """Freezes and thaws parts of the nets. What their owner has frozen stays so."""

    def __init__(self, nets: Nets) -> None:
        self._nets = nets
        self._trainable = [weight for weight in nets.parameters() if weight.requires_grad]
        self._in_training = [module for module in nets.modules() if module.training]
        self.prefixes: Sequence[str] = ()

    def check(self, prefixes: Sequence[str]) -> None:
        """Refuses a prefix that names nothing, and a list that leaves nothing to train."""
        frozen = set(self._weights(prefixes))
        if prefixes and frozen.issuperset(self._trainable):
            is_shared = not set(self._nets.hnet.parameters()).isdisjoint(
                self._nets.rnet.parameters()
            )
            raise InputError(
                f"train.freeze ({', '.join(prefixes)}) leaves nothing to train"
                f"{', since Hnet and Rnet share their weights' if is_shared else ''}; freeze less"
            )

    def freeze(self, prefixes: Sequence[str]) -> None:
        """Freezes these parts, and thaws all others."""
        weights, modules = set(self._weights(prefixes)), set(self._modules(prefixes))
        for weight in self._trainable:
            weight.requires_grad_(weight not in weights)
        for module in self._in_training:
            # A built-in net's own mode says which of its forms the other net is trained against.
            module.training = module not in modules or isinstance(module, Net)
        self.prefixes = prefixes

    def frozen_names(self) -> list[str]:
        frozen = set(self._weights(self.prefixes))
        return [name for name, weight in self._nets.named_parameters() if weight in frozen]

    def _weights(self, prefixes: Sequence[str]) -> Iterator[Tensor]:
        weights = dict(self._nets.named_parameters(remove_duplicate=False))
        return (weights[name] for name in self._matches(prefixes) if name in weights)

    def _modules(self, prefixes: Sequence[str]) -> Iterator[nn.Module]:
        modules = dict(self._nets.named_modules(remove_duplicate=False))
        return (modules[name] for name in self._matches(prefixes) if name in modules)

    def _matches(self, prefixes: Sequence[str]) -> Iterator[str]:
        """Yields names of modules and weights. `layers.1` does not also mean `layers.10`."""
        names = [name for name, _ in self._nets.named_modules(remove_duplicate=False) if name]
        names += [name for name, _ in self._nets.named_parameters(remove_duplicate=False)]
        for prefix in prefixes:
            whole = [name for name in names if is_under(name, prefix.removesuffix("."))]
            if not (matches := whole or [name for name in names if name.startswith(prefix)]):
                [nearest] = difflib.get_close_matches(prefix, names, 1, 0)
                raise InputError(
                    f"train.freeze: no parameter's name starts with {prefix!r}; give hnet, rnet, "
                    f"or the start of a name, such as {nearest}"
                )
            yield from matches
