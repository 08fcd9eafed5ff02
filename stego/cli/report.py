"""Write one HTML page on a run, or comparing several."""

from argparse import ArgumentParser, Namespace

from stego.cli import options
from stego.errors import InputError
from stego.files import check_writable_file, write_atomically
from stego.terminal import say


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "runs",
        metavar="RUN",
        type=options.path_as_typed,
        nargs="+",
        help="run folders, finished or not; any other model is shown without curves",
    )
    options.add_output(parser, "FILE.html", "the page; an earlier report there is replaced")
    options.add_images(parser, "the first run's validation photos")
    options.add_device(parser)


def run(args: Namespace) -> int:
    if args.output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{args.output} should end in .html")
    check_writable_file(args.output, replace=True)
    if args.output.exists() and not args.force:
        with args.output.open("rb") as file:
            check_writable_file(args.output, replace=b"<title>stego report" in file.read(1024))

    from stego.reporting.page import report_page

    page = report_page(args.runs, args.images, args.size, args.device)
    write_atomically(args.output, page.lstrip().encode())
    say(f"Wrote {args.output}")
    return 0
