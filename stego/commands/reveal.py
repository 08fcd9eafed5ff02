"""Reveal the picture hidden in containers."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from stego.bundled import DEFAULT_MODEL
from stego.commands import options
from stego.commands.each_file import plan_jobs, run_jobs
from stego.errors import naming
from stego.files import write_atomically
from stego.images import encode_for, read_image
from stego.terminal import remark


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "containers",
        metavar="CONTAINER",
        type=options.path,
        nargs="+",
        help="photos, or folders of them",
    )
    options.add_output(parser, "OUT", "the revealed picture, or a folder for several")
    options.add_model(parser, "--model", DEFAULT_MODEL)
    options.add_key(parser)


def run(args: Namespace) -> int:
    from stego.codec.model import load
    from stego.codec.strengths import DEFAULT_STRENGTH

    key = options.key_of(args)
    jobs = plan_jobs(args.containers, args.output, None, args.force)
    model = load(args.model, device=args.device)
    model.coder.check(DEFAULT_STRENGTH, key)

    def reveal_one(source: Path, target: Path) -> None:
        container = read_image(source)
        with naming(source):
            secret = model.reveal(container, key)
        write_atomically(target, encode_for(target, secret))
        remark(f"Wrote {target}")

    return run_jobs(jobs, reveal_one)
