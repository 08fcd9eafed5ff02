"""Hide a picture, a text, a mark or a file in photos, or a mark in videos."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from stego.cli import options
from stego.cli.copies import Copies
from stego.cli.each_file import Finishing, Job, Jobs, Source
from stego.cli.encoding_option import add_encoding
from stego.cli.metadata_options import add_metadata_options, metadata_of
from stego.cli.outputs import Outputs
from stego.cli.video_options import add_crf, check_video_options, video_maker
from stego.containers import ContainerMaker, suffix_for
from stego.errors import InputError
from stego.hiding import Hiding
from stego.images.reading import ImageFile, read_image_file
from stego.images.writing import DEFAULT_QUALITY, output_format
from stego.model import Model, load
from stego.secrets import MAX_SECRET_BYTES, File, Mark, Secret, Text, secret_from
from stego.system.terminal import remark
from stego.system.text_files import exact_text, read_bytes
from stego.video.paths import is_video, video_suffix_for

if TYPE_CHECKING:
    from stego.video.source import Video


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "covers",
        metavar="COVER",
        type=options.path,
        nargs="+",
        help="photos, folders of them, or videos",
    )
    secret = parser.add_mutually_exclusive_group(required=True)
    secret.add_argument(
        "--secret",
        metavar="FILE",
        type=options.path,
        action="append",
        default=[],
        help="the picture to hide; repeat it for nets that hide several",
    )
    secret.add_argument("--text", help="the text to hide")
    secret.add_argument(
        "--text-file",
        metavar="FILE",
        type=options.path_as_typed,
        help="a file with the text to hide, or - for standard input",
    )
    secret.add_argument(
        "--mark",
        metavar="TEXT",
        help="up to 32 bytes or a UUID, to outlast crops, turns and screenshots",
    )
    secret.add_argument(
        "--marks",
        metavar="TABLE",
        type=options.path,
        help="a CSV file with a column mark, and perhaps one named folder: each row gets a copy of "
        "every cover; run it again to go on where it stopped",
    )
    secret.add_argument(
        "--file", metavar="FILE", type=options.path, help="any file of some kilobytes, exactly"
    )
    options.add_survive(
        parser,
        "what will happen to the photo, such as jpeg:80 or none; the container is made for that, "
        "and is not written unless the secret comes back (default, without --model: chat)",
    )
    add_encoding(parser, "--text-file or --marks")
    options.add_output(
        parser, "OUT", "the container, or a folder for several", options.path_as_typed
    )
    options.add_listing(
        parser, "add what was written to this record, with each file's SHA-256; - prints it"
    )
    options.add_model(parser, "--model", "by the secret's kind")
    options.add_strength(parser)
    options.add_key(parser)
    parser.add_argument(
        "--quality",
        metavar="Q",
        type=_quality,
        help=f"1 to 100, for JPEG, AVIF and HEIC (default: {DEFAULT_QUALITY}), "
        "and for WebP (default: lossless)",
    )
    add_crf(parser)
    add_metadata_options(parser)


def _quality(text: str) -> int:
    if text not in map(str, range(1, 101)):
        raise ArgumentTypeError(f"the quality should be a whole number from 1 to 100, not {text!r}")
    return int(text)


def run(args: Namespace) -> int:
    if args.encoding is not None and args.text_file is None and args.marks is None:
        raise InputError("--encoding applies only to --text-file and --marks")
    return _hide_copies(args) if args.marks else _hide_secret(args)


def _hide_secret(args: Namespace) -> int:
    jobs = _jobs_of(args, args.output)
    outputs = Outputs(args, jobs)
    secret = _secret_of(args)
    metadata = metadata_of(args)
    key = options.key_of(args, confirm=True)
    options.begin_deriving(args, key)

    def read(job: Job) -> ImageFile:
        assert job.target
        outputs.check(job.target, replace=args.force)
        return read_image_file(job.source)

    def hide_in_video(hiding: Hiding, video: "Video", target: Path) -> None:
        maker = video_maker(args, hiding, video, target)
        outputs.check(target, replace=args.force)
        with maker.drafts([(Mark(args.mark), target)]) as [draft]:
            outputs.write(maker.verified(draft), draft.mark, video.path, target)

    def hide(hiding: Hiding, file: Source, job: Job) -> Finishing:
        assert job.target
        if not isinstance(file, ImageFile):
            return partial(hide_in_video, hiding, file, job.target)
        maker = ContainerMaker(hiding, file, job.target, args.quality, metadata)
        return partial(outputs.write, maker.make(), hiding.secret, job.source, job.target)

    with outputs.recording():
        return jobs.run(
            read,
            lambda: _hiding_of(args, secret, key, _named_model(args)),
            hide,
            is_parallel=options.is_built_in(args),
        )


def _hide_copies(args: Namespace) -> int:
    jobs = _jobs_of(args, f"{args.output}/")
    outputs = Outputs(args, jobs)
    copies = Copies(args, jobs, outputs)
    key = options.key_of(args, confirm=True)

    def prepare() -> Hiding:
        model = _named_model(args)
        hiding = _hiding_of(args, copies.first_mark, key, model)
        copies.plan(hiding, model or load(hiding.schemes[0].name, device=args.device))
        return hiding

    def make_copies(hiding: Hiding, file: Source, job: Job) -> Finishing:
        """Each copy is written as soon as it is made, so the covers take turns."""
        return partial(copies.make, hiding, file, job)

    with outputs.recording():
        status = jobs.run(copies.read_cover, prepare, make_copies, gives_total=False)
    copies.sum_up()
    return status


def _jobs_of(args: Namespace, output: str) -> Jobs:
    format_of = partial(output_format, quality=args.quality)

    def suffix_of(cover: Path) -> str:
        return video_suffix_for(cover) if is_video(cover) else suffix_for(cover, args.quality)

    jobs = Jobs(args.covers, output, suffix_of, format_of, args.force)
    check_video_options(args, jobs)
    return jobs


def _named_model(args: Namespace) -> Model | None:
    return None if args.model is None else load(args.model, device=args.device)


def _hiding_of(args: Namespace, secret: Secret, key: str | None, model: Model | None) -> Hiding:
    named = model.scheme if model else None
    return Hiding.checked(secret, args.strength, key, args.survive, named, args.device)


def _secret_of(args: Namespace) -> Secret:
    if args.secret:
        files = list(map(read_image_file, args.secret))
        pictures = secret_from([file.with_true_colours() for file in files])
        for each in (each for file in files for each in file.remarks):
            remark(str(each))
        return pictures
    if args.file is not None:
        return File(read_bytes(args.file, MAX_SECRET_BYTES), args.file.name)
    if args.mark is not None:
        return Mark(args.mark)
    if args.text is not None:
        return Text(args.text)
    path = None if args.text_file == "-" else Path(args.text_file)
    content = read_bytes(path, MAX_SECRET_BYTES)
    return Text(exact_text(content, path or "standard input", args.encoding))
