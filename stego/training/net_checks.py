"""Whether a pair of nets suits a run's settings."""

import torch

from stego.data.settings import BitSecrets, CustomSecrets
from stego.errors import InputError
from stego.models.nets import Nets, evaluating
from stego.training.settings import Settings


def check_nets(nets: Nets, settings: Settings, device: torch.device) -> None:
    _check_secret_kind(nets, settings)
    least = getattr(nets.hnet, "min_side", 0)
    for step, size, _ in settings.data.shapes:
        key = f"data.progressive's image_size at step {step}" if step else "data.image_size"
        if size % nets.size_multiple:
            raise InputError(
                f"{key} should be a multiple of {nets.size_multiple} for these nets, not {size}"
            )
        if size < least:
            raise InputError(f"{key} should be at least {least} for these nets, not {size}")
    _check_outputs(nets, settings.data.image_size, device)
    if not any(parameter.requires_grad for parameter in nets.parameters()):
        raise InputError("neither hnet nor rnet has a parameter to train")


def _check_secret_kind(nets: Nets, settings: Settings) -> None:
    kind = settings.model.kind
    if nets.bits and not isinstance(settings.secret, BitSecrets | CustomSecrets):
        raise InputError(f"these nets (model.kind {kind}) hide bits; set secret.kind to bits")
    if not nets.bits and isinstance(settings.secret, BitSecrets):
        remedy = (
            "give your rnet an attribute `bits`, their number"
            if kind == "custom"
            else "set model.kind to message or hidden"
        )
        raise InputError(
            f"secret.kind is bits, but these nets (model.kind {kind}) hide pictures; {remedy}"
        )


def _check_outputs(nets: Nets, side: int, device: torch.device) -> None:
    images = torch.full((1, 3, side, side), 0.5, device=device)
    secrets = images.new_ones(1, nets.bits) if nets.bits else images
    with evaluating(nets):
        outputs = {
            "hnet": (nets.hnet(images, secrets), images),
            "rnet": (nets.rnet(images), secrets),
        }
    for name, (output, wanted) in outputs.items():
        shape = tuple(output.shape) if isinstance(output, torch.Tensor) else type(output).__name__
        if shape != tuple(wanted.shape):
            raise InputError(f"{name} should return a tensor {tuple(wanted.shape)}, not {shape}")
