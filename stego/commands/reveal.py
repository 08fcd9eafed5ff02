"""Reveal the picture hidden in containers."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from stego.bundled import DEFAULT_MODEL
from stego.commands import options
from stego.commands.each_file import Job, Jobs
from stego.errors import naming
from stego.files import write_atomically
from stego.images.reading import ImageFile
from stego.images.writing import encode_as, output_format, suited_to
from stego.terminal import remark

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
        parser, "OUT", "the revealed picture, or a folder for several", options.path_as_typed
    )
    options.add_model(parser, "--model", DEFAULT_MODEL)
    options.add_key(parser)


def run(args: Namespace) -> int:
    def reveal_one(model: "Model", file: ImageFile, job: Job) -> None:
        saved_as = output_format(job.target)
        with naming(job.source):
            secret = model.reveal(file.image, options.key_of(args))
            content = encode_as(saved_as, suited_to(saved_as, secret))
        write_atomically(job.target, content)
        remark(f"Wrote {job.target}")

    jobs = Jobs(args.containers, args.output, lambda _: ".png", None, args.force)
    return jobs.run(lambda: options.model_of(args), reveal_one)
