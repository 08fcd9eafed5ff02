"""Hide a picture in photos."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from stego.bundled import DEFAULT_MODEL
from stego.commands import options
from stego.commands.each_file import plan_jobs, run_jobs
from stego.errors import NothingFound, StegoError, naming
from stego.files import write_atomically
from stego.images import decode, encode_for, read_image
from stego.terminal import remark


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "covers", metavar="COVER", type=options.path, nargs="+", help="photos, or folders of them"
    )
    parser.add_argument(
        "--secret", metavar="FILE", type=options.path, required=True, help="the picture to hide"
    )
    options.add_output(parser, "OUT", "the container, or a folder for several")
    options.add_model(parser, "--model", DEFAULT_MODEL)
    options.add_strength(parser)
    options.add_key(parser)
    parser.add_argument(
        "--quality", metavar="Q", type=_quality, help="1 to 100, for JPEG (default: 95) and WebP"
    )


def _quality(text: str) -> int:
    if text not in map(str, range(1, 101)):
        raise ArgumentTypeError(f"the quality should be a whole number from 1 to 100, not {text!r}")
    return int(text)


def run(args: Namespace) -> int:
    from stego.attacks.base import Picture
    from stego.codec.model import load
    from stego.evaluation.trials import reveal_to_score
    from stego.metrics import psnr

    key = options.key_of(args)
    jobs = plan_jobs(args.covers, args.output, args.quality, args.force)
    model = load(args.model, device=args.device)
    model.coder.check(args.strength, key)
    secret = read_image(args.secret)

    def hide_one(source: Path, target: Path) -> None:
        cover = read_image(source)
        with naming(source):
            container = model.hide(cover, secret, args.strength, key)
        content = encode_for(target, container, args.quality)
        # The figures are those of the bytes that are saved.
        saved = decode(content)
        try:
            revealed = reveal_to_score(model, Picture(saved, cover), secret.size, cover.size, key)
        except NothingFound:
            raise StegoError(
                f"{target} is not written, since the secret could not be read back from it; "
                "raise --quality or --strength"
            ) from None
        write_atomically(target, content)
        remark(
            f"{target}: container {psnr(saved, cover):.1f} dB, "
            f"secret {psnr(revealed, secret):.1f} dB"
        )

    return run_jobs(jobs, hide_one)
