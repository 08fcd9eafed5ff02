"""`--file`, long texts and `--survive`."""

import json
import random
from pathlib import Path

import pytest
from PIL import Image

import stego
from stego.secrets import NamedBytes

from helpers import after, photo, psnr, screenshot

COVER, SECRET = photo(3, (400, 288)), photo(19, (96, 64))
CONTENT = random.Random(0).randbytes(600)
SHRUNK = "resize:0.8+jpeg:80"


@pytest.fixture(autouse=True)
def _inputs(_own_folder):
    COVER.save("cover.png")
    SECRET.save("secret.png")
    Path("plan é.zip").write_bytes(CONTENT)


@pytest.mark.slow
def test_a_file_comes_back_exactly_under_its_name(cli, refused):
    status, _, err = cli("hide", "cover.png", "--file", "plan é.zip", "-o", "c.jpg")
    assert "file exact, outlasts chat" in err
    after("chat", Image.open("c.jpg")).save("sent.png")
    reveal = ["reveal", "sent.png"]
    assert (status, cli(*reveal, "-o", "out", "--json", "r.json").status) == (0, 0)
    assert Path("out/plan é.zip").read_bytes() == CONTENT
    [secret] = json.loads(Path("r.json").read_text())["files"][0]["secrets"]
    assert secret.items() >= {"kind": "file", "name": "plan é.zip", "bytes": 600}.items()
    assert "already exists" in refused(*reveal, "-o", "out")
    assert "say where to save it" in refused(*reveal)
    assert cli(*reveal, "-o", "mine.bin").status == 0
    assert Path("mine.bin").read_bytes() == CONTENT


def test_a_name_cannot_lead_out_of_the_folder_or_over_another_file(cli, tmp_path):
    for number, name in enumerate(["../../up.txt", "C:\\x\\up.txt", "link"]):
        stego.hide(COVER, NamedBytes(bytes([number]), name), model="file", survive="none").save(
            f"{number}.png"
        )
    Path("a/out").mkdir(parents=True)
    Path("a/out/link").symlink_to(tmp_path / "outside")
    before = set(tmp_path.rglob("*"))
    flags = ["-o", "a/out", "--force", "--model", "file"]
    assert cli("reveal", "0.png", "1.png", "2.png", *flags).status == 2
    new = {str(x.relative_to(tmp_path)): x.read_bytes() for x in set(tmp_path.rglob("*")) - before}
    assert new == {"a/out/up.txt": b"\0", "a/out/up-2.txt": b"\1"}


def test_a_long_text_is_printed(cli):
    text = "Grüße, 世界. " * 200
    assert "text exact" in cli("hide", "cover.png", "--text", text, "-o", "c.png").err
    assert cli("reveal", "c.png")[:2] == (0, text)


@pytest.mark.slow
def test_a_secret_that_does_not_fit_is_refused_with_a_room_that_is_true(cli, refused):
    Path("big").write_bytes(random.Random(0).randbytes(50_000))
    hide = ["hide", "cover.png", "--file", "big", "--survive", SHRUNK, "-o", "c.png"]
    message = refused(*hide)
    assert "the file has 50,000 bytes" in message
    room = int(message.split("room for ")[1].split()[0].replace(",", ""))
    Path("big").write_bytes(Path("big").read_bytes()[:room])
    assert cli(*hide).status == 0


@pytest.mark.slow
def test_a_secret_that_fits_but_never_reads_back_is_refused(cli, monkeypatch):
    for writer in ("file.writer.GridWriter", "mark.v2.writer.Mark2Writer"):
        monkeypatch.setattr(f"stego.formats.{writer}.candidates", lambda *_: ())
    monkeypatch.setattr("stego.formats.mark.v2.writer.Mark2Writer.proven_room", lambda *_, **__: 0)
    status, _, err = cli("hide", "cover.png", "--file", "plan é.zip", "-o", "c.png")
    assert (status, "the file does not outlast chat; try" in err) == (2, True)
    assert not Path("c.png").exists()


