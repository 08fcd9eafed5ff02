"""Score one or more models through real attacks."""

from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from stego.attacks.suites import chosen_attacks
from stego.cli.evaluate_videos import evaluate_videos
from stego.cli.named_paths import named_models, named_sets
from stego.cli.options import add_json, add_model, json_file, path
from stego.cli.scoring_options import add_terms, add_trial_options, terms_of
from stego.errors import InputError, naming
from stego.registry import DETECTORS
from stego.runtime.onnx_runtime import CPU_DEVICES
from stego.system.files import ResultFile, as_json, check_apart
from stego.system.terminal import counted, remark, say

if TYPE_CHECKING:
    from stego.lab.evaluation.evaluator import Evaluator
    from stego.lab.evaluation.figures import Results, Sets
    from stego.model import Model

_JSON_FIELDS = '("(models|sets)".*)?"stego_version".*"model_sha256"'


def add_arguments(parser: ArgumentParser) -> None:
    names = "; NAME=MODEL names its row"
    add_model(parser, "--checkpoint", "mark, with --videos", several=True, more_help=names)
    add_trial_options(parser, "none, and JPEG 90, 80, 70 and 50", named=True)
    parser.add_argument(
        "--videos",
        metavar="PATH",
        type=path,
        nargs="+",
        action="extend",
        help="score marks in these clips, or folders of them, in place of --images; "
        "attacks may then also be vp9:36 and fps:15",
    )
    parser.add_argument(
        "--detectability",
        metavar="SPEC",
        nargs="*",
        action="extend",
        help="also train a classifier to spot containers on half of the images, and test it on "
        "the rest, for each way of saving both (default: none, jpeg:80)",
    )
    parser.add_argument(
        "--detector",
        metavar="NAME[:STEPS[:CROP]]",
        help=f"that classifier: {', '.join(DETECTORS)}, or a plug-in's (default: dct)",
    )
    add_terms(parser)
    add_json(parser)
    parser.add_argument("--csv", metavar="FILE", type=path, help="save each image's figures here")
    parser.add_argument(
        "-o",
        "--output",
        metavar="DIR",
        type=path,
        help="save tables and curves here; an evaluation that was stopped then goes on",
    )


def run(args: Namespace) -> int:
    if args.videos:
        return evaluate_videos(args)
    for flag, value in (("--checkpoint", args.model), ("--images or --videos", args.images)):
        if value is None:
            raise InputError(f"{flag} is required (see `stego evaluate --help`)")
    if args.json and args.csv and args.json.resolve() == args.csv.resolve():
        raise InputError(f"--json and --csv both name {args.csv}; give each a file of its own")
    sources, photo_sets = named_models(args.model), named_sets(args.images)

    from stego.lab.evaluation.folder import ALL_TABLES, ResultFolder
    from stego.lab.evaluation.spreadsheet import CSV_START, scores_csv
    from stego.model import load

    models = {name: load(source, device=args.device) for name, source in sources.items()}
    evaluators = _evaluators(args, photo_sets, models.values())
    inputs = [args.suite, *_model_files(sources.values())]
    inputs += [each for evaluator in evaluators.values() for each in evaluator.inputs]
    tables = [args.output / name for name in ALL_TABLES] if args.output else []
    for target in filter(None, [args.json, args.csv]):
        check_apart(target, [*inputs, *tables])
    figures = args.json and json_file(args.json, _JSON_FIELDS, args.force)
    rows = args.csv and ResultFile(args.csv, CSV_START, args.force)
    folder = ResultFolder(args.output, args.force) if args.output else None
    # The evaluators differ only in their photos.
    any_evaluator = next(iter(evaluators.values()))
    for name, model in models.items():
        with naming(name):
            any_evaluator.check(model)

    journal = folder.journal if folder else None
    scores, sets = {}, {}
    for set_name, evaluator in evaluators.items():
        scored = {name: evaluator.scores(model, journal) for name, model in models.items()}
        scores[set_name] = scored
        sets[set_name] = {x: evaluator.result(models[x], scored[x], journal) for x in models}

    _print(sets)
    caveats = list(filter(None, map(any_evaluator.caveat, models.values())))
    for caveat in caveats:
        remark(caveat)
    if figures:
        figures.write(as_json(_as_saved(sets)))
    if rows:
        rows.write(scores_csv(scores, any_evaluator.metrics))
    if folder:
        for stale in folder.write(sets, models, caveats):
            remark(f"{stale} is of an earlier evaluation")
        reused = folder.journal.reused
        earlier = f", with {counted(reused, 'score')} from before the stop" * bool(reused)
        remark(f"Wrote the tables and curves in {args.output}{earlier}")
    return 0


def _evaluators(
    args: Namespace, photo_sets: Mapping[str, Sequence[Path]], models: Iterable["Model"]
) -> dict[str, "Evaluator"]:
    """Returns an evaluator for each test set."""
    from stego.lab.evaluation.detectability import DEFAULT_SAVINGS, Steganalysis
    from stego.lab.evaluation.evaluator import Evaluator, default_attacks, size_for
    from stego.lab.evaluation.workers import in_turn, on_all_cores

    terms, size = terms_of(args), size_for(models, args.size)
    attacks = chosen_attacks(args.attack, args.suite, default_attacks(terms))
    savings = () if args.detectability is None else args.detectability or DEFAULT_SAVINGS
    steganalysis = Steganalysis.asked_for(savings, args.detector, args.device)
    run_jobs = on_all_cores if args.device in CPU_DEVICES else in_turn
    return {
        name: Evaluator(
            paths, attacks, args.strength, size, steganalysis, run_jobs=run_jobs, **terms
        )
        for name, paths in photo_sets.items()
    }


def _model_files(sources: Collection[str]) -> list[Path]:
    """Returns the files that the models are stored in, which no output may replace."""
    paths = [Path(source).expanduser() for source in sources]
    in_folders = (file for folder in paths for file in folder.glob("*.*"))
    return [*paths, *(x for x in in_folders if x.suffix in (".safetensors", ".onnx", ".yaml"))]


def _print(sets: "Sets") -> None:
    from stego.lab.evaluation.table import result_lines

    for number, (name, results) in enumerate(sets.items()):
        heading, *lines = result_lines(results)
        if number:
            say("")
        say(f"{name}: {heading}" if name else heading)
        for line in lines:
            say(line)


def _as_saved(sets: "Sets") -> object:
    """Returns what `--json` saves. The levels of test sets and models exist only if needed."""
    from stego.lab.evaluation.evaluator import FORMAT_VERSION

    def of_one_set(results: "Results") -> object:
        first, *others = results.values()
        return {"version": FORMAT_VERSION, "models": results} if others else first

    if "" in sets:
        return of_one_set(sets[""])
    return {"version": FORMAT_VERSION, "sets": {x: of_one_set(own) for x, own in sets.items()}}
