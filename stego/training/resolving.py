"""From `--config`, `--set` and `--resume` to a run's settings and folder."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stego.errors import InputError
from stego.files import check_writable_folder
from stego.terminal import remark
from stego.training.run_folder import RunFolder
from stego.training.settings import Config, Settings, load_settings


def resolve_run(
    config: Config | None, overrides: Mapping[str, Any], resume: str | os.PathLike[str] | None
) -> tuple[Settings, RunFolder]:
    """The settings to train with, and a folder that is free or is the one to resume."""
    folder = None if resume is None else RunFolder(Path(resume).expanduser())
    if folder is not None and folder.holds_run():
        check_writable_folder(folder.path)
        settings = _resumed_settings(folder, config, overrides)
        folder.is_resumed = True
    elif config is None:
        where = "" if folder is None else f"{folder.path} holds no run to resume; "
        raise InputError(f"{where}give --config to start a run")
    else:
        settings = load_settings(config, overrides)
        if folder is None and settings.out_dir is not None:
            folder = RunFolder(settings.out_dir.expanduser())
        folder = folder or RunFolder.with_new_name()
        folder.check_free()
    if (
        resume is not None
        and settings.out_dir
        and settings.out_dir.resolve() != folder.path.resolve()
    ):
        remark(f"The run stays in {folder.path}; out_dir ({settings.out_dir}) is not used")
    return settings, folder


def _resumed_settings(
    folder: RunFolder, config: Config | None, overrides: Mapping[str, Any]
) -> Settings:
    before = load_settings(folder.config)
    settings = load_settings(before if config is None else config, overrides)
    if settings.model != before.model:
        raise InputError(
            f"{folder.path} was trained with model settings ({before.model}) that cannot change "
            f"on resuming, to ({settings.model}); start a new run"
        )
    if settings.data.batch_size == "auto":
        # A new search could end elsewhere, and the run would not go on as it began.
        return settings.with_batch_size(before.data.batch_size)
    return settings
