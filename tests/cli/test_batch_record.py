"""Which copies `hide --marks` keeps, and the record from which `hide` never drops an entry."""

import errno
import hashlib
import json
import os
import random
import shutil
import subprocess
import sys
import threading
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import pytest

import stego.cli.hide
from stego.cli import copy_settings, main, record
from stego.containers import Container
from stego.errors import StegoError
from stego.secrets import Recovery
from stego.signal.keys import stretched_key
from stego.system import locks

from helpers import ROOT, files_in, photo

HIDE = ["hide", "a.png", "--marks", "t.csv", "-o", "out"]
RECORD = Path("out/stego-record.json")
SIZE = (160, 128)


@cache
def small_photo(index):
    return photo(index, SIZE)


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def stored(path):
    return json.loads(Path(path).read_bytes())


def entries(path):
    found = stored(path) if Path(path).exists() else {}
    return found.get("files", []) + found.get("replaced", [])


def marks(path, part="files"):
    return [entry["mark"] for entry in stored(path)[part]]


def write_table(*rows, name="t.csv"):
    Path(name).write_text("\n".join(["mark,folder", *rows]))


class TellingMaker:
    """Stands in for the nets. Its containers spell out all that they were made from."""

    def __init__(self, hiding, file, name, quality, metadata):
        self._hiding = hiding
        self._facts = {
            "cover": sha256(file.image.tobytes()),
            "key": hiding.key,
            "flags": repr((hiding.strength, hiding.survive, quality, metadata)),
            "model": hiding.schemes[0].name,
        }

    def make(self, secret=None):
        facts = {**self._facts, "mark": (secret or self._hiding.secret).value}
        content = json.dumps(facts).encode()
        return Container(content, 40, Recovery("mark"), [], None, facts["model"], "open")


@pytest.fixture(autouse=True)
def _inputs(_own_folder):
    small_photo(3).save("a.png")
    write_table("A1,ann", "B2,bo")


@pytest.fixture
def no_nets(monkeypatch):
    def quickly_stretched(key, salt, length):
        return hashlib.shake_256(salt + key.encode()).digest(length)

    monkeypatch.setattr("stego.cli.copies.ContainerMaker", TellingMaker)
    monkeypatch.setattr("stego.cli.hide.ContainerMaker", TellingMaker)
    monkeypatch.setattr(copy_settings, "stretched_key", quickly_stretched)


class Disk:
    """Makes a run fail at one of its calls that change the disk."""

    def __init__(self, monkeypatch):
        self._failure = None
        self._calls_left = 0
        for name in ("fsync", "link", "replace", "unlink"):
            monkeypatch.setattr(os, name, self._failing(getattr(os, name), name))

    def run(self, cli, command, failure, call):
        """Returns the outcome, or None for a run that was killed."""
        self._failure, self._calls_left, self._at_kill = failure, call, None
        try:
            outcome = cli(*command)
        finally:
            self._failure = None
        if self._at_kill is None:
            return outcome
        # A killed process cleans nothing up, so all that this one did afterwards is undone.
        for path in files_in(Path()):
            path.unlink()
        for path, content in self._at_kill.items():
            path.write_bytes(content)
        return None

    def _failing(self, function, name):
        def call(*arguments, **options):
            self._calls_left -= 1
            if self._failure == "full" and self._calls_left < 0 and name == "fsync":
                raise OSError(errno.ENOSPC, "No space left on device")
            if self._failure in ("kill", "ctrl-c") and self._calls_left == -1:
                self._at_kill = files_in(Path()) if self._failure == "kill" else None
                raise KeyboardInterrupt
            return function(*arguments, **options)

        return call


