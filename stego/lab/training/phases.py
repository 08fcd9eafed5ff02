"""`phases`: settings that change at a step of a run, at once or along a ramp."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar

from pydantic import BeforeValidator, Field

from stego.attacks.base import Attack, range_fields
from stego.attacks.chain import ChainAttack
from stego.config.checking import check_settings
from stego.config.fields import Section
from stego.config.overrides import apply_overrides, as_overrides
from stego.errors import InputError, naming
from stego.lab.plugins.settings import PluginPart
from stego.lab.training.optim.schedules import Steps

if TYPE_CHECKING:
    from stego.lab.training.settings import Settings

ValueT = TypeVar("ValueT")

PART_LISTS = ("attacks", "train.container_loss", "train.secret_loss")
"""A phase can change settings of these lists' entries, but not which entries they have."""

_RATES_THAT_FOLLOW_LR = ("train.rnet_lr", "train.adversary_lr")
_PLAIN_KEYS = (
    "train.lr",
    *_RATES_THAT_FOLLOW_LR,
    "train.beta",
    "train.adversarial",
    "train.freeze",
)
_WHAT_CAN_CHANGE = (
    f"a phase can change {', '.join(_PLAIN_KEYS)}, the weights of listed losses, the weights and "
    "ranges of attacks, and the settings of a plug-in's loss or attack"
)


def _with_dotted_keys(changes: Any) -> Any:
    """Undoes the nesting that the YAML reader gives a key such as `train.lr`."""
    if not isinstance(changes, Mapping):
        raise ValueError("should hold `key: value` settings, as in {train.lr: 1e-4}")
    return as_overrides(changes)


class Phase(Section):
    step: Steps
    """The phase begins when so many steps are done."""
    ramp: Steps = 0
    """Over so many steps, numbers move to their new values in a straight line."""
    set: Annotated[dict[str, Any], BeforeValidator(_with_dotted_keys), Field(min_length=1)]
    """The new values, by the keys that `--set` takes."""


class _Change(NamedTuple):
    """What one phase does to one setting."""

    step: int
    ramp: int
    old: Any
    new: Any

    def value_at(self, step: int) -> Any:
        if step >= self.step + self.ramp:
            return self.new
        return _between(self.old, self.new, (step - self.step) / self.ramp)


class Timeline:
    """A run's settings at each step. Making one checks the phases."""

    def __init__(self, settings: "Settings") -> None:
        self._start = settings.model_copy(update={"phases": ()})
        self._start_values = changeable(settings)
        self._changes = defaultdict[str, list[_Change]](list)
        self.stages = [self._start]
        """The settings at the start, and as each phase leaves them when its ramp has ended."""
        self.phases: list[Phase] = []
        """In the order of their steps, with whole keys and checked values, as they are stored."""
        for number, phase in sorted(enumerate(settings.phases), key=lambda each: each[1].step):
            with naming(f"phases.{number}"):
                self._add(phase)
        self._latest = self._start_values, self._start
        for step in self.turning_points:
            if not any(attack.weight for attack in self.at(step).attacks):
                when = f" from step {step:,}" if step else ""
                raise InputError(f"every attack has a weight of 0{when}; give one of them more")

    @property
    def turning_points(self) -> list[int]:
        """The steps at which a setting starts or stops changing."""
        return sorted({0, *(x.step + ramp for x in self.phases for ramp in (0, x.ramp))})

    def at(self, step: int) -> "Settings":
        """Returns the settings of the step that follows `step` finished ones."""
        values = {**self._start_values, **{key: self._value(key, step) for key in self._changes}}
        if values != self._latest[0]:
            self._latest = values, with_values(self._start, values)
        return self._latest[1]

    def course_from(self, step: int, key: str) -> tuple[Any, int, Any]:
        """Returns a setting's value there, the steps left of any ramp, and its last value."""
        value, change = self._value(key, step), self._change_in_force(key, step)
        if change is None or value == change.new:
            return value, 0, value
        return value, change.step + change.ramp - step, change.new

    def _change_in_force(self, key: str, step: int) -> _Change | None:
        return next((x for x in reversed(self._changes.get(key, ())) if x.step <= step), None)

    def _value(self, key: str, step: int) -> Any:
        change = self._change_in_force(key, step)
        return self._start_values[key] if change is None else change.value_at(step)

    def _add(self, phase: Phase) -> None:
        stage = _changed_by(phase, self.stages[-1])
        values = changeable(stage)
        keys = [key for key in values if any(overlap(key, given) for given in phase.set)]
        for key in keys:
            old = self._value(key, phase.step)
            if old is None and key in _RATES_THAT_FOLLOW_LR:
                old = self._value("train.lr", phase.step)
            self._changes[key].append(_Change(phase.step, phase.ramp, old, values[key]))
        stored = stage.model_dump(mode="json")
        self.phases.append(phase.model_copy(update={"set": {x: value_of(stored, x) for x in keys}}))
        self.stages.append(stage)


