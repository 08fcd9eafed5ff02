"""Attacks one after another, such as a chat app's resize and JPEG."""

from typing import Annotated, Literal, Self

from numpy.random import Generator
from pydantic import Field, model_validator

from stego.attacks.base import Attack, Batch, Picture
from stego.attacks.kinds import SingleAttack
from stego.attacks.resize import MAX_SCALE, ResizeAttack
from stego.config.fields import default_kind

_MAX_STEPS = 8

_Step = Annotated[SingleAttack, Field(discriminator="kind"), default_kind("jpeg")]


class ChainAttack(Attack):
    kind: Literal["chain"] = "chain"
    """Several attacks in a row."""
    steps: tuple[_Step, ...]
    """Up to 8 of the attacks above, without weights."""

    @model_validator(mode="after")
    def _is_within_limits(self) -> Self:
        if not 1 <= len(self.steps) <= _MAX_STEPS:
            raise ValueError(f"a chain has from 1 to {_MAX_STEPS} steps, not {len(self.steps)}")
        scale = 1.0
        for step in self.steps:
            if step.weight != 1:
                raise ValueError(f"its {step.kind} step has a weight; move that to the chain")
            scale *= step.scale[1] if isinstance(step, ResizeAttack) else 1
            if scale > MAX_SCALE:
                raise ValueError(f"a chain may enlarge {MAX_SCALE} times in all, not {scale:g}")
        return self

    def real(self, picture: Picture, random: Generator) -> Picture:
        for step in self.steps:
            picture = step.real(picture, random)
        return picture

    def differentiable(self, batch: Batch, random: Generator) -> Batch:
        for step in self.steps:
            batch = step.differentiable(batch, random)
        return batch
