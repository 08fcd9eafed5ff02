"""Hide a picture, a text, a mark or a file in photos."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from functools import partial
from pathlib import Path

from PIL import Image

from stego.api.files import Metadata, hide_file, suffix_for
from stego.api.hiding import Choice
from stego.api.model import load_for_hiding, lookouts_for
from stego.api.revealing import NamedCoder
from stego.cli import options
from stego.cli.each_file import Job, Jobs
from stego.errors import InputError
from stego.files import check_apart, check_writable_file
from stego.images.properties import Keep
from stego.images.reading import ImageFile, read_image_file
from stego.images.writing import DEFAULT_QUALITY, output_format
from stego.models.coders import NamedBytes, Secret
from stego.payload.file import MAX_CONTENT_BYTES
from stego.terminal import remark
from stego.text_files import read_bytes, read_exact_text

# No Western word has four accented letters in a row, and a text has no NUL.
_GARBLED = re.compile(r"\0|[\x81-\xff\u0100-\u201b]{4}")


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
    secret.add_argument(
        "--mark",
        metavar="TEXT",
        help="up to 32 bytes or a UUID, to outlast crops, turns and screenshots",
    )
    secret.add_argument(
        "--file", metavar="FILE", type=options.path, help="any file of some kilobytes, exactly"
    )
    options.add_survive(
        parser,
        "what will happen to the photo, such as jpeg:80 or none; the container is made for that, "
        "and is not written unless the secret comes back (default, without --model: chat)",
    )
    parser.add_argument(
        "--encoding",
        metavar="NAME",
        help="that of --text-file, such as cp1251 (default: UTF-8, UTF-16 or Windows-1252)",
    )
    options.add_output(
        parser, "OUT", "the container, or a folder for several", options.path_as_typed
    )
    options.add_model(parser, "--model", "by the secret's kind")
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
    parser.add_argument(
        "--keep-authorship",
        action="store_true",
        help="keep the cover's author and rights; a mark does so anyway, with its caption",
    )
    parser.add_argument(
        "--drop-metadata",
        action="store_true",
        help="keep none of the cover's metadata, even with a mark or over the cover itself",
    )


def _quality(text: str) -> int:
    if text not in map(str, range(1, 101)):
        raise ArgumentTypeError(f"the quality should be a whole number from 1 to 100, not {text!r}")
    return int(text)


def run(args: Namespace) -> int:
    format_of = partial(output_format, quality=args.quality)
    suffix_of = partial(suffix_for, quality=args.quality)
    jobs = Jobs(args.covers, args.output, suffix_of, format_of, args.force)
    secret, key = _secret_of(args), options.key_of(args, confirm=True)
    metadata = _metadata_of(args)

    def read(job: Job) -> ImageFile:
        assert job.target
        check_apart(job.target, [args.secret, args.text_file, args.file])
        check_writable_file(job.target, replace=args.force)
        return read_image_file(job.source)

    def load_model() -> tuple[Choice, list[NamedCoder]]:
        choices = args.strength, key, args.survive, args.device
        models = load_for_hiding(args.model, secret, *choices, as_mark=args.mark is not None)
        return models, lookouts_for(models, args.device)

    def hide_one(loaded: tuple[Choice, list[NamedCoder]], file: ImageFile, job: Job) -> None:
        assert job.target
        models, lookouts = loaded
        choices = {
            name: getattr(args, name) for name in ("strength", "survive", "quality", "force")
        }
        container = hide_file(
            models,
            file,
            secret,
            job.target,
            key=key,
            lookouts=lookouts,
            metadata=metadata,
            **choices,
        )
        for each in container.remarks:
            remark(str(each))
        remark(f"{job.target}: {container}")

    return jobs.run(read, load_model, hide_one)


def _metadata_of(args: Namespace) -> Metadata:
    asked = Keep.AUTHORSHIP if args.keep_authorship else Keep.NOTHING
    asked |= Keep.EXIF if args.keep_exif else Keep.NOTHING
    if asked and args.drop_metadata:
        raise InputError(
            "--drop-metadata keeps nothing, so it takes no --keep flag; give one of them"
        )
    return Metadata(asked, args.drop_metadata)


def _secret_of(args: Namespace) -> Secret:
    if args.encoding is not None and args.text_file is None:
        raise InputError("--encoding applies only to --text-file")
    if args.secret is not None:
        return _picture(args.secret)
    if args.file is not None:
        return NamedBytes(read_bytes(args.file, MAX_CONTENT_BYTES), args.file.name)
    if (text := args.text if args.mark is None else args.mark) is not None:
        return str(text)
    path = None if args.text_file == "-" else Path(args.text_file)
    read = read_exact_text(path, MAX_CONTENT_BYTES, args.encoding)
    if args.encoding is None and _GARBLED.search(read.characters) and read.is_doubtful:
        raise InputError(
            f"{path or 'standard input'} would come out garbled as {read.encoding}; "
            "name its encoding, as in --encoding cp1251"
        )
    if read.is_doubtful and args.encoding is None:
        remark(
            f"{path or 'standard input'} is not plainly Unicode, and is read as {read.encoding}; "
            "if that is wrong, give --encoding"
        )
    return read.characters


def _picture(path: Path) -> Image.Image:
    file = read_image_file(path)
    picture = file.with_true_colours()
    for each in file.remarks:
        remark(str(each))
    return picture
