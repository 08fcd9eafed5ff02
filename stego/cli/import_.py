"""Turn a checkpoint of HiNet, HiDDeN, MBRS, Weng's U-Net or your own nets into a weights file."""

from argparse import ArgumentParser, Namespace

from stego.cli.options import add_output, add_settings, overrides_of, path
from stego.errors import InputError
from stego.system.files import check_apart, check_writable_file
from stego.system.terminal import say


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("first", metavar="FILE", type=path, help="a checkpoint with Hnet, or both")
    parser.add_argument(
        "second", metavar="FILE", type=path, nargs="?", help="Rnet's checkpoint, if it has its own"
    )
    add_output(parser, "WEIGHTS", "the .safetensors file to write")
    add_settings(parser)


def run(args: Namespace) -> int:
    paths = list(filter(None, [args.first, args.second]))
    overrides = overrides_of(args)
    if overrides and not args.config:
        raise InputError("--set changes the settings of --config; give that too")
    check_apart(args.output, [*paths, args.config])
    check_writable_file(args.output, replace=args.force)

    from stego.lab.importing.matching import import_nets
    from stego.lab.runtime.weights import Description, snapshot, write_weights
    from stego.lab.training.settings import load_settings

    settings = load_settings(args.config, overrides).model if args.config else None
    nets, layout = import_nets(paths, settings)
    description = Description(model=layout.settings, step=0)
    write_weights(args.output, description, snapshot(nets.state_dict()), replace=args.force)
    bits = nets.contracts[1].bits
    source = f"{layout.title}, with {bits} bits" if bits else layout.title
    say(f"Wrote {args.output} from {source}; give it to --model, --checkpoint or train.start_from")
    return 0
