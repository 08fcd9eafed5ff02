"""Measure speed and memory: training, hiding, revealing and the JPEG layer."""

from argparse import ArgumentParser, Namespace

from stego.cli.options import add_json, add_settings, overrides_of
from stego.files import check_apart, check_writable_file, write_json
from stego.terminal import remark, say


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser, default="quickstart")
    add_json(parser)


def run(args: Namespace) -> int:
    overrides = overrides_of(args)

    from stego.bench import benchmark, table_lines
    from stego.training.failures import explaining_failures
    from stego.training.run_folder import RunFolder
    from stego.training.settings import load_settings
    from stego.training.trainer import Trainer

    if args.json:
        check_apart(args.json, [args.config])
        check_writable_file(args.json, replace=True)
    # The first size alone, since the number of steps that are timed varies.
    settings = load_settings(args.config, {**overrides, "data.progressive": []})
    with explaining_failures():
        trainer = Trainer(settings, RunFolder.with_new_name())  # Never written.
        remark("Measuring; this takes half a minute, or longer with large nets")
        result = benchmark(trainer)
    for line in table_lines(result):
        say(line)
    if args.json:
        write_json(args.json, result)
    return 0
