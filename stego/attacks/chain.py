"""Attacks one after another, as settings or as a spec: `resize:0.5+jpeg:70`."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

from numpy.random import Generator
from pydantic import model_validator

from stego.attacks.app_chains import APP_CHAINS
from stego.attacks.base import Attack, AttackedImage
from stego.attacks.limits import Extent
from stego.config.checking import check_settings
from stego.config.fields import ByKind
from stego.errors import InputError
from stego.registry import ATTACKS
from stego.remedies import Advice, Remedy

_MAX_STEPS = 8

_SINGLE = ByKind(ATTACKS, "jpeg", excluded="chain")


class ChainAttack(Attack):
    kind: Literal["chain"] = "chain"
    """Several attacks in a row."""
    steps: tuple[Annotated[Attack, _SINGLE], ...]
    """Up to 8 of the attacks above, without weights."""

    @model_validator(mode="after")
    def _is_within_limits(self) -> Self:
        if not 1 <= len(self.steps) <= _MAX_STEPS:
            raise ValueError(f"a chain has from 1 to {_MAX_STEPS} steps, not {len(self.steps)}")
        extent = Extent()
        for step in self.steps:
            if step.weight != 1:
                raise ValueError(f"its {step.kind} step has a weight; move that to the chain")
            extent = step.extent_after(extent)
            extent.check()
        return self

    @property
    def needs_cover(self) -> bool:
        return any(step.needs_cover for step in self.steps)

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        for step in self.steps:
            picture = step.real(picture, random)
        return picture


def parse_attacks(specs: Iterable[str]) -> dict[str, Attack]:
    return {spec: parse_attack(spec) for spec in specs}


def parse_attack(spec: str) -> ChainAttack:
    source = f"attack {spec!r}"
    written = (text.strip() for text in spec.split("+"))
    texts = (text for each in written for text in APP_CHAINS.get(each.lower(), each).split("+"))
    steps = [_step(text, source) for text in texts]
    return check_settings(ChainAttack, {"steps": steps}, source)


def _step(text: str, source: str) -> Attack:
    kind, _, rest = text.partition(":")
    kind = kind.lower()
    if kind in APP_CHAINS:
        raise InputError(f"{source}: write it as {kind}, which stands for {APP_CHAINS[kind]}")
    if kind not in _SINGLE.kinds:
        forms = ", ".join([*map(_form, _SINGLE.kinds), *APP_CHAINS])
        cause = f"{source}: there is no attack {kind!r}; choose from {forms}, chained with +"
        raise InputError.advising(Advice(cause, [Remedy("plugin", kind)]))
    attack, fields = ATTACKS[kind], ATTACKS[kind].spec_fields
    if bool(rest) != bool(fields) and (rest or (attack.is_built_in and attack.needs_spec_value)):
        raise InputError(f"{source}: write it as {_form(kind)}")
    # The last value keeps its colons, as in jpeg:80:4:4:4.
    values = (rest.lower() if attack.is_built_in else rest).split(":", len(fields) - 1)
    return check_settings(attack, dict(zip(fields, values if rest else (), strict=False)), source)


def _form(kind: str) -> str:
    parts = [f":{field.upper()}" for field in ATTACKS[kind].spec_fields]
    needed = int(ATTACKS[kind].needs_spec_value)
    return "".join([kind, *parts[:needed], *(f"[{part}]" for part in parts[needed:])])
