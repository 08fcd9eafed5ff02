"""The flags of `hide` that say which of the cover's metadata a container keeps."""

from argparse import ArgumentParser, Namespace

from stego.containers import Metadata
from stego.errors import InputError
from stego.images.properties import Keep


def add_metadata_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--keep-metadata",
        action="store_true",
        help="keep all of the cover's metadata that the format can hold, location included",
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


def metadata_of(args: Namespace) -> Metadata:
    asked = Keep.NOTHING
    if args.keep_authorship:
        asked |= Keep.AUTHORSHIP
    if args.keep_exif:
        asked |= Keep.EXIF
    if args.keep_metadata:
        asked |= Keep.ALL
    if asked and args.drop_metadata:
        raise InputError(
            "--drop-metadata keeps nothing, so it takes no --keep flag; give one of them"
        )
    return Metadata(asked, args.drop_metadata)
