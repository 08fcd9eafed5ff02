"""The settings of a resumed run. Its config.yaml must go on saying how every step was trained.

So a change that a phase can make becomes a phase, at the step where the run goes on. Any other
change replaces the old value, and is noted in the logs.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from stego.errors import InputError
from stego.lab.training.phases import (
    PART_LISTS,
    Phase,
    Timeline,
    changeable,
    is_under,
    overlap,
    value_of,
    with_values,
)
from stego.lab.training.settings import Config, Settings, load_settings
from stego.system.terminal import remark


def resumed_settings(
    before: Settings, config: Config | None, overrides: Mapping[str, Any], step: int
) -> Settings:
    """Returns settings that are `before` up to `step`, and from there what the user asks for."""
    if config is None and not any(is_under(key, "phases") for key in overrides):
        wanted = _with_overrides_from(step, before, overrides)
    else:
        wanted = load_settings(before if config is None else config, overrides)
    if wanted.data.batch_size == "auto":
        # A new search could end elsewhere, and the run would not go on as it began.
        wanted = wanted.with_batch_size(before.data.batch_size)
    return _with_history(before, wanted, step) if step else wanted


def _with_overrides_from(step: int, before: Settings, overrides: Mapping[str, Any]) -> Settings:
    """Applies overrides from `step` on, also where an earlier phase has set their keys."""
    timeline = Timeline(before)
    now = load_settings(timeline.at(step), overrides)
    in_phase = [key for key in overrides if _suits_a_phase(timeline.at(step), key, overrides[key])]
    others = {key: value for key, value in overrides.items() if key not in in_phase}
    # What past phases have set in a list means nothing once the list is replaced.
    replaced = [key.removesuffix(".kind") for key in others]
    kept = [key for key in changeable(before) if not any(is_under(key, x) for x in replaced)]
    phases = _only(kept, [x for x in before.phases if x.step < step])
    phases += [x for x in before.phases if x.step >= step]
    changes = {
        key: value
        for key, value in changeable(now).items()
        if any(overlap(key, given) for given in in_phase)
        and (key not in kept or timeline.course_from(step, key) != (value, 0, value))
    }
    if changes:
        phases.append(Phase(step=step, set=changes))
    return load_settings(before, {**others, "phases": phases})


def _suits_a_phase(settings: Settings, key: str, value: Any) -> bool:
    if key in changeable(settings):
        return True
    with suppress(InputError):
        load_settings(settings, {"phases": [{"step": 0, "set": {key: value}}]})
        return True
    return False


def _with_history(before: Settings, wanted: Settings, step: int) -> Settings:
    """Gives `wanted` the starting values and past phases of `before`, and bridges the gap."""
    shared = _shared_keys(before, wanted)
    old_past, new_past = ([x for x in each.phases if x.step < step] for each in (before, wanted))
    old = Timeline(before.model_copy(update={"phases": old_past}))
    new = Timeline(wanted.model_copy(update={"phases": new_past}))
    for key in shared:
        is_masked = any(key in phase.set for phase in new_past)
        if is_masked and value_of(before, key) != value_of(wanted, key):
            remark(
                f"A phase has already set {key}, so its new starting value changes nothing; "
                f"add a phase, or resume with --set {key}=... and no --config"
            )
    others = [key for key in changeable(wanted) if key not in shared]
    phases = [*_only(shared, old_past), *_only(others, new_past), *_bridges(old, new, shared, step)]
    phases += [phase for phase in wanted.phases if phase.step >= step]
    start = with_values(wanted, {key: value_of(before, key) for key in shared})
    return load_settings(start, {"phases": phases})


def _shared_keys(before: Settings, wanted: Settings) -> list[str]:
    """Returns the changeable keys that mean the same in both: not those of a list that differs."""
    old, new = changeable(before), changeable(wanted)

    def is_alike(name: str) -> bool:
        keys = [key for key in old if is_under(key, name)]
        if keys != [key for key in new if is_under(key, name)]:
            return False
        levelled = with_values(wanted, {key: old[key] for key in keys})
        return bool(value_of(levelled, name) == value_of(before, name))

    unlike = [name for name in PART_LISTS if not is_alike(name)]
    return [key for key in new if not any(is_under(key, name) for name in unlike)]


def _bridges(old: Timeline, new: Timeline, keys: Sequence[str], step: int) -> Iterator[Phase]:
    """Yields the phases that take the old course of these keys over to the new one."""
    courses = {key: new.course_from(step, key) for key in keys}
    changed = {k: x for k, x in courses.items() if not _is_close(x, old.course_from(step, k))}
    if changed:
        yield Phase(step=step, set={key: value for key, (value, _, _) in changed.items()})
    for key, (_, steps_left, end) in changed.items():
        if steps_left:
            yield Phase(step=step, ramp=steps_left, set={key: end})


def _is_close(value: Any, other: Any) -> bool:
    """A ramp that was taken up halfway differs from the whole one in the last digits."""
    if isinstance(value, tuple) and isinstance(other, tuple):
        return len(value) == len(other) and all(map(_is_close, value, other))
    if isinstance(value, float) and isinstance(other, float):
        return math.isclose(value, other)
    return bool(value == other)


def _only(keys: Collection[str], phases: Sequence[Phase]) -> list[Phase]:
    """Returns the phases with these keys alone, less any that are then empty."""
    changes = [{key: x for key, x in phase.set.items() if key in keys} for phase in phases]
    return [x.model_copy(update={"set": y}) for x, y in zip(phases, changes, strict=True) if y]


def unphased_changes(before: Settings, after: Settings) -> dict[str, dict[str, Any]]:
    """Returns what differs besides added phases, as `{key: {"from": old, "to": new}}`."""
    old, new = (each.model_dump(mode="json", exclude={"out_dir"}) for each in (before, after))
    if all(phase in new["phases"] for phase in old["phases"]):
        new["phases"] = old["phases"]
    return dict(_differences(old, new, ""))


def _differences(old: Any, new: Any, key: str) -> Iterator[tuple[str, dict[str, Any]]]:
    is_section = isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys()
    if is_section and old.get("kind") == new.get("kind"):
        for name in new:
            yield from _differences(old[name], new[name], f"{key}.{name}" if key else name)
    elif old != new:
        yield key, {"from": old, "to": new}
