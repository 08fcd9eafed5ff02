"""The attacks that training can draw from."""

from collections.abc import Sequence
from typing import Annotated

import torch
from pydantic import Field

from stego.attacks.base import TrainingAttack
from stego.attacks.jpeg.settings import JpegAttack
from stego.attacks.lossless import NoAttack
from stego.config.fields import default_kind

AttackSettings = Annotated[JpegAttack | NoAttack, Field(discriminator="kind"), default_kind("jpeg")]


def draw_attack(attacks: Sequence[TrainingAttack]) -> TrainingAttack:
    weights = torch.tensor([attack.weight for attack in attacks], dtype=torch.float64)
    return attacks[int(torch.multinomial(weights, 1))]
