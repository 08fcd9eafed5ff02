"""`train.start_from`: the weights that a new run starts with."""

import json
from pathlib import Path

from stego.errors import InputError, naming
from stego.lab.nets.base import Nets
from stego.lab.runtime.weights import Weights, read_weights
from stego.lab.training.settings import Settings, load_settings
from stego.model import find_weights
from stego.system.bundled import SAMPLES, bundled_configs
from stego.system.terminal import quoted


def starting_weights(model: Path) -> Weights:
    with naming("train.start_from"):
        return read_weights(find_weights(model))


def start_with(weights: Weights, nets: Nets, settings: Settings) -> None:
    try:
        with naming("train.start_from"):
            weights.load_into(nets)
    except InputError:
        theirs = weights.description.model
        if theirs == settings.model or "custom" in (theirs.kind, settings.model.kind):
            raise
        recipes = {name: load_settings(name, {"data.train": SAMPLES}) for name in bundled_configs()}
        fitting = {name: x.train.start_from for name, x in recipes.items() if x.model == theirs}
        best = [name for name, start in fitting.items() if start] or list(fitting)
        values = json.dumps(theirs.model_dump(mode="json", exclude={"plugin"})).replace('"', "")
        ways = [*(f"--config {name}" for name in best), f"--set {quoted(f'model={values}')}"]
        raise InputError(
            f"train.start_from: {weights.path} has other nets than these settings; "
            f"use {' or '.join(ways)}"
        ) from None
