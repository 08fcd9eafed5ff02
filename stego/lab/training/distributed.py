"""The processes that train together. One alone goes through the same calls, at no cost."""

import atexit
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from stego.errors import InputError, StegoError
from stego.lab.devices import pick_device

ResultT = TypeVar("ResultT")


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    count: int = 1
    local_rank: int = 0
    local_count: int = 1
    hosts: "distributed.ProcessGroup | None" = None
    """A gloo group, so that agreeing on a number never waits for a GPU."""
    launcher: int | None = None
    """The process ID of the torchrun that started this process."""

    @classmethod
    @contextmanager
    def joined(cls) -> Iterator["Ranks"]:
        """Joins the processes that torchrun started, or stands alone."""
        launcher = os.getppid() if "TORCHELASTIC_RUN_ID" in os.environ else None
        if "RANK" not in os.environ or int(os.environ.get("WORLD_SIZE", "1")) == 1:
            yield cls(launcher=launcher)
            return
        if not distributed.is_initialized():
            has_nccl = torch.cuda.is_available() and distributed.is_nccl_available()
            distributed.init_process_group("cpu:gloo,cuda:nccl" if has_nccl else "gloo")
            atexit.register(_leave)  # Not sooner: a script may train again.
        try:
            yield cls(
                distributed.get_rank(),
                distributed.get_world_size(),
                int(os.environ.get("LOCAL_RANK", "0")),
                int(os.environ.get("LOCAL_WORLD_SIZE", "1")),
                cast(distributed.ProcessGroup, distributed.new_group(backend="gloo")),
                launcher,
            )
        except Exception:
            atexit.unregister(_leave)  # It could wait for processes that wait for this one.
            raise

    @property
    def is_first(self) -> bool:
        """Whether this is the one that writes."""
        return self.rank == 0

    def own_device(self, name: str) -> torch.device:
        # Its own GPU at once: trying the first would leave a context there.
        is_own = self.local_count > 1 and name in ("auto", "cuda") and torch.cuda.is_available()
        device = pick_device(f"cuda:{self.local_rank}" if is_own else name)
        if self.count > 1 and device.type == "mps":
            raise InputError("several processes cannot train on mps; set device=cpu, or start one")
        if self.local_count > 1 and device.type == "cuda" and not is_own:
            raise InputError(f"device {name} is one GPU for several processes; set device=cuda")
        return device

    def from_first(self, work: Callable[[], ResultT]) -> ResultT:
        """Does `work` in the first process, and gives all its result or its error."""
        if self.count == 1:
            return work()
        outcome: list[Any] = [None]
        if self.is_first:
            try:
                outcome[0] = work()
            except StegoError as error:
                outcome[0] = error
        distributed.broadcast_object_list(outcome, src=0, group=self.hosts)
        if isinstance(outcome[0], StegoError):
            raise outcome[0]
        return cast(ResultT, outcome[0])

    def together(self, work: Callable[[], ResultT]) -> ResultT:
        """Does `work` in every process. If any fails, all raise its error, and none waits."""
        if self.count == 1:
            return work()
        error = None
        try:
            result = work()
        except StegoError as failure:
            error = failure
        if any(self.gather([error is not None])[0]):
            errors: list[Any] = [None] * self.count
            distributed.all_gather_object(errors, error, group=self.hosts)
            raise error or next(filter(None, errors))
        return result

    def gather(self, values: Sequence[float]) -> list[list[float]]:
        """Returns, for each of `values`, what every process has."""
        if self.count == 1:
            return [[value] for value in values]
        own = torch.tensor(values, dtype=torch.float64)
        everyones = [torch.empty_like(own) for _ in range(self.count)]
        distributed.all_gather(everyones, own, group=self.hosts)
        return torch.stack(everyones, dim=1).tolist()

    def average(self, tensor: Tensor) -> None:
        """Averages over the processes in place, on the tensor's device."""
        if self.count > 1:
            distributed.all_reduce(tensor.div_(self.count))

    def parallel(self, module: nn.Module, may_skip_parameters: bool) -> nn.Module:
        """Returns `module`, with its gradients averaged over the processes."""
        if self.count == 1:
            return module
        return DistributedDataParallel(module, find_unused_parameters=may_skip_parameters)


ALONE = Ranks()


def _leave() -> None:
    if distributed.is_initialized():
        distributed.destroy_process_group()
