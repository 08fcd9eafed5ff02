"""The options of the commands that score models."""

from argparse import ArgumentParser, Namespace
from typing import Any

from stego.attacks.suites import SUITES
from stego.cli.options import add_strength, add_survive, path, path_as_typed, with_default
from stego.registry import METRICS

_TAMPERING = ["copy", "average"]


def add_images(parser: ArgumentParser, default: str | None = None, named: bool = False) -> None:
    """With `named`, a path may have its test set's name before it, and stays as it was typed."""
    naming = "; NAME=PATH makes a test set, which is scored apart" if named else ""
    parser.add_argument(
        "--images",
        metavar="PATH",
        type=path_as_typed if named else path,
        nargs="+",
        action="extend",
        required=default is None and not named,  # `evaluate` may take videos instead.
        help=with_default([f"folders, text files that list images, or images{naming}"], default),
    )
    parser.add_argument(
        "--secrets",
        metavar="PATH",
        type=path,
        nargs="+",
        action="extend",
        help="the pictures to hide, given as --images is (default: each image hides the next)",
    )
    parser.add_argument(
        "--size",
        metavar="N",
        type=int,
        help="crop and scale each image to N pixels square; 0 keeps it as it is "
        "(default: 256, or 0 if a model of marks or files is scored)",
    )


def add_trial_options(parser: ArgumentParser, default_attacks: str, named: bool = False) -> None:
    add_images(parser, named=named)
    add_attacks(parser, default_attacks)
    add_strength(parser)


def add_attacks(parser: ArgumentParser, default_attacks: str) -> None:
    parser.add_argument(
        "--attack",
        metavar="SPEC",
        nargs="+",
        action="extend",
        help="none, jpeg:80, jpeg:80:444, webp:80, h264:30, h265:30, "
        "resize:0.5, resize:0.5:lanczos, fit:1280, "
        "chat, app-halve:1280, app-sample:1280, app-boxes:1280, app-feed:1080, "
        "stretch:1.1, crop:0.5, crop:0.5:2, flip, turn:90, rotate:2, perspective:0.02, "
        "camera:30, border:40, page:0.8, caption:0.15, cropout:0.5, dropout:0.5, noise:0.02, "
        "blur:1, sharpen:2, median:3, brightness:1.1, contrast:0.9, gamma:0.8, saturation:1.5, "
        "hue:30, grey, vae, a range: rotate:-180..180, "
        f"or a chain: resize:0.5+jpeg:70; may be repeated (default: {default_attacks})",
    )
    parser.add_argument(
        "--suite",
        metavar="NAME",
        type=path_as_typed,
        help=f"a list of attacks: {', '.join(SUITES)}, or a YAML file of specs",
    )


def add_terms(parser: ArgumentParser) -> None:
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    metrics = f"more metrics, beside PSNR and SSIM: {', '.join(METRICS)}, or a plug-in's"
    parser.add_argument("--metric", metavar="NAME", help=metrics, **several)
    add_survive(parser, "make the containers for this attack, and by default score them after it")
    parser.add_argument(
        "--psnr", metavar="DB", type=float, help="scale each change to each cover to this PSNR"
    )
    parser.add_argument(
        "--payload-bits", metavar="N", type=int, help="for each model that can choose its payload"
    )
    parser.add_argument("--keyed", action="store_true", help="give a key to models that take one")
    parser.add_argument(
        "--quality", metavar="Q", type=int, help="first save each container as such a JPEG"
    )
    parser.add_argument(
        "--fpr", metavar="RATE", type=float, help="the false positive rate (default: 0.001)"
    )
    parser.add_argument(
        "--unmarked",
        metavar="N",
        type=int,
        help="check that rate on so many unmarked photos and crops (default: each cover)",
    )
    parser.add_argument(
        "--curve",
        metavar="ATTACK=V1,V2",
        help="score each strength, as in jpeg=90,70,50 or crop:{}+jpeg:80=0.5,0.25; "
        "psnr=38,42,46 hides at each PSNR; may be repeated",
        **several,
    )
    parser.add_argument(
        "--tamper",
        nargs="*",
        action="extend",
        choices=_TAMPERING,
        help="copy each change to another photo, or subtract other photos' mean (default: both)",
    )


def terms_of(args: Namespace) -> Any:
    """Returns an evaluator's options."""
    same = ("secrets", "survive", "psnr", "payload_bits", "keyed", "quality", "fpr", "unmarked")
    tamper = () if args.tamper is None else args.tamper or _TAMPERING
    named = {"metrics": args.metric, "curves": args.curve, "tamper": tamper}
    return {name: getattr(args, name) for name in same} | named
