"""Turn classic netH_*.pth and netR_*.pth checkpoints into a weights file."""

from argparse import ArgumentParser, Namespace

from stego.cli.options import add_output, path
from stego.system.files import check_apart, check_writable_file
from stego.system.terminal import say


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("hnet", metavar="NETH", type=path, help="the U-Net's state dict")
    parser.add_argument("rnet", metavar="NETR", type=path, help="the reveal net's state dict")
    add_output(parser, "FILE", "the .safetensors file to write")


def run(args: Namespace) -> int:
    from stego.lab.nets.unet import UNetSettings
    from stego.lab.runtime.classic import read_classic
    from stego.lab.runtime.weights import Description, snapshot, write_weights

    check_apart(args.output, [args.hnet, args.rnet])
    check_writable_file(args.output, replace=args.force)
    tensors = snapshot(read_classic(args.hnet, args.rnet).state_dict())
    write_weights(
        args.output, Description(model=UNetSettings(), step=0), tensors, replace=args.force
    )
    say(f"Wrote {args.output}; give it to --model, --checkpoint or train.start_from")
    return 0
