"""Hide a picture, a text, a mark or a file in photos."""

import hashlib
import os
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from functools import partial
from pathlib import Path

from stego.cli import options
from stego.cli.copies import Copies, is_done
from stego.cli.each_file import Job, Jobs
from stego.cli.listing import Listing
from stego.cli.metadata_options import add_metadata_options, metadata_of
from stego.containers import ContainerMaker, suffix_for
from stego.errors import InputError
from stego.hiding import Hiding
from stego.images.reading import ImageFile, read_image_file
from stego.images.writing import DEFAULT_QUALITY, output_format
from stego.model import load
from stego.secrets import MAX_SECRET_BYTES, File, Mark, Secret, Text, secret_from
from stego.system.files import check_apart, check_writable_file, write_atomically
from stego.system.terminal import counted, remark
from stego.system.text_files import decoded, read_bytes

# No Western word has four accented letters in a row.
_GARBLED = re.compile(r"[\x81-\xff\u0100-\u201b]{4}")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "covers", metavar="COVER", type=options.path, nargs="+", help="photos, or folders of them"
    )
    secret = parser.add_mutually_exclusive_group(required=True)
    secret.add_argument("--secret", metavar="FILE", type=options.path, help="the picture to hide")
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
    parser.add_argument(
        "--encoding",
        metavar="NAME",
        help="that of --text-file, such as cp1251 (default: UTF-8, UTF-16 or Windows-1252)",
    )
    options.add_output(
        parser, "OUT", "the container, or a folder for several", options.path_as_typed
    )
    options.add_listing(
        parser, "also save what was written here, with each file's SHA-256; - prints it"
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
    add_metadata_options(parser)


def _quality(text: str) -> int:
    if text not in map(str, range(1, 101)):
        raise ArgumentTypeError(f"the quality should be a whole number from 1 to 100, not {text!r}")
    return int(text)


def run(args: Namespace) -> int:
    return _Command(args).run()


class _Command:
    def __init__(self, args: Namespace) -> None:
        self._args, self._copies = args, Copies(args) if args.marks else None
        format_of = partial(output_format, quality=args.quality)
        suffix_of = partial(suffix_for, quality=args.quality)
        output = args.output + os.sep * bool(args.marks)
        self._jobs = Jobs(args.covers, output, suffix_of, format_of, args.force)
        self._others = [args.secret, args.text_file, args.file, args.marks]
        self._listing = Listing(
            args, "cover", [*self._jobs.inputs, *self._jobs.targets, *self._others]
        )
        self._secret = _secret_of(args, self._copies)
        self._key, self._metadata = options.key_of(args, confirm=True), metadata_of(args)
        self._said, self._kept = set[str](), 0

    def run(self) -> int:
        work = self._hide_copies if self._copies else self._hide_one
        status = self._jobs.run(self._read, self._hiding, work, gives_total=not self._copies)
        if self._copies:
            total = counted(len(self._jobs) * len(self._copies.marks), "file")
            kept = f"; {self._kept:,} were there already" * bool(self._kept)
            remark(f"Wrote {len(self._listing.entries) - self._kept:,} of {total}{kept}")
        self._listing.save()
        return status

    def _read(self, job: Job) -> ImageFile:
        if job.target and not self._copies:
            self._check(job.target)
        return read_image_file(job.source)

    def _check(self, target: Path) -> None:
        check_apart(target, [*self._others, self._listing.path])
        check_writable_file(target, replace=self._args.force)

    def _hiding(self) -> Hiding:
        args = self._args
        named = None if args.model is None else load(args.model, device=args.device).coder
        return Hiding.checked(
            self._secret, args.strength, self._key, args.survive, named, args.device
        )

    def _hide_one(self, hiding: Hiding, file: ImageFile, job: Job) -> None:
        assert job.target
        maker = ContainerMaker(hiding, file, job.target, self._args.quality, self._metadata)
        self._write(maker, hiding.secret, job, job.target)

    def _hide_copies(self, hiding: Hiding, file: ImageFile, job: Job) -> None:
        assert self._copies
        maker = None
        for mark, target in self._copies.of(job):
            with self._jobs.outliving_failure(job):
                self._jobs.check_no_input(target)
                self._copies.check_inside(target)
                if (
                    not self._args.force
                    and target.is_file()
                    and is_done(hiding, mark, file, target)
                ):
                    self._kept += 1
                    self._list(job, target, target.read_bytes(), mark, hiding.coders[0].name)
                    continue
                self._check(target)
                maker = maker or ContainerMaker(
                    hiding, file, target, self._args.quality, self._metadata
                )
                self._write(maker, mark, job, target)

    def _write(self, maker: ContainerMaker, secret: Secret, job: Job, target: Path) -> None:
        container = maker.make(secret)
        write_atomically(target, container.content, replace=self._args.force)
        self._list(job, target, container.content, secret, container.model)
        for line in (line for line in map(str, container.remarks) if line not in self._said):
            self._said.add(line)
            remark(line)
        remark(f"{target}: {container}")

    def _list(self, job: Job, target: Path, content: bytes, secret: Secret, model: str) -> None:
        entry = {"cover": str(job.source), "file": str(target), "kind": secret.kind, "model": model}
        entry |= {"mark": secret.value} if isinstance(secret, Mark) else {}
        self._listing.entries.append({**entry, "sha256": hashlib.sha256(content).hexdigest()})


def _secret_of(args: Namespace, copies: Copies | None) -> Secret:
    if args.encoding is not None and args.text_file is None:
        raise InputError("--encoding applies only to --text-file")
    if copies:
        return copies.marks[0]
    if args.secret is not None:
        file = read_image_file(args.secret)
        picture = secret_from(file.with_true_colours())
        for each in file.remarks:
            remark(str(each))
        return picture
    if args.file is not None:
        return File(read_bytes(args.file, MAX_SECRET_BYTES), args.file.name)
    if args.mark is not None:
        return Mark(args.mark)
    return Text(_text_in(args.text_file, args.encoding) if args.text is None else args.text)


def _text_in(source: str, named_encoding: str | None) -> str:
    path = None if source == "-" else Path(source)
    name, content = path or "standard input", read_bytes(path, MAX_SECRET_BYTES)
    if named_encoding is not None:
        try:
            return content.decode(named_encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise InputError(f"cannot read {name}: {error}; name another --encoding") from None
    text, encoding = decoded(content)
    is_guess = bool(text) and not str(encoding).startswith("utf-")
    if "\0" in text or (is_guess and (encoding is None or _GARBLED.search(text))):
        raise InputError(
            f"{name} would come out garbled; name its encoding, as in --encoding cp1251"
        )
    if is_guess:
        remark(
            f"{name} is not Unicode, and is read as {encoding}; if that is wrong, give --encoding"
        )
    return text
