"""Train an Hnet and an Rnet."""

from argparse import ArgumentParser, Namespace

from stego.commands.options import add_settings, path
from stego.errors import InputError
from stego.terminal import remark, say


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser)
    parser.add_argument(
        "--resume",
        metavar="RUN",
        type=path,
        help="continue the run in this folder; with --config, start one if there is none",
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="check and print everything; write nothing"
    )


def run(args: Namespace) -> int:
    if args.config is None and args.resume is None:
        raise InputError("give --config CONFIG (try quickstart), or --resume RUN")

    from stego.config.overrides import parse_overrides
    from stego.training import loop
    from stego.training.plan import Plan, resolve_run
    from stego.training.settings import settings_yaml

    plan = Plan(*resolve_run(args.config, parse_overrides(args.set), args.resume))
    if args.dry_run:
        # The summary is in comments, so that the whole output is a settings file.
        summary = [f"# {line}" for line in plan.summary()]
        for line in settings_yaml(plan.settings).splitlines() + summary:
            say(line)
        return 0
    try:
        loop.run(plan)
    except KeyboardInterrupt:
        remark(f"Continue from the last checkpoint with: stego train --resume {plan.folder.path}")
        raise
    return 0
