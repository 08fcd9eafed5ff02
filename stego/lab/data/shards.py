"""Which places in the endless shuffled order of photos go to which step and process."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from stego.lab.data.settings import Shape


@dataclass(frozen=True)
class ShardSchedule:
    shapes: Sequence[Shape]
    accumulate: int = 1
    rank: int = 0
    ranks: int = 1

    def shape_at(self, step: int) -> Shape:
        return next(shape for shape in reversed(self.shapes) if shape.step <= step)

    def photos_per_step(self, step: int) -> int:
        """Counts the photos of all processes together."""
        return self.shape_at(step).batch_size * self.accumulate * self.ranks

    def places(self, step: int) -> range:
        """Returns this process's share of a step. No place is given twice, or left out."""
        changes = [shape.step for shape in self.shapes if shape.step < step]
        dealt = sum(
            (end - start) * self.photos_per_step(start) for start, end in pairwise([*changes, step])
        )
        count = self.photos_per_step(step) // self.ranks
        return range(dealt + self.rank * count, dealt + (self.rank + 1) * count)
