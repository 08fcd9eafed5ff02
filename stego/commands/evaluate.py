"""Score a model through real attacks."""

from argparse import ArgumentParser, Namespace

from stego.commands.options import add_json, add_trial_options
from stego.files import check_writable_file, write_json
from stego.terminal import say


def add_arguments(parser: ArgumentParser) -> None:
    add_trial_options(parser, "none, and JPEG 90, 80, 70 and 50")
    add_json(parser)


def run(args: Namespace) -> int:
    from stego.codec.model import load
    from stego.evaluation.scoring import DEFAULT_ATTACKS, score
    from stego.evaluation.table import table_lines

    if args.json:
        check_writable_file(args.json, replace=True)
    model = load(args.model, device=args.device)
    attacks = args.attack or DEFAULT_ATTACKS
    result = score(model, args.images, attacks, strength=args.strength, size=args.size)
    for line in table_lines(result):
        say(line)
    if args.json:
        write_json(args.json, result)
    return 0