def test_a_smaller_secret_gives_a_fainter_container():
    model = stego.load("file")
    psnrs = [
        psnr(model.hide(COVER, random.Random(0).randbytes(n), survive="jpeg:80"), COVER)
        for n in (1500, 600, 20)
    ]
    assert 41 <= psnrs[0] < psnrs[1] < psnrs[2]


def test_a_tiny_secret_is_not_so_faint_that_it_has_no_margin():
    model = stego.load("file")
    container = model.hide(photo(3, (1024, 768)), CONTENT[:200], survive="resize:0.6+jpeg:70")
    assert model.reveal(after("resize:0.55:bilinear+jpeg:70", container)) == CONTENT[:200]


@pytest.mark.parametrize("secret", [b"", CONTENT, "noon", SECRET], ids=lambda x: type(x).__name__)
@pytest.mark.slow
def test_python_gives_back_the_type_that_went_in(secret):
    model = stego.load("file")
    sent = after(SHRUNK, model.hide(COVER, secret, 38, key="k", survive=SHRUNK))
    revealed = model.reveal(sent.transpose(Image.Transpose.ROTATE_90), "k")
    if isinstance(secret, Image.Image):
        assert psnr(revealed.resize(secret.size), secret) > 26
    else:
        assert (type(revealed), revealed) == (type(secret), secret)
    with pytest.raises(stego.NothingFound):
        model.reveal(sent, "other")


@pytest.mark.parametrize("cover", ["white", "black", "grey", "page"])
@pytest.mark.slow
def test_flat_covers_and_pages_hold_a_file(cli, cover):
    image = screenshot() if cover == "page" else Image.new("RGB", (640, 360), cover)
    image.save("cover.png")
    Path("a").write_bytes(CONTENT[:100])
    flags = ["--model", "file", "--survive", SHRUNK]
    assert cli("hide", "cover.png", "--file", "a", *flags, "-o", "c.png").status == 0
    container = Image.open("c.png")
    assert psnr(container, image) >= 41
    assert stego.load("file").reveal(after(SHRUNK, container)) == CONTENT[:100]


@pytest.mark.parametrize(
    ("spec", "blur", "model"), [(SHRUNK, 0, "file-2"), ("jpeg:80", 6, "mark-2")]
)
@pytest.mark.slow
def test_a_picture_takes_the_faintest_model_that_brings_it_back_well(cli, spec, blur, model):
    after(f"blur:{blur}", SECRET).save("secret.png")
    hide = ["hide", "cover.png", "--secret", "secret.png", "-o", "c.png"]
    assert cli(*hide, "--survive", spec).status == 0
    [found] = stego.reveal_all(after(spec, Image.open("c.png")))
    assert (found.kind, found.model) == ("picture", model)


@pytest.mark.parametrize(
    ("secret", "spec"),
    [
        (["--text", "noon"], "crop:0.02"),
        (["--file", "plan é.zip"], "crop:0.03"),
        (["--mark", "noon"], "resize:0.1"),
        (["--secret", "secret.png", "--model", "picture"], SHRUNK),
    ],
)
@pytest.mark.slow
def test_a_secret_that_would_not_survive_is_not_written(cli, secret, spec):
    status, _, err = cli("hide", "cover.png", *secret, "--survive", spec, "-o", "c.png")
    assert (status, spec in err, Path("c.png").exists()) == (3, True, False)


def test_a_wrong_spec_is_refused(refused):
    hide = ["hide", "cover.png", "--text", "noon", "-o", "c.png"]
    assert "there is no attack 'chta'" in refused(*hide, "--survive", "chta")


@pytest.mark.slow
def test_evaluate_makes_the_containers_for_what_they_must_survive(cli):
    flags = ["--images", "cover.png", "--strength", 36, "--survive", "jpeg:90", "--json", "r.json"]
    assert cli("evaluate", "--checkpoint", "file", *flags, "--attack", "jpeg:90", "jpeg:50")[0] == 0
    result = json.loads(Path("r.json").read_text())
    assert [each["found"] for each in result["attacks"].values()] == [1, 0]
    assert (result["survive"], result["container"]["psnr"] >= 36) == ("jpeg:90", True)
