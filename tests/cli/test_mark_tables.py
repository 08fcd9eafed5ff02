"""`hide --marks`, `hide --json` and `reveal --among`."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from stego.cli.mark_table import folders_of, read_table

from helpers import files_in, photo

HIDE = ["hide", "a.png", "--marks", "t.csv", "--key", "k", "-o", "out"]
REVEAL = ["--key", "k", "--model", "mark-2", "--json", "-"]


@pytest.fixture(autouse=True)
def _inputs(_own_folder):
    photo(3, (288, 224)).save("a.png")
    Path("t.csv").write_text("mark,folder\nANN-1,Ann\nB/2,\n")


@pytest.mark.usefixtures("no_earlier_secrets")
def test_each_row_gets_a_copy_and_a_stopped_batch_goes_on(cli):
    assert cli(*HIDE, "--json", "made.json").status == 0
    first, listed = files_in(Path("out")), json.loads(Path("made.json").read_text())
    assert [(Path(x["file"]), x["mark"]) for x in listed["files"]] == [
        (Path("out/Ann/a.png"), "ANN-1"),
        (Path("out/B_2/a.png"), "B/2"),
    ]
    assert all(
        hashlib.sha256(first[Path(x["file"])]).hexdigest() == x["sha256"] for x in listed["files"]
    )

    Path("out/B_2/a.png").unlink()
    status, out, err = cli(*HIDE, "--json", "-")
    assert (status, "Wrote 1 of 2 files; 1 were there already" in err) == (0, True)
    assert (files_in(Path("out")), json.loads(out)) == (first, listed)

    [[secret]] = (
        x["secrets"]
        for x in json.loads(cli("reveal", "out/Ann", "--among", "t.csv", *REVEAL).out)["files"]
    )
    assert secret.pop("p_value") < 1e-20
    expected = {"text": "ANN-1", "box": [0, 0, 288, 224], "origin": "this photo", "changed": []}
    assert secret == {"kind": "mark", "model": "mark-2", **expected}

    # Another client's copy under this one's name is no finished work, and is not replaced.
    Path("out/B_2/a.png").write_bytes(first[Path("out/Ann/a.png")])
    status, _, err = cli(*HIDE)
    assert (status, "already exists" in err) == (2, True)
    assert Path("out/B_2/a.png").read_bytes() == first[Path("out/Ann/a.png")]


def test_a_copied_mark_has_a_status_of_its_own(cli):
    assert cli("hide", "a.png", "--mark", "ANN-1", "--key", "k", "-o", "c.png").status == 0
    change = np.asarray(Image.open("c.png"), int) - Image.open("a.png")
    Image.fromarray((photo(9, (288, 224)) + change).clip(0, 255).astype("B")).save("forged.png")
    status, out, _ = cli("reveal", "forged.png", *REVEAL)
    [entry] = json.loads(out)["files"]
    assert (status, entry["status"], entry["secrets"], "ANN" in out) == (1, "copied", [], False)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('mark,folder\né 1,x\n"a,b",\n', "utf-8"),
        ("Name;Mark ;FOLDER\r\nAnn; é 1 ;x\r\n;;\r\nBo;a,b;\r\n", "utf-8-sig"),
        ("folder\tmark\r\nx\té 1\r\n\ta,b", "utf-16"),
        ("sep=;\nmark;folder\né 1;x\n\na,b\n", "cp1252"),
        ('"mark","folder",\r"é 1","x",\r"a,b","",\r', "utf-8"),
    ],
)
def test_a_table_is_read_however_it_was_saved(text, encoding):
    Path("t.csv").write_bytes(text.encode(encoding))
    assert [row[1:] for row in read_table(Path("t.csv"))] == [("é 1", "x"), ("a,b", "")]


def test_one_column_keeps_its_commas_and_no_mark_names_a_folder_outside():
    Path("t.csv").write_text('mark\na,b\n"c;d"\n..\n../up\nC:\\x\nNUL\n')
    folders = folders_of(Path("t.csv"), read_table(Path("t.csv")), Path("out"))
    assert folders == [Path("out", x) for x in ("a,b", "c;d", "_", ".._up", "C__x", "_NUL")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column named mark"),
        ("id\n1\n", "no column named mark"),
        ("mark\n", "has no marks"),
        ("mark,mark\na,b\n", "two columns"),
        (f"mark\na\n{'x' * 33}\n", "row 3: the mark has 33 bytes"),
        ("mark,folder\na,x\n,y\n", "row 3: the text is empty"),
        ("mark,folder\na,b,c\n", "row 2: it has more cells"),
        ('mark,folder\n"a,x\nb,y\n', "check its quotes"),
        ("mark,folder\na,x\n\na,y\n", "row 4: row 2 has the same mark"),
        ("mark\nab\nAB\n", "row 3: row 2 has the same folder"),
        ("mark,folder\na,../x\n", "no plain name"),
        ("mark,folder\na,/tmp/x\n", "no plain name"),
        ("mark,folder\na,link\n", "leads out of"),
        ("PK\3\4\0\0", "save it as CSV"),
    ],
)
def test_a_bad_table_is_refused_before_anything_is_written(refused, tmp_path, text, message):
    Path("t.csv").write_text(text)
    Path("out").mkdir()
    Path("out/link").symlink_to(tmp_path)
    assert message in refused(*HIDE)


def test_a_model_that_cannot_look_for_known_marks_refuses_a_table(refused):
    assert "cannot look for known marks" in refused(
        "reveal", "a.png", "--among", "t.csv", "--model", "mark-1"
    )


def test_the_list_of_what_was_written_is_not_replaced_by_what_was_revealed(cli, refused):
    hide = [
        "hide",
        "a.png",
        "--text",
        "noon",
        "--model",
        "message",
        "-o",
        "c.png",
        "--json",
        "r.json",
    ]
    assert cli(*hide).status == 0
    assert "noon" not in Path("r.json").read_text()
    assert "already exists" in refused("reveal", "c.png", "--json", "r.json")


def test_a_title_may_stand_above_the_columns():
    Path("t.csv").write_text("Clients, 2026;\n;\nMark;Folder\nmark;x\n")
    assert read_table(Path("t.csv")) == [(4, "mark", "x")]
