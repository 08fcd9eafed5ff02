"""`hide --marks`, `hide --json` and `reveal --among`."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from stego.cli.client_folders import ClientFolders
from stego.cli.mark_table import read_table
from stego.revealing import Revealed
from stego.secrets import Mark, Sighting

from helpers import files_in, photo

HIDE = ["hide", "a.png", "--marks", "t.csv", "--key", "k", "-o", "out"]
RUSSIAN = "Иванов"
REVEAL = ["--key", "k", "--model", "mark-2", "--json", "-"]


@pytest.fixture(autouse=True)
def _inputs(_own_folder):
    photo(3, (288, 224)).save("a.png")
    Path("t.csv").write_text("mark,folder\nANN-1,Ann\nB/2,\n")


@pytest.mark.usefixtures("no_earlier_secrets")
@pytest.mark.slow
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
    assert files_in(Path("out")) == first
    assert [{**x, "path": x["file"]} for x in json.loads(out)["files"]] == listed["files"]

    [[secret]] = (
        x["secrets"]
        for x in json.loads(cli("reveal", "out/Ann", "--among", "t.csv", *REVEAL).out)["files"]
    )
    assert secret.pop("p_value") < 1e-15
    expected = {"text": "ANN-1", "box": [0, 0, 288, 224], "origin": "this photo", "changed": []}
    assert secret == {"kind": "mark", "model": "mark-2", **expected}

    # Another client's copy under this one's name is no finished work, and is not replaced.
    Path("out/B_2/a.png").write_bytes(first[Path("out/Ann/a.png")])
    status, _, err = cli(*HIDE)
    assert (status, "already exists" in err) == (2, True)
    assert Path("out/B_2/a.png").read_bytes() == first[Path("out/Ann/a.png")]


@pytest.mark.slow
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
    assert [row[1:] for row in read_table(Path("t.csv")).rows] == [("é 1", "x"), ("a,b", "")]


def test_one_column_keeps_its_commas_and_no_mark_names_a_folder_outside():
    Path("t.csv").write_text('mark\na,b\n"c;d"\n..\n../up\nC:\\x\nNUL\n')
    folders = list(ClientFolders(read_table(Path("t.csv")), Path("out")).by_row.values())
    assert folders == [Path("out", x) for x in ("a,b", "c;d", "_", ".._up", "C__x", "_NUL")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column named mark"),
        ("id\n1\n", "no column named mark"),
        ("mark\n", "has no marks"),
        ("mark,mark\na,b\n", "two columns"),
        (f"mark\na\n{'x' * 33}\n", "row 3, column A (mark): the mark has 33 bytes"),
        ("folder,mark\nx,a\ny,\n", "row 3, column B (mark): the cell is empty"),
        ("folder,mark\nx,a\ny\n", "row 3, column B (mark): the cell is empty"),
        (f"{'x,' * 27}mark\n{'x,' * 27}\u200b\n", "row 2, column AB (mark): the cell is empty"),
        ("name,id\nAnn,1\nMark,2\nBo,3\n", "row 3 has 'Mark', but row 1 above it is as wide"),
        ("Clients\nname;id\nMark;2\nBo;3\n", "row 3 has 'Mark', but row 2 above it is as wide"),
        ("user\nann\nmark\nbo\n", "row 3 has 'mark', but row 1 above it is as wide"),
        ("name,id\nAnn,1\n\nMark,2\nBo,3\n", "may be a client"),
        ("Mark,M-1\nAnn,AN-22\n", "also 'M-1', so this may be a client"),
        ("Mark\nname,id\nAnn,1\n", "row 2 below it is wider, so this may be a title"),
        ("Mark;;\nname;id;town\nAnn;1;Ely\n", "may be a title"),
        ("Author,Mark\nmark,client\nA1,Ann\n", "row 2 names columns too"),
        ("Author:,Mark\nname,id\nAnn,1\n", "may be a title"),
        ("Author,Mark\n\nname,id\nAnn,1\n", "an empty row follows"),
        ("mark\nclient,mark\nAnn,A1\n", "row 2, column A (mark): this row names the columns"),
        ("mark\na\nMark\nb\n", "row 3, column A (mark): this row names the columns again"),
        ("x,mark\n1,a\n\ufeffmark,x\nb,2\n", "row 3, column B (mark): this row names"),
        ("x,mark\n1,a\ny,mark\n2,b\n", "row 3, column B (mark): this row names"),
        ("mark\ncafé\ncafe\u0301\n", "row 3, column A (mark): row 2 has the same mark, in other"),
        ("mark,folder\nA 1,x\nA\xa01\u200b,y\n", "row 2 has the same mark, in other"),
        ("mark,folder\na,café\nb,cafe\u0301\n", "column B (folder): row 2 has the same folder"),
        ("mark,folder\n1,a/b\n2,A\n", "row 2, column B (folder): out/a/b is inside the folder"),
        ("mark\na\n#N/A\n", "row 3, column A (mark): #N/A is the error of a formula"),
        ("mark\n1.23457E+15\n", "has rounded"),
        ("mark\nstego-record.json\n", "the name of the record"),
        ("mark,folder\na,b,c\n", "row 2: it has more cells"),
        ('mark,folder\n"a,x\nb,y\n', "check its quotes"),
        ("mark,folder\na,x\n\na,y\n", "row 4, column A (mark): row 2 has the same mark"),
        ("mark\nab\nAB\n", "row 3, column A (mark): row 2 has the same folder"),
        ("mark,folder\na,../x\n", "no plain name"),
        ("mark,folder\na,/tmp/x\n", "no plain name"),
        ("mark,folder\na,link\n", "leads out of"),
        ("PK\3\4\0\0", "save it as CSV"),
    ],
)
def test_a_bad_table_is_refused_before_anything_is_written(refused, tmp_path, text, message):
    Path("t.csv").write_text(text, "utf-8")
    Path("out").mkdir()
    Path("out/link").symlink_to(tmp_path)
    assert message in refused(*HIDE).replace("\\", "/")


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


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("Clients, 2026;\n;\nMark;Folder\nmark;x\n", (4, "mark", "x")),
        ("Clients,\nClient,Mark\nAnn,A1\n", (3, "A1", "")),
        ("Clients\nMarch 2026\n\nmark\nA1\n", (5, "A1", "")),
        ("Client,Mark\nMark,M-1\n", (2, "M-1", "")),
        ("client,mark\nSmith,Mark\n", (2, "Mark", "")),
        (",mark\n0,A1\n", (2, "A1", "")),
    ],
)
def test_a_title_or_a_client_called_mark_leaves_a_clear_table_readable(text, row):
    Path("t.csv").write_text(text)
    assert read_table(Path("t.csv")).rows == [row]


@pytest.mark.parametrize("command", [HIDE, ["reveal", "a.png", "--among", "t.csv"]])
def test_a_table_that_would_be_garbled_is_refused(refused, command):
    Path("t.csv").write_text(f"mark\n{RUSSIAN}\n", "cp1251")
    assert "t.csv would come out garbled" in refused(*command)
    assert "name another --encoding" in refused(*command, "--encoding", "utf-8")


def test_a_guessed_encoding_is_remarked_on(capsys):
    Path("t.csv").write_text("mark\nRené\n", "cp1252")
    assert read_table(Path("t.csv")).rows == [(2, "René", "")]
    assert "is read as windows-1252; if that is wrong, give --encoding" in capsys.readouterr().err


@pytest.mark.usefixtures("no_earlier_secrets")
def test_a_table_in_a_named_encoding_marks_and_traces(cli, refused):
    Path("t.csv").write_text(f"mark\n{RUSSIAN}\n", "cp1251")
    assert cli(*HIDE, "--encoding", "cp1251", "--survive", "none").status == 0
    out = cli("reveal", f"out/{RUSSIAN}", "--among", "t.csv", "--encoding", "cp1251", *REVEAL).out
    [secret] = json.loads(out)["files"][0]["secrets"]
    assert (secret["text"], secret["p_value"] < 1e-6) == (RUSSIAN, True)
    assert "applies only to --among" in refused("reveal", "a.png", "--encoding", "cp1251")


@pytest.mark.parametrize(
    ("sighting", "words"),
    [
        (Sighting((0, 0, 288, 224), "this photo"), "was made for this photo"),
        (Sighting((9, 9, 99, 99), "this photo"), "was made for the part in the box (9, 9, 99, 99)"),
        (
            Sighting((0, 0, 288, 224), "unsure", changed=((1, 2, 3, 4),)),
            "cannot be tied to this photo, or told from a copied one, "
            "and shows a change at (1, 2, 3, 4)",
        ),
    ],
)
def test_a_remark_claims_no_more_than_the_mark_shows(cli, monkeypatch, sighting, words):
    found = Revealed(Mark("A1", sighting), "mark-2", picture_size=(288, 224))
    monkeypatch.setattr("stego.cli.reveal.reveal_file", lambda *_: ([found], []))
    assert cli("reveal", "a.png").err == f"a.png: the mark 'A1' {words}\n"
