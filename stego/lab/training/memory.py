"""Trial steps before training, which check the memory budget and choose an `auto` batch size."""

import math
from collections.abc import Callable, Mapping
from functools import partial

import torch

from stego.errors import InputError, is_out_of_memory, naming
from stego.lab import memory
from stego.lab.data.settings import MAX_BATCH
from stego.lab.nets.base import Nets, keeping_buffers
from stego.lab.training.data import Pairs
from stego.lab.training.distributed import Ranks
from stego.lab.training.phases import Timeline
from stego.lab.training.precision import Precision
from stego.lab.training.settings import Settings
from stego.lab.training.step import Step
from stego.lab.training.validation import validate

# A long run needs a little more than one step does, as its heap splinters.
_AUTO_SHARE = 0.9
# While a checkpoint is written: its tensors, safetensors' copy of them, and the file's bytes.
_CHECKPOINT_COPIES = 3
_MAX_GROWTH = 4
_CLOSE_ENOUGH = 1.03


class MemoryProbe:
    """Leaves the nets as they were: its steps have a rate of 0, and optimizers of their own."""

    def __init__(self, settings: Settings, nets: Nets, precision: Precision, ranks: Ranks) -> None:
        self._settings = settings
        self._device = precision.device
        self._ranks = ranks
        limit = settings.train.memory_gb
        self._budget = (
            limit * memory.GB if limit else memory.obtainable(self._device, ranks.local_count)
        )
        changes = {
            "compile": False,
            "accumulate": min(2, settings.train.accumulate),  # Two show all that it holds.
            "loss_scale": 1.0,  # A skipped step would leave the optimizers' state unmade.
        }
        self._train = settings.train.model_copy(update=changes)
        stages = Timeline(settings.model_copy(update={"train": self._train})).stages
        # The stage with the most to train, and an adversary if any has one.
        most = {
            "freeze": min((stage.train.freeze for stage in stages), key=len),
            "adversarial": max(stage.train.adversarial for stage in stages),
        }
        self._probed = stages[-1].model_copy(
            update={"train": stages[-1].train.model_copy(update=most)}
        )
        self._step = Step(nets, self._probed, precision)
        self._attacks = {repr(attack): attack for stage in stages for attack in stage.attacks}

    def batch_size(self, val_sets: Mapping[str, Pairs]) -> int:
        """Returns `data.batch_size`, checked or found. All processes get the same answer."""
        nets = self._step.nets
        try:
            with keeping_buffers(nets):
                return self._batch_size(val_sets)
        finally:
            self._step.freezer.freeze(())
            nets.zero_grad()
            memory.start_afresh(self._device)

    def _batch_size(self, val_sets: Mapping[str, Pairs]) -> int:
        step, data = self._step, self._settings.data
        one_pair = {name: pairs[:1] for name, pairs in val_sets.items()}
        with naming("data.val_size"):
            validating = self._peak(partial(validate, step.nets, one_pair, self._train))
        if max(self._ranks.gather([validating > self._budget])[0]):
            self._refuse("validation does not", "lower data.val_size or data.cache_gb")
        auto_size = MAX_BATCH
        for first_step, size, wanted in data.shapes:
            budget = self._budget * (1 if wanted else _AUTO_SHARE)
            own = largest_batch(partial(self._need, size), budget, wanted or auto_size)
            largest = int(min(self._ranks.gather([own])[0]))
            later = f" for step {first_step:,} of data.progressive" if first_step else ""
            if largest < 2 and largest != wanted:
                self._refuse(f"two crops of {size} pixels do not", f"lower data.image_size{later}")
            if largest < wanted:
                self._refuse(
                    f"a batch of {wanted:,} crops of {size} pixels does not",
                    f"about {largest:,} do, so lower data.batch_size{later} "
                    "and raise train.accumulate to make up for it",
                )
            auto_size = auto_size if wanted else largest
        return auto_size if data.batch_size == "auto" else data.batch_size

    def _need(self, image_size: int, batch_size: int) -> float:
        step = self._step

        def step_with_each_attack() -> None:
            shape = (batch_size * self._train.accumulate, image_size, image_size, 3)
            covers = torch.rand(shape, device=self._device).permute(0, 3, 1, 2)
            secret_shape = step.objective.task.secret_shapes(image_size)[0]
            secrets = torch.rand(len(covers), *secret_shape, device=self._device).round()
            for attack in (each for each in self._attacks.values() if each.weight):
                step.settings = self._probed.model_copy(update={"attacks": (attack,)})
                step(covers, secrets, (0, 0))

        needed = self._peak(step_with_each_attack)
        if self._device.type != "cpu":
            return needed
        stored = [*step.objective.state_dict().values(), *step.optimizers.tensors().values()]
        return needed + _CHECKPOINT_COPIES * sum(tensor.nbytes for tensor in stored)

    def _peak(self, work: Callable[[], object]) -> float:
        try:
            return memory.peak_during(work, self._device)
        except (MemoryError, RuntimeError) as error:
            if is_out_of_memory(error):
                return math.inf
            raise

    def _refuse(self, what_does_not: str, remedy: str) -> None:
        budget = memory.in_gb(self._budget)
        if self._settings.train.memory_gb:
            where, lift = f"train.memory_gb ({budget})", "raise the budget"
        else:
            where, lift = f"the {budget} to be had on {self._device}", "set train.memory_gb to try"
        raise InputError(f"{what_does_not} fit in {where}; {remedy}, or {lift}")


def largest_batch(need: Callable[[int], float], budget: float, wanted: int) -> int:
    """Finds the most images, up to `wanted`, whose `need` in bytes is within `budget`; or 0.

    It never tries far too many: a host that runs out of memory raises no error, but kills.
    """
    fits, too_many = 0, wanted + 1
    size = first_size = min(2, wanted)  # Some kinds of batch norm refuse a single image.
    first_need = needed = need(size)
    while True:
        if needed > budget:
            too_many = size
            size = (fits + too_many) // 2
        else:
            fits = size
            # This counts the fixed costs for every image, so it is on the safe side.
            safe = size * budget / needed
            if safe >= wanted:
                return wanted
            if size > first_size:
                per_image = max(1, needed - first_need) / (size - first_size)
                room = size + (budget - needed) / per_image
            else:
                room = max(safe, size + 1)
            size = math.floor(min(room, _MAX_GROWTH * size, too_many - 1))
        # Stopping short is fine for a search, but would refuse a wanted batch that fits.
        if size <= fits or (size < wanted and size <= _CLOSE_ENOUGH * fits):
            return fits
        needed = need(size)