class Office:
    """Someone who runs `--marks` over and over, and changes their mind in between."""

    ROWS = ("A1,ann", "B2,bo", "C3,cy/new", "A9,ann", "D4,")
    FLAGS = (
        [],
        ["--strength", "strong"],
        ["--survive", "jpeg:90"],
        ["--quality", "90"],
        ["--model", "mark-1"],
        ["--drop-metadata"],
        ["--keep-exif"],
    )

    def __init__(self, seed, cli, disk):
        self.random, self.cli, self.disk = random.Random(seed), cli, disk
        self.covers, self.key, self.flags, self.folder = ["a.png"], [], [], "out"
        self.rows = ["A1,ann", "B2,bo"]
        self.made = {}
        """By each file that was ever seen and its digest, all that its run was given."""
        self.owed = {}
        """By each record, the files and digests that it has to list."""
        small_photo(4).save("b.png")

    def change_something(self):
        choose = self.random.choice
        match choose(["cover", "covers", "key", "flags", "table", "folder", "remove", "nothing"]):
            case "cover":
                small_photo(choose([3, 5, 6])).save(choose(["a.png", "b.png"]))
            case "covers":
                self.covers = choose([["a.png"], ["a.png", "b.png"], ["b.png", "mistyped.png"]])
            case "key":
                self.key = choose([[], ["--key", "right"], ["--key", "rihgt"]])
            case "flags":
                self.flags = choose(self.FLAGS)
            case "table":
                rows = self.random.sample(self.ROWS, 3)
                self.rows = list({row.split(",")[1]: row for row in rows}.values())
                write_table(*self.rows)
            case "folder":
                self.folder = choose(["out", "other"])
            case "remove" if copies := sorted(self.copies()):
                choose(copies).unlink()

    def run(self, failure, force, has_json):
        command = ["hide", *self.covers, "--marks", "t.csv", "-o", self.folder]
        command += [*self.key, *self.flags]
        if force:
            command.append("--force")
        records = [Path(self.folder, RECORD.name)]
        if has_json:
            command += ["--json", "sent.json"]
            records.append(Path("sent.json"))
        before = self.copies()
        listed = {path: entries(path) for path in records}
        outcome = self.disk.run(self.cli, command, failure, self.random.randrange(20))

        after = self.copies()
        assert before.keys() <= after.keys()
        for path, content in after.items():
            if content != before.get(path):
                assert force or path not in before
                self.made.setdefault((path, sha256(content)), []).append(self.asked_of(path))
                for each in records:
                    self.owed.setdefault(each, set()).add((path, sha256(content)))
        for path, earlier in listed.items():
            assert all(entry in entries(path) for entry in earlier)
        if outcome and outcome.status == 0:
            self.check_run(after, records)
        return outcome

    def check_run(self, copies, records):
        """Each copy that was asked for is there, made of just these things, and is listed."""
        for row in self.rows:
            mark, folder = row.split(",")
            for cover in self.covers:
                suffix = ".jpg" if "--quality" in self.flags else ".png"
                path = Path(self.folder, folder or mark, cover).with_suffix(suffix)
                digest = sha256(copies[path])
                assert self.asked_of(path) in self.made[path, digest]
                for each in records:
                    [entry] = (x for x in stored(each)["files"] if Path(x["file"]) == path)
                    assert (entry["mark"], entry["sha256"]) == (mark, digest)

    def check_folders(self):
        """After a last run in each folder, every file is what its record says."""
        self.covers, self.flags = ["a.png"], []
        for self.folder in ("out", "other"):
            assert self.run(None, force=True, has_json=True).status == 0
            listed = {Path(x["file"]): x for x in stored(Path(self.folder, RECORD.name))["files"]}
            for path, content in files_in(Path(self.folder)).items():
                if path.name != RECORD.name:
                    entry = listed[path]
                    assert entry["sha256"] == sha256(content)
                    facts = entry["mark"], entry["cover_sha256"]
                    assert facts in [x[:2] for x in self.made[path, entry["sha256"]]]
        for path, owed in self.owed.items():
            assert owed <= {(Path(x["file"]), x["sha256"]) for x in entries(path)}

    def asked_of(self, copy):
        folder = copy.parent.relative_to(self.folder).as_posix()
        [mark] = (x[:2] for x in self.rows if folder == (x[3:] or x[:2]))
        return mark, sha256(Path(f"{copy.stem}.png").read_bytes()), self.key, self.flags

    def copies(self):
        files = files_in(Path("out")) | files_in(Path("other"))
        return {path: files[path] for path in files if path.suffix in (".png", ".jpg")}


def run_sequence(seed, steps, cli, monkeypatch):
    office = Office(seed, cli, Disk(monkeypatch))
    for _ in range(steps):
        office.change_something()
        failure = office.random.choice([None, None, None, "kill", "kill", "ctrl-c", "full"])
        office.run(failure, office.random.random() < 0.4, office.random.random() < 0.6)
    office.check_folders()
    return office


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.usefixtures("no_nets")
def test_after_any_runs_each_file_is_what_the_record_says(seed, cli, monkeypatch):
    run_sequence(seed, 30, cli, monkeypatch)


