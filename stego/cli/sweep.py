"""Train every combination of settings and seeds, and sum them up in tables and figures."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from stego.attacks.suites import chosen_attacks
from stego.cli import options, scoring_options
from stego.errors import InputError, StegoError
from stego.model import Model
from stego.system.bundled import SAMPLES
from stego.system.files import check_writable_file, write_folder
from stego.system.terminal import counted, remark, say


def add_arguments(parser: ArgumentParser) -> None:
    options.add_settings(parser, required=True)
    parser.add_argument(
        "--vary",
        metavar="KEY=V1,V2",
        nargs="+",
        action="extend",
        default=[],
        help="a setting and the values to try, as in train.beta=0.5,1; may be repeated",
    )
    parser.add_argument(
        "--seeds",
        metavar="N",
        type=int,
        nargs="+",
        action="extend",
        default=[],
        help="train each combination with each of these (default: the settings' seed)",
    )
    scoring_options.add_images(parser, "each run's validation photos")
    scoring_options.add_attacks(parser, "the runs' train.val_attack")
    options.add_strength(parser)
    scoring_options.add_terms(parser)
    options.add_output(parser, "DIR", "the folder; a sweep that is there goes on where it stopped")


def run(args: Namespace) -> int:
    overrides = options.overrides_of(args)

    from stego.lab.evaluation.evaluator import Evaluator, size_for
    from stego.lab.evaluation.folder import TABLES
    from stego.lab.evaluation.table import heading, notes
    from stego.lab.runtime.torch_runtime import scheme_of
    from stego.lab.sweeps.curves import curves
    from stego.lab.sweeps.plan import holds_sweep, plan
    from stego.lab.sweeps.running import run_all
    from stego.lab.sweeps.tables import summary_csv, summary_latex, summary_markdown

    combinations = plan(args.config, overrides, args.vary, args.seeds, args.output)
    may_replace = args.force or holds_sweep(args.output)
    figures = (path.name for suffix in ("pdf", "svg") for path in args.output.glob(f"*_*.{suffix}"))
    for name in (*TABLES, *figures):
        check_writable_file(args.output / name, replace=may_replace)
    trained_for = [each.runs[0].settings.train.val_attack for each in combinations]
    attacks = chosen_attacks(
        args.attack, args.suite, [args.survive] if args.survive else trained_for
    )

    def evaluator_for(model: Model | None, val_list: Path) -> Evaluator:
        size, terms = size_for(filter(None, [model]), args.size), scoring_options.terms_of(args)
        return Evaluator(
            args.images or val_list,
            attacks,
            args.strength,
            size,
            output=args.output if args.images else None,
            **terms,
        )

    evaluator_for(None, SAMPLES).check_photos()
    for settings in (each.runs[0].settings for each in combinations if args.payload_bits):
        evaluator_for(None, SAMPLES).check(Model(scheme_of(settings.model.build())))
    rows = run_all(combinations, evaluator_for)
    failures = [failure for row in rows for failure in row.failures]
    if not any(row.results for row in rows):
        kind = InputError if all(isinstance(x, InputError) for x in failures) else StegoError
        raise kind(f"every run failed; the first: {failures[0]}")
    markdown = summary_markdown(rows)
    tables = summary_csv(rows), markdown.encode(), summary_latex(rows).encode()
    write_folder(args.output, [*zip(TABLES, tables, strict=True), *curves(rows)], replace=True)
    for line in markdown.splitlines():
        say(line)
    firsts = {row.name or "The first seed": row.results[0] for row in rows if row.results}
    for note in (*dict.fromkeys(map(heading, firsts.values())), *notes(firsts)):
        remark(note)
    remark(f"Wrote the tables and figures in {args.output}")
    if failures:
        raise StegoError(
            f"{counted(len(failures), 'run')} failed, which the tables leave out; "
            "the same command tries again"
        )
    return 0
