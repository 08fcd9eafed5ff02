"""What `hide` does when nobody names a model or an attack."""

import random
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

import stego
from stego.attacks.app_chains import CHAT_CHAINS
from stego.formats.requirements import promised_edits
from stego.secrets import Text
from stego.signal import keys

from helpers import after, photo, psnr, reopened, screenshot

COVER, SECRET, KEY = photo(3, (320, 256)), photo(19, (96, 64)), "a few words"
FLAGS = {
    "picture": ["--secret", "secret.png"],
    "text": ["--text", "noon"],
    "mark": ["--mark", "ANN-0042"],
    "file": ["--file", "a.bin"],
}


@pytest.fixture(autouse=True)
def _inputs(_own_folder):
    COVER.save("cover.png")
    SECRET.save("secret.png")
    Path("a.bin").write_bytes(random.Random(0).randbytes(100))


def drawn_case(seed):
    """Goes round the kinds and the two ways of hiding, and draws the rest."""
    chance = random.Random(seed)
    kind = ["picture", "text", "long text", "file", "mark"][seed % 5]
    width = chance.randint(*([256, 640] if seed < 10 else [1281, 1440]))
    size = (width, max(256, round(width * chance.uniform(0.45, 1))))[:: chance.choice([1, -1])]
    covers = [photo(chance.randrange(28), size)] * 4
    cover = chance.choice([*covers, screenshot(size), Image.new("RGB", size, "skyblue")])
    secret = {
        "picture": photo(chance.randrange(28), (chance.randint(16, 160), chance.randint(16, 160))),
        "text": "é" * chance.randint(1, 42),
        "long text": chance.randbytes(chance.randint(50, 200)).hex(),
        "file": chance.randbytes(round(2 ** chance.uniform(0, 8))),
        "mark": "M" * chance.randint(1, 24),
    }[kind]
    return kind, cover, secret, chance.choice([None, KEY, KEY]), chance.choice([".jpg", ".png"])


def hidden_by_command(cli, kind, cover, secret, key, name):
    cover.save("cover.png", compress_level=1)
    if kind == "picture":
        secret.save("secret.png")
    elif kind == "file":
        Path("a.bin").write_bytes(secret)
    flags = FLAGS[kind] if kind in ("picture", "file") else [f"--{kind.split()[-1]}", secret]
    status, _, err = cli("hide", "cover.png", *flags, "-o", name, *["--key", key] * bool(key))
    assert status == (0 if Path(name).exists() else 2), err


def hidden_in_python(cli, kind, cover, secret, key, name):
    with suppress(stego.InputError):
        if kind == "mark":
            stego.load("mark").hide(cover, secret, key=key).save(name)
        else:
            stego.hide(cover, secret, key=key).save(name)


@pytest.mark.parametrize(
    "seed", [1, 2, *(pytest.param(x, marks=pytest.mark.slow) for x in (0, *range(3, 15)))]
)
def test_whatever_is_accepted_comes_through_chat_and_only_with_its_key(cli, seed):
    kind, cover, secret, key, suffix = drawn_case(seed)
    hide = hidden_in_python if seed % 2 else hidden_by_command
    hide(cli, kind, cover, secret, key, f"c{suffix}")
    if not Path(f"c{suffix}").exists():
        assert len(set(cover.resize((9, 9)).convert("HSV").getchannel("S").tobytes())) == 1
        return  # A page of text or a flat colour may be refused, and a photo may not.
    container = Image.open(f"c{suffix}").convert("RGB")
    [found] = stego.reveal_all(after("chat", container), key)
    model = stego.load(found.model)
    for each in (
        found.secret,
        model.reveal(after(list(CHAT_CHAINS)[1 + seed % 7], container), key),
    ):
        assert psnr(each.resize(secret.size), secret) >= 20 if kind == "picture" else each == secret
    if key:
        assert stego.reveal_all(container) == []


@pytest.mark.parametrize("kind", FLAGS)
@pytest.mark.slow
def test_the_result_says_that_a_key_encrypts_and_that_it_outlasts_chat(cli, kind):
    err = cli("hide", "cover.png", *FLAGS[kind], "-o", "c.png", "--key", KEY).err
    assert err.endswith("outlasts chat; encrypted\n")
    for key in ([], ["--key", "another"]):
        of_cover, of_container = (
            cli("reveal", x, "--json", "-", *key) for x in ("cover.png", "c.png")
        )
        assert str(of_container) == str(of_cover).replace("cover.png", "c.png")


