"""Writing or printing what one container holds."""

from argparse import Namespace
from pathlib import Path

from stego.cli.each_file import TEXT_SUFFIX, Job, Jobs
from stego.cli.record import check_no_record
from stego.errors import InputError, naming
from stego.images.formats import WRITTEN_BY_SUFFIX
from stego.images.writing import output_format
from stego.revealing import Revealed
from stego.secrets import File, Picture, Secret, Text
from stego.system.files import check_writable_file, numbered, place_of, write_atomically
from stego.system.terminal import is_terminal, remark, say_exactly

_WAYS_TO_SAVE = {"picture": "-o secret.png", "file": "-o FOLDER/"}


class Delivery:
    def __init__(self, args: Namespace, jobs: Jobs, reserved: list[Path]) -> None:
        """`reserved` are files that the command writes later."""
        self._args, self._jobs = args, jobs
        self._taken = set(map(place_of, reserved))

    def deliver(self, job: Job, found: list[Revealed]) -> list[Path | None]:
        """Returns the file that each secret is in. The texts share one."""
        texts = [each.typed.value for each in found if isinstance(each.typed, Text)]
        if job.is_video:  # A mark may be in several of its parts.
            texts = list(dict.fromkeys(texts))
        text = texts[0] if len(texts) == 1 else "".join(f"{each}\n" for each in texts)
        targets = self._in_folder(job, found) if self._is_folder(job, found) else _to(job, found)
        files = {}
        for each, target in zip(found, targets, strict=True):
            secret = Text(text) if isinstance(each.typed, Text) else each.typed
            with naming(job.source):
                if target:
                    files[target] = secret.as_file(target)
                elif not any(targets) and not texts and not self._args.json:
                    way = _WAYS_TO_SAVE[each.kind]
                    raise InputError(f"it holds a {each.kind}; say where to save it, as in {way}")
        self._write(files)
        unsaved = [each.kind for each, x in zip(found, targets, strict=True) if x is None]
        for kind in () if self._args.json else filter(_WAYS_TO_SAVE.get, unsaved):
            is_one_of_several = kind == Picture.kind and any(targets) and found[0].kind == kind
            way = _WAYS_TO_SAVE[File.kind if is_one_of_several else kind]
            remark(f"{job.source} holds a {kind} too; to save it, give {way}")
        self._explain_unwritten(job, files, found[0].kind)
        if any(kind not in _WAYS_TO_SAVE for kind in unsaved) and self._args.json != "-":
            self._print(job, text, len(texts))
        return targets

    def _is_folder(self, job: Job, found: list[Revealed]) -> bool:
        """A name without a suffix is not meant for a file whose own name has one."""
        is_bare = job.target and not job.target.suffix and not job.target.exists()
        has_suffix = any(isinstance(x.typed, File) and Path(x.typed.name).suffix for x in found)
        return self._jobs.in_folder or bool(is_bare and has_suffix)

    def _in_folder(self, job: Job, found: list[Revealed]) -> list[Path | None]:
        assert job.target
        picture = job.target if self._jobs.in_folder else job.target / f"{job.source.stem}.png"
        for_texts = picture.with_suffix(TEXT_SUFFIX)
        if any(isinstance(each.typed, Text) for each in found):
            for_texts = self._unused(for_texts)

        def target(secret: Secret) -> Path:
            if isinstance(secret, File):
                path = self._unused(picture.with_name(secret.safe_name(picture.stem)))
                if path.is_symlink():  # It could lead out of the folder.
                    raise InputError(f"{path} is a link; remove it, or choose another folder")
                return path
            return self._unused(picture) if isinstance(secret, Picture) else for_texts

        return [target(each.typed) for each in found]

    def _unused(self, first: Path) -> Path:
        """Numbers a name that this command has written already."""
        path = next(each for each in numbered(first) if place_of(each) not in self._taken)
        self._taken.add(place_of(path))
        return path

    def _write(self, files: dict[Path, bytes]) -> None:
        for target in files:
            self._jobs.check_no_input(target)
            check_no_record(target)
            check_writable_file(target, replace=self._args.force)
        for target, content in files.items():
            write_atomically(target, content, replace=self._args.force)
            remark(f"Wrote {target}")

    def _explain_unwritten(self, job: Job, files: dict[Path, bytes], kind: str) -> None:
        expected = [job.target] if job.target and not job.target.is_dir() else []
        expected += [each.with_suffix(TEXT_SUFFIX) for each in expected if self._jobs.in_folder]
        for target in (each for each in expected if each not in files):
            is_ours = place_of(target) in self._taken
            is_stale = target.exists() and not is_ours and not self._jobs.is_input(target)
            if is_stale or not self._jobs.in_folder:
                older = ", and still has what it had before" * is_stale
                remark(f"{job.source} holds a {kind}, so {target} is not written{older}")

    def _print(self, job: Job, text: str, count: int) -> None:
        if len(self._jobs) == 1:
            say_exactly(text)
        elif is_terminal():
            say_exactly(text, prefix=f"{job.source}: ")
        else:
            remark(f"{job.source}:")
            say_exactly(text + "\n" * (count == 1))


def _to(job: Job, found: list[Revealed]) -> list[Path | None]:
    """Gives the one output to the secret that its suffix asks for, or else to a file."""
    if job.target is None:
        return [None] * len(found)
    is_image = job.target.suffix.lower() in WRITTEN_BY_SUFFIX
    is_for_text = job.target.suffix.lower() == TEXT_SUFFIX
    texts = [each for each in found if isinstance(each.typed, Text) and is_for_text]
    pictures = [each for each in found if each.kind == "picture" and is_image]
    chosen = texts or pictures[:1] or [each for each in found if each.kind == "file"][:1]
    if not chosen and not is_for_text:
        output_format(job.target)
    return [job.target if any(each is x for x in chosen) else None for each in found]
