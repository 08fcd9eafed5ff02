"""Reveal the text or the picture hidden in containers."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from stego.codec.base import reveal_with
from stego.codec.strengths import DEFAULT_STRENGTH
from stego.commands import options
from stego.commands.each_file import TEXT_SUFFIX, Job, Jobs
from stego.commands.keys import add_key, key_of
from stego.errors import InputError, naming
from stego.files import check_writable_file, write_atomically
from stego.images.reading import ImageFile, read_image_file
from stego.images.writing import encode_as, output_format, suited_to
from stego.terminal import remark, say_exactly

if TYPE_CHECKING:
    from stego.codec.model import Model


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "containers",
        metavar="CONTAINER",
        type=options.path,
        nargs="+",
        help="photos, or folders of them",
    )
    options.add_output(
        parser,
        "OUT",
        "a picture's file, a .txt file, or a folder for several (default: print the text)",
        options.path_as_typed,
        required=False,
    )
    options.add_model(parser, "--model", "try each")
    add_key(parser)


def run(args: Namespace) -> int:
    jobs = Jobs(args.containers, args.output, lambda _: ".png", _check_name, args.force)
    key = key_of(args)

    def load_models() -> list["Model"]:
        from stego.codec.model import load_for_revealing

        models = load_for_revealing(args.model, args.device)
        for model in models:
            model.check(DEFAULT_STRENGTH, key)
        return models

    def reveal_one(models: list["Model"], file: ImageFile, job: Job) -> None:
        source, target = job
        with naming(source):
            secret = reveal_with(models, file.image, key)
            content = secret.encode() if isinstance(secret, str) else _encoded(secret, target)
        if isinstance(secret, str):
            if target and jobs.in_folder:
                target = target.with_suffix(TEXT_SUFFIX)
            if not _is_for_text(target):
                if len(jobs) > 1:
                    remark(f"{source}:")
                elif target:
                    remark(f"{source} holds a text, so {target} is not written")
                say_exactly(secret + "\n" * (len(jobs) > 1))
                return
        assert target
        check_writable_file(target, replace=args.force)
        write_atomically(target, content)
        remark(f"Wrote {target}")

    return jobs.run(lambda job: read_image_file(job.source), load_models, reveal_one)


def _is_for_text(target: Path | None) -> bool:
    return target is not None and target.suffix.lower() == TEXT_SUFFIX


def _check_name(target: Path) -> None:
    if not _is_for_text(target):
        output_format(target)


def _encoded(picture: Image.Image, target: Path | None) -> bytes:
    if target is None or _is_for_text(target):
        raise InputError("it holds a picture; say where to save it, as in -o secret.png")
    saved_as = output_format(target)
    return encode_as(saved_as, suited_to(saved_as, picture))
