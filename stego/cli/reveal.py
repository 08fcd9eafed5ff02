"""Reveal every picture, text, mark and file that is hidden in containers."""

import hashlib
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from stego.cli import options
from stego.cli.delivery import Delivery
from stego.cli.each_file import Job, Jobs
from stego.containers import reveal_file
from stego.errors import Locked, NothingFound, StegoError
from stego.formats.coder import DEFAULT_STRENGTH
from stego.images.reading import ImageFile, read_image_file
from stego.model import readers_of
from stego.revealing import Readers, Revealed
from stego.secrets import File, Picture, Text
from stego.system.files import as_json, check_apart
from stego.system.terminal import remark, say_exactly

FORMAT_VERSION = 1

_PICTURE_SUFFIX = ".png"
_STATUSES: dict[type, str] = {Locked: "locked", NothingFound: "nothing"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "containers",
        metavar="CONTAINER",
        type=options.path,
        nargs="+",
        help="photos, or folders of them",
    )
    options.add_output(
        parser,
        "OUT",
        "a file, or a folder, where a hidden file gets its own name (default: print the text)",
        options.path_as_typed,
        required=False,
    )
    parser.add_argument(
        "--json",
        metavar="FILE",
        type=options.path_as_typed,
        help="also save what each photo holds here; - prints it in place of the texts",
    )
    options.add_model(parser, "--model", "try each")
    options.add_key(parser)


def run(args: Namespace) -> int:
    jobs = Jobs(
        args.containers,
        args.output,
        lambda _: _PICTURE_SUFFIX,
        lambda _: None,  # Any name may be a file's.
        args.force,
        other_inputs=[args.model],
        keeps_errors=args.json is not None,
    )
    listing = None
    if args.json not in (None, "-"):
        check_apart(Path(args.json), [*jobs.inputs, *jobs.targets])
        listing = options.json_file(Path(args.json), r'"files": ?\[\s*\{\s*"file"', args.force)
    delivery = Delivery(args, jobs, reserved=[listing.path] if listing else [])
    key, entries = options.key_of(args), list[dict[str, Any]]()

    def load_models() -> Readers:
        readers = readers_of(args.model, args.device)
        for reader in readers:
            reader.check(DEFAULT_STRENGTH, key)
        return readers

    def reveal_one(readers: Readers, file: ImageFile, job: Job) -> None:
        found, remarks = reveal_file(readers, file, key)
        for each in remarks:
            remark(str(each))
        secrets = [_described(*x) for x in zip(found, delivery.deliver(job, found), strict=True)]
        entries.append({"file": str(job.source), "status": "found", "secrets": secrets})

    def note_failure(job: Job, error: StegoError) -> None:
        status = _STATUSES.get(type(error), "error")
        entry = {"file": str(job.source), "status": status, "secrets": [], "message": str(error)}
        entries.append(entry)

    status = jobs.run(
        lambda job: read_image_file(job.source), load_models, reveal_one, note_failure
    )
    saved = {"version": FORMAT_VERSION, "files": entries}
    if listing:
        listing.write(as_json(saved))
    elif args.json:
        say_exactly(as_json(saved).decode())
    return status


def _described(revealed: Revealed, output: Path | None) -> dict[str, Any]:
    match revealed.typed:
        case Text(text):
            about: dict[str, Any] = {"text": text}
        case File(content, name):
            digest = hashlib.sha256(content).hexdigest()
            about = {"name": name, "bytes": len(content), "sha256": digest}
        case Picture(picture):
            about = {"size": picture.size}
    saved = {"output": str(output)} if output else {}
    return {"kind": revealed.kind, "model": revealed.model, **about, **saved}
