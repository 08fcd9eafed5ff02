"""Training from Python."""

import os
from pathlib import Path

from torch import nn

from stego.data.secrets import SecretSampler
from stego.models.custom import own_nets
from stego.training.run import run
from stego.training.settings import Config


def fit(
    settings: Config,
    hnet: nn.Module | None = None,
    rnet: nn.Module | None = None,
    sampler: SecretSampler | None = None,
    *,
    resume: str | os.PathLike[str] | None = None,
) -> Path:
    """Run the loop of `stego train`, and return the run folder.

    `settings` comes from `load_settings`, or is anything that it takes. `hnet(covers, secrets)`
    and `rnet(images)` map float RGB NCHW in [0, 1] to the same shape; they replace the `model`
    settings, and are trained in place. `sampler.sample(n)` returns `(secrets, labels)`, and
    replaces the `secret` settings. `resume` names a run folder to continue, or to start.
    """
    nets = own_nets(hnet, rnet)
    supplied = {"model": nets, "secret": sampler}
    overrides = {key: {"kind": "custom"} for key, part in supplied.items() if part is not None}
    return run(settings, overrides, resume, nets, sampler)