@pytest.mark.slow
@pytest.mark.usefixtures("no_earlier_secrets")
def test_after_any_runs_of_the_real_models_each_copy_holds_its_recorded_mark(cli, monkeypatch):
    office = run_sequence(1, 16, cli, monkeypatch)
    for folder in ("out", "other"):
        for entry in stored(Path(folder, RECORD.name))["files"]:
            if (path := Path(entry["file"])).exists():
                *_, key, _ = office.made[path, entry["sha256"]][-1]
                assert cli("reveal", path, "--model", entry["model"], *key).out == entry["mark"]


@pytest.mark.parametrize("failure", ["kill", "ctrl-c", "full"])
@pytest.mark.usefixtures("no_nets")
def test_a_container_is_listed_wherever_its_run_stops(cli, monkeypatch, failure):
    disk = Disk(monkeypatch)
    written = set()
    for call in range(9):
        command = ["hide", "a.png", "--mark", call, "-o", "c.png", "--json", "r.json", "--force"]
        disk.run(cli, command, failure, call)
        if Path("c.png").exists():
            written.add(sha256(Path("c.png").read_bytes()))
    assert cli("hide", "a.png", "--mark", "x", "-o", "d.png", "--json", "r.json").status == 0
    assert len(written) > 3
    assert written <= {entry["sha256"] for entry in entries("r.json")}
    listed = [(x["file"], x["sha256"]) for x in stored("r.json")["files"]]
    assert listed == [(name, sha256(Path(name).read_bytes())) for name in ("c.png", "d.png")]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--key", "K"], "with another key"),
        (["--strength", "strong"], "another --strength"),
        (["--survive", "none"], "another --survive"),
        (["--quality", "80"], "another --quality"),
        (["--model", "mark-1"], "another model"),
        (["--drop-metadata"], "other metadata flags"),
        (["--keep-exif"], "other metadata flags"),
    ],
)
@pytest.mark.usefixtures("no_nets")
def test_a_copy_of_other_settings_stops_the_run_or_is_made_again(cli, refused, flags, message):
    small_photo(3).save("a.jpg")
    command = ["hide", "a.jpg", *HIDE[2:], "--key", "k"]
    assert cli(*command).status == 0
    first = stored(RECORD)["files"]
    write_table("A1,ann", "B2,bo", "C3,cy")
    assert message in refused(*command, *flags)
    assert "Wrote 3 of 3" in cli(*command, *flags, "--force").err
    assert stored(RECORD)["replaced"] == first
    assert "3 were there already" in cli(*command, *flags, "--force").err


def test_every_option_of_hide_is_recorded_or_leaves_the_copies_alone():
    stego.cli.hide.add_arguments(parser := ArgumentParser())
    names = vars(parser.parse_args(HIDE[1:])).keys()
    recorded = {"covers", "marks", "encoding", "key", "ask_key", "strength", "survive", "quality"}
    other_secrets = {"secret", "text", "text_file", "mark", "file"}
    rest = names - recorded - other_secrets - {"model", "crf", "output", "json", "force", "device"}
    assert all(name.startswith(("keep_", "drop_")) for name in rest)


@pytest.mark.usefixtures("no_nets")
def test_one_changed_pixel_is_another_cover(cli, refused):
    assert cli(*HIDE).status == 0
    changed = small_photo(3).copy()
    changed.putpixel((0, 0), (255, 0, 255))
    changed.save("a.png")
    assert "from this one before it changed (2 copies cannot be kept)" in refused(*HIDE)
    write_table("A1,ann")
    err = cli(*HIDE, "--force").err
    assert stored("out/ann/a.png")["cover"] == sha256(changed.tobytes())
    assert f"made before the cover changed: {Path('out/bo/a.png')}." in err


@pytest.mark.usefixtures("no_nets")
def test_a_new_cover_under_another_key_is_remarked_on(cli):
    for name, key, is_other in [("a", "k", False), ("b", "k", False), ("c", "K", True)]:
        small_photo(3).save(f"{name}.png")
        status, _, err = cli("hide", f"{name}.png", *HIDE[2:], "--key", key)
        assert (status, "have another key" in err) == (0, is_other)


@pytest.mark.usefixtures("no_nets")
def test_a_folder_that_was_moved_goes_on(cli):
    assert cli(*HIDE).status == 0
    shutil.move("out", "moved")
    assert "2 were there already" in cli(*HIDE, "-o", "moved", "--json", "sent.json").err
    assert all(Path(entry["file"]).is_file() for entry in stored("sent.json")["files"])
    assert stored(Path("moved", RECORD.name))["replaced"] == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.usefixtures("no_nets")
