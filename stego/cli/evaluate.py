"""Score one or more models through real attacks."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from stego.attacks.suites import chosen_attacks
from stego.cli.options import (
    add_json,
    add_metrics,
    add_model,
    add_survive,
    add_trial_options,
    json_file,
    path,
)
from stego.errors import InputError, naming
from stego.system.files import ResultFile, as_json, check_apart
from stego.system.terminal import remark, say

_SAVED_AS = ("none", "jpeg:80")
_JSON_FIELDS = '("models".*)?"stego_version".*"model_sha256"'
_CSV_START = b".{0,3}model,cover,secret,label,attack,"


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
    add_survive(parser, "make the containers for this attack, and by default score them after it")
    add_metrics(parser)
    add_json(parser)
    parser.add_argument("--csv", metavar="FILE", type=path, help="save each image's figures here")


def run(args: Namespace) -> int:
    if args.json and args.csv and args.json.resolve() == args.csv.resolve():
        raise InputError(f"--json and --csv both name {args.csv}; give each a file of its own")

    from stego.lab.evaluation.scoring import FORMAT_VERSION, Evaluator, default_attacks
    from stego.lab.evaluation.spreadsheet import scores_csv
    from stego.lab.evaluation.table import comparison_lines, table_lines
    from stego.model import load

    models = {name: load(name, device=args.device) for name in args.model}
    evaluator = Evaluator(
        args.images,
        chosen_attacks(args.attack, args.suite, default_attacks(args.survive)),
        args.strength,
        args.size,
        () if args.detectability is None else args.detectability or _SAVED_AS,
        secrets=args.secrets,
        metrics=args.metric,
        survive=args.survive,
    )
    in_folders = [file for name in models for file in Path(name).glob("*.*")]
    stored = [file for file in in_folders if file.suffix in (".safetensors", ".onnx", ".yaml")]
    for target in filter(None, [args.json, args.csv]):
        check_apart(target, [*evaluator.inputs, *models, *stored, args.suite])
    figures = args.json and json_file(args.json, _JSON_FIELDS, args.force)
    rows = args.csv and ResultFile(args.csv, _CSV_START, args.force)
    for name, model in models.items():
        with naming(name):
            evaluator.check(model)
    scores = {name: evaluator.scores(model) for name, model in models.items()}
    results = {name: evaluator.result(model, scores[name]) for name, model in models.items()}
    if len(args.model) == 1:
        [saved] = results.values()
        lines = table_lines(saved)
    else:
        saved, lines = {"version": FORMAT_VERSION, "models": results}, comparison_lines(results)
    for line in lines:
        say(line)
    for caveat in filter(None, map(evaluator.caveat, models.values())):
        remark(caveat)
    if figures:
        figures.write(as_json(saved))
    if rows:
        rows.write(scores_csv(scores, evaluator.metrics))
    return 0
