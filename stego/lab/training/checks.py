"""Whether a pair of nets suits a run's settings, and its parts return what they should."""

from collections.abc import Sequence

import torch
from torch import Tensor

from stego.attacks.chain import parse_attack
from stego.errors import InputError, naming
from stego.lab.adversaries import HiddenAdversary
from stego.lab.data.samplers import BatchSecrets, FolderSecrets
from stego.lab.nets.base import Nets, at_fixed_size, evaluating, output_and_terms
from stego.lab.seeding import seeded
from stego.lab.tasks.base import Task, task_named
from stego.lab.tensors import described, to_images
from stego.lab.training.freezing import Freezer
from stego.lab.training.objective import losses_of, new_adversary
from stego.lab.training.phases import Timeline
from stego.lab.training.settings import Settings, TrainSettings
from stego.registry import LOSSES
from stego.system.terminal import remark


def check_nets(nets: Nets, task: Task, settings: Settings, device: torch.device) -> None:
    if (sampled := settings.secret.tasks) and task.name not in sampled:
        raise InputError(
            f"secret.kind is {settings.secret.kind}, but these nets (model.kind "
            f"{settings.model.kind}) hide {task.name}; set secret.kind to "
            f"{task.default_sampler}, or {task_named(sampled[0]).nets_remedy}"
        )
    _check_sizes(nets, settings)
    _check_batch(task, settings)
    _check_losses(task, settings.train)
    _try_parts(nets, task, settings, device)
    if not any(parameter.requires_grad for parameter in nets.parameters()):
        raise InputError("neither hnet nor rnet has a parameter to train")
    stages = [stage.train for stage in Timeline(settings).stages]
    if any(stage.rnet_lr not in (None, stage.lr) for stage in stages):
        _check_own_rate(nets)
    for stage in stages:
        Freezer(nets).check(stage.freeze)
    _check_adversary(settings, stages, device)
    if settings.train.compile and not task.has_steady_shapes:
        remark(
            "These nets take another form at each step, so train.compile covers only the attacks"
        )


def _check_adversary(
    settings: Settings, stages: Sequence[TrainSettings], device: torch.device
) -> None:
    train, side = settings.train, settings.data.image_size
    if not any(stage.adversarial for stage in stages):
        if train.adversary != HiddenAdversary():
            remark("train.adversarial is 0 throughout, so train.adversary is not used")
        return
    adversary = new_adversary(train, device)
    if not any(weight.requires_grad for weight in adversary.parameters()):
        raise InputError(f"the adversary {train.adversary.kind!r} has no parameter to train")
    with torch.no_grad(), seeded(0):
        scores = adversary(torch.rand(4, 3, side, side, device=device))
    if not isinstance(scores, Tensor) or scores.shape[:1] != (4,):
        raise InputError(
            f"the adversary {train.adversary.kind!r} should return scores for each picture, as a "
            f"tensor (N, ...); for 4 pictures it gave {described(scores)}"
        )


def _check_own_rate(nets: Nets) -> None:
    of_rnet = {weight for weight in nets.rnet.parameters() if weight.requires_grad}
    shared = of_rnet & set(nets.hnet.parameters())
    if shared and shared == of_rnet:
        raise InputError(
            "train.rnet_lr cannot be honoured: Rnet shares all its weights with Hnet; drop it"
        )
    if shared:
        remark("train.rnet_lr applies to Rnet's own weights; those that it shares follow train.lr")


def _check_sizes(nets: Nets, settings: Settings) -> None:
    hnet = nets.contracts[0]
    for step, size, _ in settings.data.shapes:
        key = f"data.progressive's image_size at step {step}" if step else "data.image_size"
        for is_wrong, wanted in [
            (size != (hnet.fixed_side or size), hnet.fixed_side),
            (size % nets.size_multiple != 0, f"a multiple of {nets.size_multiple}"),
            (size < hnet.min_side, f"at least {hnet.min_side}"),
        ]:
            if is_wrong:
                raise InputError(f"{key} should be {wanted} for these nets, not {size}")


def _check_batch(task: Task, settings: Settings) -> None:
    """A cover's several secrets come from its batch, and must differ from it and each other."""
    least = task.secrets_per_cover + isinstance(settings.secret, BatchSecrets)
    is_cropped = isinstance(settings.secret, BatchSecrets | FolderSecrets)
    for shape in settings.data.shapes if is_cropped else ():
        if 0 < shape.batch_size * settings.train.accumulate < least:
            raise InputError(
                f"data.batch_size should be at least {least} for {task.secrets_per_cover} secrets"
            )


def _check_losses(task: Task, settings: TrainSettings) -> None:
    for key, compared in (("container_loss", "pictures"), ("secret_loss", task.name)):
        for loss in getattr(settings, key) or ():
            if loss.tasks and compared not in loss.tasks:
                suited = [kind for kind, x in LOSSES.items() if compared in (x.tasks or [compared])]
                raise InputError(
                    f"train.{key} compares {compared}, which {loss.kind} cannot; "
                    f"choose from {', '.join(suited)}"
                )


def _try_parts(nets: Nets, task: Task, settings: Settings, device: torch.device) -> None:
    """Calls each part alone, so that one which returns the wrong thing is the one to be named."""
    side = settings.data.image_size
    covers = torch.full((1, 3, side, side), 0.5, device=device)
    images = at_fixed_size(nets.contracts[1], covers)
    secrets, revealed = (
        covers.new_ones(1, *task.secret_shapes(each.shape[-1])[0]) for each in (covers, images)
    )
    with evaluating(nets), seeded(0):
        for name, inputs, wanted in [
            ("hnet", (covers, secrets), covers),
            ("rnet", (images,), revealed),
        ]:
            with naming(name):
                output, _ = output_and_terms(nets.get_submodule(name)(*inputs))
            if output.shape != wanted.shape:
                shapes = f"{described(wanted)}, not {tuple(output.shape)}"
                raise InputError(f"{name} should return {shapes}")
        of_containers, of_secrets = losses_of(task, settings.train)
        for losses, target in ((of_containers, covers), (of_secrets, task.as_loss_takes(secrets))):
            for loss in losses:
                loss(target, target)
    with naming("train.val_attack"):
        [cover] = to_images(torch.full((1, 3, *[settings.data.val_size] * 2), 0.5))
        parse_attack(settings.train.val_attack).on_image(cover, cover)