def test_the_folder_and_the_json_of_release_0_3_lose_nothing(cli, refused, encoding):
    old = [
        {"cover": "a.png", "file": name, "kind": "mark", "model": "mark-2", "mark": mark}
        | {"sha256": sha256(b"old"), "sent": "by the user, in March"}
        for name, mark in [("out/ann/a.png", "A1"), ("gone/a.png", "Z9")]
    ]
    Path("sent.json").write_text(json.dumps({"version": 1, "files": old, "job": 7}), encoding)
    Path("out/ann").mkdir(parents=True)
    Path("out/ann/a.png").write_bytes(b"old")
    assert "an older stego wrote it" in refused(*HIDE, "--json", "sent.json")
    assert cli(*HIDE, "--json", "sent.json", "--force").status == 0
    now = stored("sent.json")
    assert (now["version"], now["job"], now["replaced"], now["files"][0]) == (1, 7, old[:1], old[1])
    assert marks("sent.json") == ["Z9", "A1", "B2"]


@pytest.mark.parametrize("name", ["sent.json", RECORD])
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"replaced": []', '"replaced": [', "damaged record"),
        ('"sha256"', '"sha"', "damaged record"),
        ('"version": 1', '"version": 2', "newer stego"),
    ],
)
@pytest.mark.usefixtures("no_nets")
def test_a_record_that_cannot_be_read_is_not_replaced(cli, refused, name, old, new, message):
    assert cli(*HIDE, "--json", "sent.json").status == 0
    Path(name).write_text(text := Path(name).read_text().replace(old, new))
    assert message in refused(*HIDE, "--json", "sent.json", "--force")
    assert Path(name).read_text() == text


@pytest.mark.usefixtures("no_nets")
def test_reveal_does_not_replace_a_record_even_by_force(cli, refused):
    assert cli(*HIDE, "--json", "sent.json").status == 0
    assert "is a record" in refused("reveal", "a.png", "--json", "sent.json", "--force")


@pytest.mark.usefixtures("no_nets")
def test_a_file_of_another_kind_is_replaced_only_by_force(cli, refused):
    Path("r.json").write_text('{"version": 1, "files": [{"file": "a.png"}]}')
    assert "pass --force" in refused(*HIDE, "--json", "r.json")
    assert cli(*HIDE, "--json", "r.json", "--force").status == 0
    assert marks("r.json") == ["A1", "B2"]


def test_a_run_that_writes_nothing_still_leaves_its_json(cli):
    Path("a.png").write_text("no photo")
    assert cli(*HIDE, "--json", "r.json").status == 2
    assert stored("r.json")["files"] == []


@pytest.mark.usefixtures("no_nets")
def test_a_line_that_was_cut_short_spoils_no_later_entry(cli, monkeypatch):
    def no_room(path, _):
        raise StegoError(f"cannot write {path}")

    Path("sent.json.stego-journal").write_text('\n{"cover": "a.png", "fi')
    with monkeypatch.context() as patch:
        patch.setattr(record, "write_json", no_room)
        status, _, err = cli(*HIDE, "--json", "sent.json")
    assert (status, "No entry is lost" in err) == (3, True)
    shutil.rmtree("out")
    write_table("C3,cy")
    assert cli(*HIDE, "--json", "sent.json").status == 0
    assert (marks("sent.json"), marks("sent.json", "replaced")) == (["C3"], ["A1", "B2"])


@pytest.mark.parametrize("second", [["-o", "out"], ["-o", "other", "--json", "sent.json"]])
@pytest.mark.usefixtures("no_nets")
def test_two_runs_at_once_take_turns(monkeypatch, second):
    first_is_writing, second_is_waiting = threading.Event(), threading.Event()
    make = TellingMaker.make

    def make_once_the_other_waits(self, secret):
        first_is_writing.set()
        assert second_is_waiting.wait(60)
        return make(self, secret)

    monkeypatch.setattr(TellingMaker, "make", make_once_the_other_waits)
    monkeypatch.setattr(locks, "remark", lambda _: second_is_waiting.set())
    write_table("C3,cy", name="u.csv")
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(main, [*HIDE, "--json", "sent.json"])
        assert first_is_writing.wait(60)
        assert (main(["hide", "a.png", "--marks", "u.csv", *second]), first.result()) == (0, 0)
    assert marks("sent.json" if "other" in second else RECORD) == ["A1", "B2", "C3"]
    assert list(Path().rglob("*journal")) == []


