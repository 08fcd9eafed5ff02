"""Hide a picture or a text in photos."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from stego.commands import options
from stego.commands.each_file import Job, Jobs
from stego.commands.keys import add_key, key_of
from stego.errors import InputError, StegoError, naming
from stego.files import check_writable_file, read_exact_text, write_atomically
from stego.images.pixels import normalised
from stego.images.reading import ImageFile, decode, read_image, read_image_file
from stego.images.writing import DEFAULT_QUALITY, encode_as, losses, output_format, suited_to
from stego.terminal import remark

if TYPE_CHECKING:
    from stego.codec.base import Secret
    from stego.codec.model import Model

# Far more than any model holds, so that a text that is too long can be told its length.
_MAX_TEXT_FILE_BYTES = 2**24


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "covers", metavar="COVER", type=options.path, nargs="+", help="photos, or folders of them"
    )
    secret = parser.add_mutually_exclusive_group(required=True)
    secret.add_argument("--secret", metavar="FILE", type=options.path, help="the picture to hide")
    secret.add_argument("--text", help="the text to hide")
    secret.add_argument(
        "--text-file",
        metavar="FILE",
        type=options.path_as_typed,
        help="a file with the text to hide, or - for standard input",
    )
    options.add_output(
        parser, "OUT", "the container, or a folder for several", options.path_as_typed
    )
    options.add_model(parser, "--model", "by the secret's kind")
    options.add_strength(parser)
    add_key(parser)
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
    format_of = partial(output_format, quality=args.quality)
    suffix_for = partial(_suffix, quality=args.quality)
    jobs = Jobs(args.covers, args.output, suffix_for, format_of, args.force)
    secret, key = _secret_of(args), key_of(args, confirm=True)

    def read(job: Job) -> ImageFile:
        assert job.target
        check_writable_file(job.target, replace=args.force)
        return read_image_file(job.source, with_exif=args.keep_exif)

    def load_model() -> "Model":
        from stego.codec.model import load, shipped_for

        model = load(shipped_for(secret) if args.model is None else args.model, device=args.device)
        model.check(args.strength, key)
        model.check_secret(secret, key)
        return model

    def hide_one(model: "Model", file: ImageFile, job: Job) -> None:
        from stego.evaluation.read_back import read_back

        source, target = job
        assert target
        saved_as = format_of(target)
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
                f"try {'a shorter text' if isinstance(secret, str) else 'a larger cover'}, "
                "or another model"
            )
            raise StegoError(f"{target} is not written: {cause}")
        write_atomically(target, content)
        for loss in losses(saved_as, file):
            remark(f"{source}: {loss}")
        remark(f"{target}: {figures}")

    return jobs.run(read, load_model, hide_one)


def _secret_of(args: Namespace) -> "Secret":
    if args.secret is not None:
        return read_image(args.secret)
    if args.text is not None:
        return str(args.text)
    path = None if args.text_file == "-" else Path(args.text_file)
    return read_exact_text(path, _MAX_TEXT_FILE_BYTES)


def _suffix(cover: Path, quality: int | None) -> str:
    """In a folder, a container is saved as its cover was, where that can be done."""
    try:
        output_format(cover, quality)
    except InputError:
        return ".png" if quality is None else ".jpg"
    return cover.suffix