@pytest.mark.slow
def test_nor_does_a_file_that_is_too_large_for_a_mark_show_without_its_key():
    content = random.Random(0).randbytes(1500)
    container = stego.hide(COVER, content, key=KEY, survive="jpeg:80")
    assert [(x.model, x.secret) for x in stego.reveal_all(container, KEY)] == [("file-2", content)]
    for key in (None, "k"):
        with pytest.raises(stego.NothingFound) as error:
            stego.reveal(container, key, model="file")
        assert error.type is stego.NothingFound


@pytest.mark.slow
def test_the_result_says_open_or_scrambled(cli):
    assert "; open" in cli("hide", "cover.png", *FLAGS["text"], "-o", "a.png").err
    named = ["--model", "picture", "--key", KEY]
    assert (
        "only scrambled" in cli("hide", "cover.png", *FLAGS["picture"], *named, "-o", "b.png").err
    )
    for flags, advice in [([], "if the sender used one, enter it"), (["--key", "k"], "check it")]:
        for model in ([], ["--model", "picture"]):
            status, _, err = cli("reveal", "b.png", "-o", "out.png", *flags, *model)
            assert (status, advice in err.split(". ")[0]) == (1, True)


def test_an_empty_key_in_the_environment_is_refused(refused, monkeypatch):
    monkeypatch.setenv("STEGO_KEY", "")
    assert "STEGO_KEY is empty" in refused("hide", "cover.png", "--text", "a", "-o", "c.png")
    assert "STEGO_KEY is empty" in refused("reveal", "cover.png")


@pytest.mark.slow
def test_what_does_not_fit_is_refused_with_a_room_and_a_spec_that_are_true(cli, refused):
    content, hide = random.Random(0).randbytes(2500), ["hide", "cover.png", "--file", "a.bin"]
    Path("a.bin").write_bytes(content)
    message = refused(*hide, "-o", "c.png")
    assert "the file has 2,500 bytes, and to outlast chat" in message
    spec = re.search(r"It fits with --survive (\S+),", message)[1]
    assert cli(*hide, "--survive", spec, "-o", "mild.png").status == 0
    room = int(re.search(r"room for ([\d,]+) bytes", message)[1].replace(",", ""))
    Path("a.bin").write_bytes(content[:room])
    assert (room > 500, cli(*hide, "-o", "c.png").status) == (True, 0)


@pytest.mark.slow
def test_a_file_model_that_is_named_says_so_when_it_steps_down():
    with pytest.warns(UserWarning, match="room only to outlast jpeg:[89].*, not chat"):
        stego.load("file").hide(COVER, random.Random(0).randbytes(2500))


@pytest.mark.slow
def test_a_picture_that_would_lose_its_detail_is_refused(cli, refused):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (80, 80), "B")).save("secret.png")
    message = refused("hide", "cover.png", *FLAGS["picture"], "-o", "c.png")
    assert float(re.search(r"come back at ([\d.]+) dB", message)[1]) < 20
    assert "--model file-2 to hide it as it is" in message
    milder = ["--survive", re.search(r"It fits with --survive (\S+),", message)[1]]
    assert cli("hide", "cover.png", *FLAGS["picture"], "-o", "mild.png", *milder).status == 0
    assert cli("hide", "cover.png", *FLAGS["picture"], "-o", "c.png", "--model", "file-2")[0] == 0


@pytest.mark.parametrize("model", [None, "picture"])
@pytest.mark.parametrize(("ink", "ground"), [(255, 0), (0, 255)])
@pytest.mark.slow
def test_a_logo_is_laid_on_a_ground_that_shows_it(model, ink, ground):
    logo = Image.new("RGBA", (64, 64))
    ImageDraw.Draw(logo).ellipse((16, 16, 48, 48), (ink, ink, ink, 255))
    revealed = stego.reveal(stego.hide(COVER, logo, model=model), model=model).convert("L")
    assert [revealed.getpixel((x, x)) for x in (32, 4)] == pytest.approx([ink, ground], abs=30)


