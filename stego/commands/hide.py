"""Hide a picture in photos."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from stego.bundled import DEFAULT_MODEL
from stego.commands import options
from stego.commands.each_file import Job, Jobs
from stego.errors import InputError, StegoError, naming
from stego.files import write_atomically
from stego.images.pixels import normalised
from stego.images.reading import ImageFile, decode, read_image
from stego.images.writing import DEFAULT_QUALITY, encode_as, losses, output_format, suited_to
from stego.terminal import remark

if TYPE_CHECKING:
    from stego.codec.model import Model


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "covers", metavar="COVER", type=options.path, nargs="+", help="photos, or folders of them"
    )
    parser.add_argument(
        "--secret", metavar="FILE", type=options.path, required=True, help="the picture to hide"
    )
    options.add_output(
        parser, "OUT", "the container, or a folder for several", options.path_as_typed
    )
    options.add_model(parser, "--model", DEFAULT_MODEL)
    options.add_strength(parser)
    options.add_key(parser)
    parser.add_argument(
        "--quality",
        metavar="Q",
        type=_quality,
        help=f"1 to 100, for JPEG, AVIF and HEIC (default: {DEFAULT_QUALITY}), "
        "and for WebP (default: lossless)",
    )
    parser.add_argument(
        "--keep-exif", action="store_true", help="keep the cover's EXIF data, location included"
    )


def _quality(text: str) -> int:
    if text not in map(str, range(1, 101)):
        raise ArgumentTypeError(f"the quality should be a whole number from 1 to 100, not {text!r}")
    return int(text)


def run(args: Namespace) -> int:
    jobs = Jobs(
        args.covers, args.output, partial(_suffix, quality=args.quality), args.quality, args.force
    )
    secret, key = read_image(args.secret), options.key_of(args)

    def hide_one(model: "Model", file: ImageFile, job: Job) -> None:
        from stego.evaluation.read_back import read_back

        source, target = job
        saved_as = output_format(target, args.quality)
        with naming(source):
            cover = suited_to(saved_as, file.image)
            container = model.hide(cover, secret, args.strength, key)
            content = encode_as(saved_as, container, args.quality, file.exif)
        figures = read_back(model, normalised(decode(content)), cover, secret, key)
        if figures is None:
            cause = (
                f"saving it as {saved_as.name} destroys the secret; raise --quality or --strength"
                if read_back(model, container, cover, secret, key)
                else f"this model cannot read the secret back from {source}; "
                "try a larger cover, or another model"
            )
            raise StegoError(f"{target} is not written: {cause}")
        write_atomically(target, content)
        for loss in losses(saved_as, file):
            remark(f"{source}: {loss}")
        remark(
            f"{target}: container {figures.container_psnr:.1f} dB, "
            f"secret {figures.secret_psnr:.1f} dB"
        )

    return jobs.run(partial(options.model_of, args, args.strength), hide_one, args.keep_exif)


def _suffix(cover: Path, quality: int | None) -> str:
    """In a folder, a container is saved as its cover was, where that can be done."""
    try:
        output_format(cover, quality)
    except InputError:
        return ".png" if quality is None else ".jpg"
    return cover.suffix
