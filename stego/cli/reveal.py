"""Reveal every picture, text, mark and file that is hidden in containers."""

import hashlib
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from stego.cli import options
from stego.cli.delivery import Delivery
from stego.cli.each_file import Finishing, Job, Jobs, Source
from stego.cli.encoding_option import add_encoding
from stego.cli.listing import Listing
from stego.cli.mark_table import read_table
from stego.containers import reveal_file
from stego.errors import Copied, InputError, Locked, NothingFound, Remark, StegoError
from stego.formats.chosen_bits import reading_digits
from stego.images.reading import ImageFile, read_image_file
from stego.model import schemes_of
from stego.revealing import Revealed, Schemes, check_schemes
from stego.secrets import THIS_PHOTO, File, Mark, Picture, Text
from stego.system.terminal import remark

_PICTURE_SUFFIX = ".png"
_STATUSES: dict[type, str] = {Copied: "copied", Locked: "locked", NothingFound: "nothing"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "containers",
        metavar="CONTAINER",
        type=options.path,
        nargs="+",
        help="photos, folders of them, or videos",
    )
    options.add_output(
        parser,
        "OUT",
        "a file, or a folder, where a hidden file gets its own name (default: print the text)",
        options.path_as_typed,
        required=False,
    )
    options.add_listing(
        parser, "also save what each photo holds here; - prints it in place of the texts"
    )
    parser.add_argument(
        "--among",
        metavar="TABLE",
        type=options.path,
        help="a CSV file with a column mark: each is scored, and named even if it cannot be read",
    )
    add_encoding(parser, "--among")
    parser.add_argument(
        "--thorough",
        action="store_true",
        help="search on after a secret that accounts for the whole picture",
    )
    options.add_model(parser, "--model", "try each")
    parser.add_argument(
        "--count",
        metavar="N",
        type=int,
        help="for a model of few raw bits: how many 0s and 1s were hidden (default: all its bits)",
    )
    options.add_key(parser)


def run(args: Namespace) -> int:
    if args.encoding is not None and args.among is None:
        raise InputError("--encoding applies only to --among")
    jobs = Jobs(
        args.containers,
        args.output,
        lambda _: _PICTURE_SUFFIX,
        lambda _: None,  # Any name may be a file's.
        args.force,
        other_inputs=[args.model, args.among],
        keeps_errors=args.json is not None,
    )
    listing = Listing(args, [*jobs.inputs, *jobs.targets])
    delivery = Delivery(args, jobs, reserved=[listing.path] if listing.path else [])
    rows = read_table(args.among, args.encoding).rows if args.among else []
    among = tuple(row.mark for row in rows)
    key, entries = options.key_of(args), listing.entries
    options.begin_deriving(args, key)

    def load_models() -> Schemes:
        check_schemes(readers := schemes_of(args.model, args.device), key, among)
        if args.count is not None:
            return [reading_digits(reader, args.count) for reader in readers]
        return readers

    def reveal_one(readers: Schemes, file: Source, job: Job) -> Finishing:
        if isinstance(file, ImageFile):
            return partial(report, job, *reveal_file(readers, file, key, among, args.thorough))

        from stego.videos.reading import reveal_video_file

        return partial(report, job, *reveal_video_file(readers, file, key, among, args.thorough))

    def report(job: Job, found: list[Revealed], remarks: list[Remark]) -> None:
        for each in remarks:
            remark(str(each))
        for mark in (each for each in found if each.box or each.end):
            if notes := list(_notes_on(mark, has_table=bool(among), is_alone=len(found) == 1)):
                remark(f"{job.source}: the mark {mark.secret!r} {', and '.join(notes)}")
        secrets = [_described(*x) for x in zip(found, delivery.deliver(job, found), strict=True)]
        entries.append({"file": str(job.source), "status": "found", "secrets": secrets})

    def note_failure(job: Job, error: StegoError) -> None:
        status = _STATUSES.get(type(error), "error")
        entry = {"file": str(job.source), "status": status, "secrets": [], "message": str(error)}
        entries.append(entry)

    status = jobs.run(
        lambda job: read_image_file(job.source),
        load_models,
        reveal_one,
        note_failure,
        is_parallel=options.is_built_in(args),
    )
    listing.save()
    return status


def _notes_on(mark: Revealed, has_table: bool, is_alone: bool) -> Iterator[str]:
    if mark.end:
        yield f"is read from {mark.start:.1f} s to {mark.end:.1f} s"
    elif mark.origin == THIS_PHOTO and mark.is_partial:
        yield f"was made for the part in the box {mark.box}"
    else:
        if not is_alone or mark.is_partial:
            yield f"is at {mark.box}"
        if mark.origin == THIS_PHOTO:
            yield "was made for this photo"
        elif mark.origin:
            yield "cannot be tied to this photo, or told from a copied one"
    if mark.changed:
        yield f"shows a change at {', '.join(map(str, mark.changed))}"
    if has_table:
        yield (
            "is not in the table"
            if mark.p_value is None
            else f"has a p-value of {mark.p_value:.1g}"
        )


def _described(revealed: Revealed, output: Path | None) -> dict[str, Any]:
    match revealed.typed:
        case Mark(text, sighting) if sighting.box or sighting.end:
            about: dict[str, Any] = {"text": text, **sighting._asdict()}
            if not sighting.end:
                del about["start"], about["end"]
        case Text(text):
            about = {"text": text}
        case File(content, name):
            digest = hashlib.sha256(content).hexdigest()
            about = {"name": name, "bytes": len(content), "sha256": digest}
        case Picture(picture):
            about = {"size": picture.size}
    saved = {"output": str(output)} if output else {}
    return {"kind": revealed.kind, "model": revealed.model, **about, **saved}
