"""Attacks written as text: `resize:0.5+jpeg:70`."""

from collections.abc import Iterable
from typing import get_args

from stego.attacks.base import Attack
from stego.attacks.chain import ChainAttack
from stego.attacks.kinds import SingleAttack
from stego.config.checking import check_settings
from stego.errors import InputError

_KINDS: dict[str, type[Attack]] = {
    attack.model_fields["kind"].default: attack for attack in get_args(SingleAttack)
}


def parse_attacks(specs: Iterable[str]) -> dict[str, Attack]:
    return {spec: parse_attack(spec) for spec in specs}


def parse_attack(spec: str) -> Attack:
    source = f"attack {spec!r}"
    steps = [_step(text.strip(), source) for text in spec.lower().split("+")]
    return check_settings(ChainAttack, {"steps": steps}, source)


def _step(text: str, source: str) -> Attack:
    kind, _, rest = text.partition(":")
    if kind not in _KINDS:
        forms = ", ".join(map(_form, _KINDS))
        raise InputError(
            f"{source}: there is no attack {kind!r}; choose from {forms}, chained with +"
        )
    fields = _KINDS[kind].spec_fields
    if bool(rest) != bool(fields):
        raise InputError(f"{source}: write it as {_form(kind)}")
    # The last value keeps its colons, as in jpeg:80:4:4:4.
    values = dict(zip(fields, rest.split(":", len(fields) - 1), strict=False))
    return check_settings(_KINDS[kind], values, source)


def _form(kind: str) -> str:
    parts = [f":{field.upper()}" for field in _KINDS[kind].spec_fields]
    return "".join([kind, *parts[:1], *(f"[{part}]" for part in parts[1:])])