@pytest.mark.slow
def test_a_process_that_is_killed_frees_the_folder_and_its_copies_are_kept(cli):
    write_table(*(f"M{number}," for number in range(6)))
    command = [*HIDE, "--survive", "none", "--json", "sent.json"]
    program = [sys.executable, "-m", "stego", *command]
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    with subprocess.Popen(program, stderr=subprocess.PIPE, env=environment) as process:
        assert b"container" in process.stderr.readline()
        process.kill()
    status, _, err = cli(*command)
    assert (status, "were there already" in err) == (0, True)
    assert marks("sent.json") == marks(RECORD) == [f"M{number}" for number in range(6)]


def test_the_key_check_costs_a_guess_one_scrypt_with_a_salt_of_the_folder(cli, monkeypatch):
    monkeypatch.setattr("stego.cli.copies.ContainerMaker", TellingMaker)
    checks = []
    for folder in ("out", "other"):
        assert cli(*HIDE, "-o", folder, "--key", "a few words").status == 0
        assert "a few words" not in Path(folder, RECORD.name).read_text()
        checks += {x["settings"]["key_check"] for x in entries(Path(folder, RECORD.name))}
    (_, salt, check), (_, other_salt, _) = (each.split(":") for each in checks)
    assert salt != other_salt
    assert stretched_key("a few words", b"stego record " + bytes.fromhex(salt), 16).hex() == check


@pytest.mark.parametrize(
    ("command", "row", "message"),
    [
        ([*HIDE, "--json", "out/cy/sent.json"], "C3,cy", "the client of row 2 would get it"),
        ([*HIDE, "--json", "out/ann/sent.json"], "C3,cy", "is a client's folder"),
        ([*HIDE, "-o", "out/ann"], "C3,cy", "is a client's folder"),
        ([*HIDE, "-o", "."], "C3,out", "has the copies of other clients"),
        (HIDE, "C3,ann/cy", "has the copies of an earlier table"),
        (HIDE, "C3,firm", "has the copies of an earlier table"),
        (["hide", ".", *HIDE[2:], "-o", "again"], "C3,cy", "an earlier batch's client"),
        (["hide", "out/ann", *HIDE[2:], "-o", "out/ann"], "C3,cy", "is a client's folder"),
        (["hide", "photos", *HIDE[2:], "-o", "photos"], "C3,cy", "take the copies for covers"),
        (["hide", "photos", *HIDE[2:], "-o", "."], "C3,photos", "would get it"),
    ],
)
@pytest.mark.usefixtures("no_nets")
def test_no_clients_folder_gets_what_is_not_theirs(cli, refused, command, row, message):
    write_table("A1,ann", "B2,firm/bo")
    assert cli(*HIDE).status == 0
    assert set(files_in(Path("out"))) == {RECORD, Path("out/ann/a.png"), Path("out/firm/bo/a.png")}
    Path("photos").mkdir()
    shutil.copy("a.png", "photos")
    write_table(row)
    assert message in refused(*command)


@pytest.mark.usefixtures("no_earlier_secrets")
def test_a_cover_that_is_too_small_is_named_once(cli):
    photo(3, (60, 50)).save("a.png")
    write_table(*(f"M{number}," for number in range(500)))
    status, _, err = cli(*HIDE)
    [error, total] = err.splitlines()
    assert "too small" in error
    assert "no copy for rows 2, 3, 4, 5, 6 and 495 more" in error
    assert (status, total) == (2, "Wrote 0 of 500 files")


@pytest.mark.usefixtures("no_nets")
def test_a_cover_that_loses_long_marks_is_tried_thrice_and_still_gets_the_short(cli, monkeypatch):
    make, tried = TellingMaker.make, []

    def make_only_short(self, secret):
        tried.append(secret.value)
        if len(secret.value) > 2:
            raise StegoError("the mark is lost")
        return make(self, secret)

    monkeypatch.setattr(TellingMaker, "make", make_only_short)
    write_table("A1,", *(f"long-{number}," for number in range(9)), "B2,")
    status, _, err = cli(*HIDE)
    assert (status, err.count("the mark is lost"), marks(RECORD)) == (3, 1, ["A1", "B2"])
    assert tried == ["A1", "long-0", "long-1", "long-2", "B2"]


@pytest.mark.usefixtures("no_nets")
def test_a_record_is_written_once_a_run_and_not_for_each_row(cli, monkeypatch):
    saved = []
    monkeypatch.setattr(record, "write_json", lambda path, _: saved.append(path))
    assert cli(*HIDE).status == 0
    assert saved == [RECORD]
