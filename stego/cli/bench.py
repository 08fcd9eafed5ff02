"""Measure speed and memory: training, hiding, revealing and the JPEG layer."""

from argparse import ArgumentParser, Namespace

from stego.cli.options import add_json, add_settings, json_file, overrides_of
from stego.system.files import as_json, check_apart
from stego.system.terminal import remark, say


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser, default="quickstart")
    parser.add_argument(
        "--profile",
        action="store_true",
        help="measure only the training step, and give its time and operations by part",
    )
    add_json(parser)


def run(args: Namespace) -> int:
    overrides = overrides_of(args)

    from stego.lab.bench import benchmark, table_lines
    from stego.lab.training.failures import explaining_failures
    from stego.lab.training.run_folder import RunFolder
    from stego.lab.training.settings import load_settings
    from stego.lab.training.trainer import Trainer

    if args.json:
        check_apart(args.json, [args.config])
    output = args.json and json_file(args.json, '"stego_version".*"training"', args.force)
    # The first size alone, since the number of steps that are timed varies.
    settings = load_settings(args.config, {**overrides, "data.progressive": []})
    with explaining_failures():
        trainer = Trainer(settings, RunFolder.with_new_name())  # Never written.
        remark("Measuring; this takes half a minute, or longer with large nets")
        result = benchmark(trainer, args.profile)
    for line in table_lines(result):
        say(line)
    if output:
        output.write(as_json(result))
    return 0
