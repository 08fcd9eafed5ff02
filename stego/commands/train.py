"""Train an Hnet and an Rnet."""

from argparse import ArgumentParser, Namespace

from stego.bundled import bundled_configs
from stego.commands.options import path
from stego.errors import InputError
from stego.terminal import remark, say


def add_arguments(parser: ArgumentParser) -> None:
    recipes = ", ".join(bundled_configs())
    parser.add_argument("--config", help=f"a YAML file, or a bundled recipe: {recipes}")
    parser.add_argument(
        "--resume",
        metavar="RUN",
        type=path,
        help="continue the run in this folder; with --config, start one if there is none",
    )
    parser.add_argument(
        "--set",
        metavar="KEY=VALUE",
        nargs="+",
        action="extend",
        default=[],
        help="change a setting, as in train.lr=1e-3; may be repeated",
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
