"""Lists all that a program can rely on: names, arguments, flags and settings.

At a release, `python tests/public_interface.py` prints its interface.json.
"""

import argparse
import inspect
import json

from pydantic_core import to_jsonable_python

import stego
from stego import cli
from stego.config.keys import list_keys
from stego.models.coders import STRENGTHS


def _parameters(function):
    return [
        f"{'*' * (each.kind is each.KEYWORD_ONLY)}{each.name}"
        + ("" if each.default is each.empty else f"={each.default!r}")
        for each in inspect.signature(function).parameters.values()
    ]


def _functions():
    public = {name: getattr(stego, name) for name in stego.__all__}
    functions = {name: each for name, each in public.items() if inspect.isfunction(each)}
    functions |= {"JPEG": stego.JPEG, "JPEG.forward": stego.JPEG.forward}
    functions |= {"Model.hide": stego.Model.hide, "Model.reveal": stego.Model.reveal}
    return {name: _parameters(each) for name, each in functions.items()}


def _choices(action):
    if action.dest == "strength":  # It also takes numbers, so argparse has no list.
        return [action.type(name) for name in STRENGTHS]
    return action.choices or ()


def _flags(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from _flags(command)
            continue
        for name in action.option_strings or [action.metavar]:
            yield f"{parser.prog} {name}: nargs={action.nargs} default={action.default}"
            yield from (f"{parser.prog} {name} {choice}" for choice in _choices(action))
            if not action.required:
                yield f"{parser.prog} [{name}]"


def _settings():
    for key in list_keys(stego.Settings):
        name = key.name + (f" ({key.kind})" if key.kind else "")
        yield name
        default = None if key.field.is_required() else to_jsonable_python(key.field.default)
        # A section's default is in its own keys.
        if not isinstance(default, dict) and key.name not in ("attacks", "model", "secret"):
            yield f"{name} = {json.dumps(default)}"


def public_interface():
    return {
        "names": sorted(stego.__all__),
        "functions": _functions(),
        "flags": list(_flags(cli._parser())),
        "settings": list(dict.fromkeys(_settings())),
    }


if __name__ == "__main__":
    print(json.dumps(public_interface(), indent=1))
