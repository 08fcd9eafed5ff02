"""Train an Hnet and an Rnet."""

import gc
import importlib
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter

from stego.cli.options import add_settings, overrides_of, path
from stego.config.recipes import recipe_summaries
from stego.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser)
    recipes = (f"  {name:18}{summary}" for name, summary in recipe_summaries().items())
    parser.epilog = "\n".join(["recipes:", *recipes])
    parser.formatter_class = RawDescriptionHelpFormatter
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
    overrides = overrides_of(args)

    _import_quickly("stego.lab.training.run")
    from stego.lab.training import run as training

    training.run(args.config, overrides, args.resume, dry_run=args.dry_run)
    return 0


def _import_quickly(module: str) -> None:
    """Hides torch's lasting objects from the collector, which would walk them for two seconds."""
    if module not in sys.modules and gc.isenabled():
        gc.disable()
        try:
            importlib.import_module(module)
            gc.freeze()
        finally:
            gc.enable()
