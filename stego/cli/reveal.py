"""Reveal every picture, text and mark that is hidden in containers."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from stego.api.files import TEXT_SUFFIX, encode_secret, is_for_text, reveal_file
from stego.api.model import Model, load_for_revealing
from stego.api.revealing import Revealed
from stego.cli import options
from stego.cli.each_file import Job, Jobs
from stego.errors import Locked, NothingFound, StegoError, naming
from stego.files import check_apart, check_writable_file, write_atomically, write_json
from stego.images.reading import ImageFile, read_image_file
from stego.images.writing import output_format
from stego.models.coders import DEFAULT_STRENGTH
from stego.terminal import is_terminal, remark, say_exactly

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
        "a picture's file, a .txt file, or a folder for several (default: print the text)",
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
        _check_name,
        args.force,
        other_inputs=[args.model],
        keeps_errors=args.json is not None,
    )
    listing = None if args.json in (None, "-") else Path(args.json)
    if listing:
        check_writable_file(listing, replace=True)
        check_apart(listing, [*jobs.inputs, *jobs.targets])
    key, entries = options.key_of(args), list[dict[str, Any]]()

    def load_models() -> list[Model]:
        models = load_for_revealing(args.model, args.device)
        for model in models:
            model.coder.check(DEFAULT_STRENGTH, key)
        return models

    def reveal_one(models: list[Model], file: ImageFile, job: Job) -> None:
        result = reveal_file(models, file, key)
        for each in result.remarks:
            remark(str(each))
        outputs = _Delivery(args, jobs, job).deliver(result.found)
        secrets = [_described(*each) for each in zip(result.found, outputs, strict=True)]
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
        write_json(listing, saved)
    elif args.json:
        say_exactly(json.dumps(saved, indent=2) + "\n")
    return status


class _Delivery:
    """Writes or prints what one container holds."""

    def __init__(self, args: Namespace, jobs: Jobs, job: Job) -> None:
        self._args, self._jobs, self._source, self._target = args, jobs, job.source, job.target

    def deliver(self, found: list[Revealed]) -> list[Path | None]:
        """Returns the file that each secret is in."""
        texts = [each.secret for each in found if isinstance(each.secret, str)]
        pictures = [each.secret for each in found if not isinstance(each.secret, str)]
        for_texts, for_picture = self._targets()
        text = texts[0] if len(texts) == 1 else "".join(f"{each}\n" for each in texts)
        files = {for_texts: text.encode()} if texts and for_texts else {}
        if pictures and (for_picture or not (texts or self._args.json)):
            with naming(self._source):
                files[for_picture or Path()] = encode_secret(pictures[0], for_picture)
        self._write(files)
        if pictures and not for_picture and not self._args.json:
            remark(f"{self._source} holds a picture too; to save it, add -o secret.png")
        for target in filter(None, (for_texts, for_picture)):
            self._explain_if_unwritten(target, files, found[0].kind)
        if texts and not for_texts and self._args.json != "-":
            self._print(text, len(texts))
        return [for_texts if isinstance(each.secret, str) else for_picture for each in found]

    def _targets(self) -> tuple[Path | None, Path | None]:
        """Returns the file for texts and the one for a picture."""
        if self._target and self._jobs.in_folder:
            return self._target.with_suffix(TEXT_SUFFIX), self._target
        is_text = self._target is not None and is_for_text(self._target)
        return (self._target, None) if is_text else (None, self._target)

    def _write(self, files: dict[Path, bytes]) -> None:
        for target in files:
            self._jobs.check_no_input(target)
            check_writable_file(target, replace=self._args.force)
        for target, content in files.items():
            write_atomically(target, content)
            remark(f"Wrote {target}")

    def _explain_if_unwritten(self, target: Path, files: dict[Path, bytes], kind: str) -> None:
        if target in files:
            return
        is_stale = target.exists() and not self._jobs.is_input(target)
        if is_stale or not self._jobs.in_folder:
            older = ", and still has what it had before" * is_stale
            remark(f"{self._source} holds a {kind}, so {target} is not written{older}")

    def _print(self, text: str, count: int) -> None:
        if len(self._jobs) == 1:
            say_exactly(text)
        elif is_terminal():
            say_exactly(text, prefix=f"{self._source}: ")
        else:
            remark(f"{self._source}:")
            say_exactly(text + "\n" * (count == 1))


def _described(revealed: Revealed, output: Path | None) -> dict[str, Any]:
    secret = revealed.secret
    return {
        "kind": revealed.kind,
        "model": revealed.model,
        **({"text": secret} if isinstance(secret, str) else {"size": secret.size}),
        **({"output": str(output)} if output else {}),
    }


def _check_name(target: Path) -> None:
    if not is_for_text(target):
        output_format(target)
