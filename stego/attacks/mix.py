"""The attacks that training can draw from."""

from collections.abc import Sequence
from typing import Annotated

import torch
from pydantic import Field

from stego.attacks.base import Attack
from stego.attacks.chain import ChainAttack
from stego.attacks.kinds import SingleAttack
from stego.config.fields import default_kind

AttackSettings = Annotated[
    SingleAttack | ChainAttack, Field(discriminator="kind"), default_kind("jpeg")
]


def draw_attack(attacks: Sequence[Attack]) -> Attack:
    weights = torch.tensor([attack.weight for attack in attacks], dtype=torch.float64)
    return attacks[int(torch.multinomial(weights, 1))]
