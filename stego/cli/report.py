"""Write one HTML page on a run, or comparing several."""

from argparse import ArgumentParser, Namespace

from stego.cli import options, scoring_options
from stego.system.terminal import say


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "runs",
        metavar="RUN",
        type=options.path_as_typed,
        nargs="+",
        help="run folders, finished or not; any other model is shown without curves",
    )
    options.add_output(parser, "FILE.html", "the page; an earlier report there is replaced")
    scoring_options.add_images(parser, "the first run's validation photos")
    scoring_options.add_attacks(parser, "JPEG 80 and 50")
    scoring_options.add_terms(parser)
    options.add_device(parser)


def run(args: Namespace) -> int:
    from stego.lab.reporting.page import report

    report(
        args.runs,
        args.output,
        images=args.images,
        attacks=args.attack or (),
        suite=args.suite,
        size=args.size,
        device=args.device,
        force=args.force,
        **scoring_options.terms_of(args),
    )
    say(f"Wrote {args.output}")
    return 0