@pytest.mark.parametrize("model", [[], ["--model", "message"]], ids=["default", "named"])
@pytest.mark.slow
def test_a_cut_out_that_would_lose_its_text_on_white_is_refused(cli, model):
    cut_out, alpha = COVER.copy(), Image.new("L", COVER.size)
    alpha.paste(255, (80, 64, 240, 192) if model else (140, 110, 170, 140))
    cut_out.putalpha(alpha)
    cut_out.save("cut.png")
    hide = ["hide", "cut.png", "--text", "noon", *model, "-o"]
    status, _, err = cli(*hide, "c.png")
    assert (status, Path("c.png").exists()) == (3 if model else 2, False)
    assert all(each in err for each in ("laid on white", "--survive none", "a .jpg"))
    assert cli(*hide, "c.png", "--survive", "none").status == cli(*hide, "c.jpg").status == 0


@pytest.mark.slow
def test_a_refusal_names_the_users_kind_and_no_strength_that_would_fail_too(cli):
    hide = ["hide", "cover.png", "--survive", "resize:0.1+jpeg:5", "-o", "c.png"]
    assert "the picture does not outlast" in cli(*hide, *FLAGS["picture"]).err
    assert cli(*hide, *FLAGS["text"]).err.endswith("; try a milder attack for it to outlast\n")


@pytest.mark.slow
def test_python_allows_for_pillows_plain_save():
    content = random.Random(0).randbytes(700)
    for survive in (None, "chat"):
        saved = reopened(stego.hide(COVER, content, survive=survive), "JPEG")
        assert stego.reveal(after("chat", saved)) == content


@pytest.mark.slow
def test_python_never_picks_between_two_secrets_of_a_kind():
    old = stego.hide(photo(3, (512, 384)), "old", "strong", model="message")
    both = stego.hide(old, "new " * 30, "subtle", survive="none")
    assert {each.secret for each in stego.reveal_all(both)} == {"old", "new " * 30}
    with pytest.raises(stego.StegoError, match="holds 2 texts"):
        stego.reveal(both)


@pytest.mark.slow
def test_nor_between_two_marks():
    model, both = stego.load("mark"), Image.new("RGB", (768, 384))
    for number, text in enumerate(["left", "right"]):
        both.paste(model.hide(photo(3 + number, (384, 384)), text), (384 * number, 0))
    for reveal in (model.reveal, stego.reveal):
        with pytest.raises(stego.StegoError, match="holds 2 marks"):
            reveal(both)


@pytest.mark.slow
def test_a_psnr_may_be_text_and_a_model_may_be_loaded():
    model = stego.load("mark")
    container = stego.hide(COVER, "a", "40", model=model)
    assert psnr(container, COVER) == pytest.approx(40.03, abs=0.03)
    assert [each.secret for each in stego.reveal_all(container, model=model)] == ["a"]
    assert stego.score(model, "cover.png", "none", strength="40")["strength"] == 40


@pytest.mark.slow
def test_a_key_with_a_fixed_salt_is_stretched_once(monkeypatch):
    calls, scrypt, model = [], keys.Scrypt, stego.load("mark")
    monkeypatch.setattr(keys, "Scrypt", lambda *x: calls.append(x) or scrypt(*x))
    for text in "ab":
        assert model.reveal(model.hide(COVER, text, key="used nowhere else"), "used nowhere else")
    assert len(calls) == 1


@pytest.mark.slow
def test_a_strip_that_chat_would_crush_is_refused_without_many_trials(monkeypatch):
    scheme, stages = stego.load("file").scheme, []
    run = scheme.runtime.run
    monkeypatch.setattr(scheme.runtime, "run", lambda *x: stages.append(x[0]) or run(*x))
    strip = Image.fromarray(np.tile(COVER, (1, 16, 1)))
    with pytest.raises(stego.InputError, match="It fits with --survive jpeg:70"):
        stego.hide(strip, bytes(range(60)))
    assert stages.count("filter") <= 8


@pytest.mark.slow
def test_a_short_text_outlasts_what_is_promised_or_hide_says_which_it_does_not(recwarn):
    text, specs = (
        random.Random(0).randbytes(20).hex(),
        ["resize:0.5+jpeg:70", "resize:0.5", "jpeg:50", "webp:75"],
    )
    for cover in (photo(3, (640, 512)), screenshot((640, 512), font_size=11)):
        recwarn.clear()
        container = stego.hide(cover, text)
        said = [
            spec
            for each in recwarn
            for spec in str(each.message).split("outlast ")[-1].split(" or ")
        ]
        lost = [x for x in specs if not stego.reveal_all(after(x, container), model="mark-2")]
        assert set(lost) <= set(said) <= {*specs, *promised_edits(Text(text))}
    assert lost
