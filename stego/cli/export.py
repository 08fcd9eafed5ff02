"""Export a model's result pictures, or the model as ONNX."""

from argparse import ArgumentParser, Namespace

from stego.cli.options import add_model, add_output, add_plugins
from stego.cli.scoring_options import add_trial_options
from stego.model import export_onnx, load
from stego.system.terminal import counted, say


def add_arguments(parser: ArgumentParser) -> None:
    summary = "Labelled grids, each picture as a file of its own, and amplified residuals."
    kinds = parser.add_subparsers(dest="kind", required=True)
    pictures = kinds.add_parser("pictures", help=summary, description=summary, allow_abbrev=False)
    add_model(pictures, "--checkpoint")
    add_trial_options(pictures, "jpeg:80")
    add_output(pictures, "DIR", "the folder to write in")
    summary = "The hiding and the revealing half, for ONNX Runtime and TensorRT."
    onnx = kinds.add_parser("onnx", help=summary, description=summary, allow_abbrev=False)
    add_model(onnx, "--checkpoint")
    add_output(onnx, "DIR", "the folder for the graphs")
    add_plugins(pictures)
    add_plugins(onnx)


def run(args: Namespace) -> int:
    (_export_onnx if args.kind == "onnx" else _export_pictures)(args)
    return 0


def _export_onnx(args: Namespace) -> None:
    export_onnx(load(args.model, device=args.device), args.output, force=args.force)
    say(f"Wrote {args.output / 'hnet.onnx'} and {args.output / 'rnet.onnx'}")


def _export_pictures(args: Namespace) -> None:
    from stego.lab.evaluation.pictures import export_pictures

    files = export_pictures(
        load(args.model, device=args.device),
        args.images,
        args.output,
        secrets=args.secrets,
        attacks=args.attack or (),
        suite=args.suite,
        strength=args.strength,
        size=args.size,
        force=args.force,
    )
    grid = next(file for file in files if file.name.startswith("grid_"))
    say(f"Wrote {counted(len(files), 'picture')}; start with {grid}")
