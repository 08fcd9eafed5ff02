"""Score one or more models through real attacks."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from stego.attacks.suites import chosen_attacks
from stego.cli.options import add_json, add_model, json_file, path
from stego.cli.scoring_options import add_terms, add_trial_options, terms_of
from stego.errors import InputError, naming
from stego.system.files import ResultFile, as_json, check_apart
from stego.system.terminal import counted, remark, say

_SAVED_AS = ("none", "jpeg:80")
_JSON_FIELDS = '("models".*)?"stego_version".*"model_sha256"'


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser, "--checkpoint", several=True)
    add_trial_options(parser, "none, and JPEG 90, 80, 70 and 50")
    parser.add_argument(
        "--detectability",
        metavar="SPEC",
        nargs="*",
        action="extend",
        help="also train a classifier to spot containers on half of the images, and test it on "
        f"the rest, for each way of saving both (default: {', '.join(_SAVED_AS)})",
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
    if args.json and args.csv and args.json.resolve() == args.csv.resolve():
        raise InputError(f"--json and --csv both name {args.csv}; give each a file of its own")

    from stego.lab.evaluation.evaluator import FORMAT_VERSION, Evaluator, default_attacks, size_for
    from stego.lab.evaluation.folder import TABLES, ResultFolder
    from stego.lab.evaluation.spreadsheet import CSV_START, scores_csv
    from stego.lab.evaluation.table import result_lines
    from stego.model import load

    models, terms = {name: load(name, device=args.device) for name in args.model}, terms_of(args)
    evaluator = Evaluator(
        args.images,
        chosen_attacks(args.attack, args.suite, default_attacks(terms)),
        args.strength,
        size_for(models.values(), args.size),
        () if args.detectability is None else args.detectability or _SAVED_AS,
        **terms,
    )
    in_folders = [file for name in models for file in Path(name).glob("*.*")]
    stored = [file for file in in_folders if file.suffix in (".safetensors", ".onnx", ".yaml")]
    tables = [args.output / name for name in TABLES] if args.output else []
    for target in filter(None, [args.json, args.csv]):
        check_apart(target, [*evaluator.inputs, *models, *stored, args.suite, *tables])
    figures = args.json and json_file(args.json, _JSON_FIELDS, args.force)
    rows = args.csv and ResultFile(args.csv, CSV_START, args.force)
    folder = ResultFolder(args.output, args.force) if args.output else None
    for name, model in models.items():
        with naming(name):
            evaluator.check(model)
    journal = folder.journal if folder else None
    scores = {name: evaluator.scores(model, journal) for name, model in models.items()}
    results = {x: evaluator.result(model, scores[x], journal) for x, model in models.items()}
    for line in result_lines(results):
        say(line)
    caveats = list(filter(None, map(evaluator.caveat, models.values())))
    for caveat in caveats:
        remark(caveat)
    if figures:
        several = {"version": FORMAT_VERSION, "models": results}
        figures.write(as_json(results[args.model[0]] if len(args.model) == 1 else several))
    if rows:
        rows.write(scores_csv(scores, evaluator.metrics))
    if folder:
        for stale in folder.write(results, caveats):
            remark(f"{stale} is of an earlier evaluation")
        reused = folder.journal.reused
        earlier = f", with {counted(reused, 'score')} from before the stop" * bool(reused)
        remark(f"Wrote the tables and curves in {args.output}{earlier}")
    return 0
