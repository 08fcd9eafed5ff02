"""Rewrites the table in docs/settings.md from the settings classes. With --print, it prints it."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from pydantic_core import to_jsonable_python

from stego.config.fields import Part, Section
from stego.config.keys import Key, list_keys, sections_in
from stego.config.recipes import recipe_summaries

# Only here, since reading them slows every command's start. Classes take it as they are imported.
for base in (Section, Part):
    base.model_config["use_attribute_docstrings"] = True

from stego.lab.training.settings import Settings, load_settings  # noqa: E402

PAGE = Path(__file__).resolve().parents[1] / "docs" / "settings.md"
MARKER = "<!-- Below: written by scripts/settings_doc.py -->"
SHARED_BY_ALL_KINDS = ("weight", "warmup_steps", "betas")
SAME_KEYS_AS_SUCCESSOR = ("mark", "file")
# Both lists of losses take the same keys, so one table serves.
LOSSES, SAME_AS_LOSSES = "train.container_loss", "train.secret_loss"


def page() -> str:
    prose = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    return prose + "\n".join([MARKER, *_lines()]) + "\n"


def _lines() -> Iterator[str]:
    yield from ["", "## Recipes", "", "| Recipe | What it trains, and what it needs |", "|---|---|"]
    yield from (f"| `{name}` | {summary} |" for name, summary in recipe_summaries().items())
    keys = [key for key in list_keys(Settings) if not key.name.startswith(f"{SAME_AS_LOSSES}.")]
    example = load_settings({"data": {"train": "."}})
    defaults = {key.name: _default_kind(example, key) for key in keys}
    tables: dict[str, list[str]] = {}
    for key in keys:
        section, _, leaf = key.name.rpartition(".")
        if sections_in(key.field) and not key.field.description:
            continue
        shown = key.name
        if section == LOSSES:
            section, shown = "Losses", leaf
        elif any(section == other.name and other.field.description for other in keys):
            continue  # The section's own row says what it holds.
        if key.kind in SAME_KEYS_AS_SUCCESSOR and leaf != "kind":
            continue
        if section == "attacks" and leaf != "weight":
            # docs/attacks.md describes the kinds, so each has only the rows of its keys.
            if leaf == "kind":
                continue
            name, default = f"`{key.kind}`: `{leaf}`", _default(key)
        elif leaf == "kind":
            is_default = defaults.get(section, "mse") == key.kind
            name, default = f"**`{shown}: {key.kind}`**", "yes" * is_default
        else:
            name, default = f"`{shown}`", _default(key)
        meaning = " ".join((key.field.description or "").split())
        rows, row = tables.setdefault(section, []), f"| {name} | {default} | {meaning} |"
        if leaf not in SHARED_BY_ALL_KINDS:
            rows.append(row)
        elif row not in rows:
            rows.insert(0, row)
    for section, rows in tables.items():
        yield from ["", f"## {section or 'Top level'}", "", "| Key | Default | Meaning |"]
        yield from ["|---|---|---|", *rows]


def _default_kind(settings: Settings, key: Key) -> str | None:
    value: object = settings
    for name in key.name.split("."):
        value = getattr(value, name, None)
    return getattr(value[0] if isinstance(value, tuple) and value else value, "kind", None)


def _default(key: Key) -> str:
    if key.field.is_required():
        return "required"
    return "`" + json.dumps(to_jsonable_python(key.field.default)).replace('"', "") + "`"


if __name__ == "__main__":
    text = page().encode()
    sys.stdout.buffer.write(text) if "--print" in sys.argv else PAGE.write_bytes(text)