def _changed_by(phase: Phase, before: "Settings") -> "Settings":
    """Returns the settings with a phase's values, or refuses what a phase cannot change."""
    old = changeable(before)
    for key in phase.set:
        for name in PART_LISTS:
            if is_under(key, name) and value_of(before, name) is None:
                raise InputError(f"{key} cannot change, since {name} lists no losses; list them")
        if not any(overlap(key, each) for each in old):
            raise InputError(f"{key} cannot change during a run; {_WHAT_CAN_CHANGE}")
    values = apply_overrides(before.model_dump(mode="json"), phase.set)
    after = check_settings(type(before), values, "set")
    if changeable(after).keys() != old.keys() or with_values(after, old) != before:
        key = next(key for key in phase.set if key not in old)
        raise InputError(f"{key} cannot change as a whole; {_WHAT_CAN_CHANGE}")
    return after


def changeable(settings: "Settings") -> dict[str, Any]:
    """Returns the settings that a phase can change, by their dotted keys."""
    keys = list(_PLAIN_KEYS)
    for name in PART_LISTS:
        for number, part in enumerate(value_of(settings, name) or ()):
            keys += [f"{name}.{number}.{key}" for key in ("weight", *_strengths_of(part))]
    return {key: value_of(settings, key) for key in keys}


def _strengths_of(part: Section) -> Iterator[str]:
    if isinstance(part, PluginPart):
        yield from part.own_settings()
    elif isinstance(part, ChainAttack):
        for number, step in enumerate(part.steps):
            yield from (f"steps.{number}.{key}" for key in _strengths_of(step))
    elif isinstance(part, Attack):
        yield from range_fields(part)


def is_under(key: str, section: str) -> bool:
    return f"{key}.".startswith(f"{section}.")


def overlap(key: str, other: str) -> bool:
    return is_under(key, other) or is_under(other, key)


def value_of(settings: Any, key: str) -> Any:
    """Follows a dotted key through settings, or through their dump."""
    for name in key.split("."):
        if isinstance(settings, Section):
            settings = getattr(settings, name)
        else:
            settings = settings[name if isinstance(settings, Mapping) else int(name)]
    return settings


def with_values(settings: ValueT, values: Mapping[str, Any]) -> ValueT:
    """Returns settings with these dotted keys' values, which are not checked."""
    for key, value in values.items():
        if value_of(settings, key) != value:
            settings = _with_value(settings, key.split("."), value)
    return settings


def _with_value(section: Any, names: list[str], value: Any) -> Any:
    if not names:
        return value
    name, *rest = names
    changed = _with_value(value_of(section, name), rest, value)
    if isinstance(section, tuple):
        return (*section[: int(name)], changed, *section[int(name) + 1 :])
    return section.model_copy(update={name: changed})


def _between(old: Any, new: Any, share: float) -> Any:
    """Moves numbers, and lists of them, along a line. Anything else changes at once."""
    if type(old) is int and type(new) is int:
        return round(old + share * (new - old))
    if type(old) in (int, float) and type(new) in (int, float):
        return old + share * (new - old)
    if isinstance(old, tuple | list) and isinstance(new, tuple | list) and len(old) == len(new):
        return type(new)(_between(*pair, share) for pair in zip(old, new, strict=True))
    return new
