"""Reveal the picture, text or mark hidden in containers."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from stego.api.files import TEXT_SUFFIX, encode_secret, is_for_text, reveal_file
from stego.api.model import Model, load_for_revealing
from stego.cli import options
from stego.cli.each_file import Job, Jobs
from stego.errors import naming
from stego.files import check_writable_file, write_atomically
from stego.images.reading import ImageFile, read_image_file
from stego.images.writing import output_format
from stego.models.coders import DEFAULT_STRENGTH
from stego.terminal import remark, say_exactly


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
    options.add_key(parser)


def run(args: Namespace) -> int:
    jobs = Jobs(args.containers, args.output, lambda _: ".png", _check_name, args.force)
    key = options.key_of(args)

    def load_models() -> list[Model]:
        models = load_for_revealing(args.model, args.device)
        for model in models:
            model.coder.check(DEFAULT_STRENGTH, key)
        return models

    def reveal_one(models: list[Model], file: ImageFile, job: Job) -> None:
        source, target = job
        result = reveal_file(models, file, key)
        for each in result.remarks:
            remark(str(each))
        with naming(source):
            content = encode_secret(secret := result.revealed.secret, target)
        if isinstance(secret, str):
            if target and jobs.in_folder:
                target = target.with_suffix(TEXT_SUFFIX)
            if not target or not is_for_text(target):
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


def _check_name(target: Path) -> None:
    if not is_for_text(target):
        output_format(target)
