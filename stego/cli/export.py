"""Export a model's result pictures, or the model as ONNX."""

from argparse import ArgumentParser, Namespace

from stego.api.model import export_onnx, load
from stego.cli.options import add_model, add_output, add_trial_options
from stego.files import write_folder
from stego.terminal import counted, say

_DEFAULT_ATTACK = "jpeg:80"


def add_arguments(parser: ArgumentParser) -> None:
    summary = "Labelled grids, each picture as a file of its own, and amplified residuals."
    kinds = parser.add_subparsers(dest="kind", required=True)
    pictures = kinds.add_parser("pictures", help=summary, description=summary, allow_abbrev=False)
    add_model(pictures, "--checkpoint")
    add_trial_options(pictures, _DEFAULT_ATTACK)
    add_output(pictures, "DIR", "the folder to write in")
    summary = "The hiding and the revealing half, for ONNX Runtime and TensorRT."
    onnx = kinds.add_parser("onnx", help=summary, description=summary, allow_abbrev=False)
    add_model(onnx, "--checkpoint")
    add_output(onnx, "DIR", "the folder for the graphs")


def run(args: Namespace) -> int:
    (_export_onnx if args.kind == "onnx" else _export_pictures)(args)
    return 0


def _export_onnx(args: Namespace) -> None:
    export_onnx(load(args.model, device=args.device), args.output, force=args.force)
    say(f"Wrote {args.output / 'hnet.onnx'} and {args.output / 'rnet.onnx'}")


def _export_pictures(args: Namespace) -> None:
    from stego.attacks.chain import parse_attacks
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
