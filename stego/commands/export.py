"""Export a model's result pictures."""

from argparse import ArgumentParser, Namespace

from stego.commands.options import add_output, add_trial_options
from stego.files import write_folder
from stego.terminal import counted, say

_DEFAULT_ATTACK = "jpeg:80"


def add_arguments(parser: ArgumentParser) -> None:
    summary = "Labelled grids, each picture as a file of its own, and amplified residuals."
    kinds = parser.add_subparsers(dest="kind", required=True)
    pictures = kinds.add_parser("pictures", help=summary, description=summary, allow_abbrev=False)
    add_trial_options(pictures, _DEFAULT_ATTACK)
    add_output(pictures, "DIR", "the folder to write in")


def run(args: Namespace) -> int:
    from stego.attacks.specs import parse_attacks
    from stego.codec.model import load
    from stego.data.finding import find_photos
    from stego.evaluation.pictures import result_pictures
    from stego.images.writing import encode

    attacks = parse_attacks(args.attack or [_DEFAULT_ATTACK])
    model = load(args.model, device=args.device)
    pictures = result_pictures(model, find_photos(args.images), attacks, args.strength, args.size)
    files = ((name, encode(image, "PNG")) for name, image in pictures)
    names = write_folder(args.output, files, replace=args.force)
    grid = next(name for name in names if name.startswith("grid_"))
    say(f"Wrote {counted(len(names), 'picture')}; start with {args.output / grid}")
    return 0
