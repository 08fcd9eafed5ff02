"""Models of bits beside each other: equal PSNR, detection, curves, tampering and the tables."""

import csv
import json
import math
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import stego
from stego.formats.chosen_bits import the_bits_in
from stego.lab.evaluation.intervals import interval
from stego.lab.evaluation.journal import Journal
from stego.lab.scorers.equal_psnr import at_psnr
from stego.lab.scorers.payloads import p_value
from stego.secrets import Mark, Text

from helpers import files_in, photo, psnr, same_pixels, set_flags, write_photos

pytestmark = pytest.mark.usefixtures("unregister")

SIDE, BITS = 64, 32
PATTERNS = np.random.default_rng(0).choice([-1, 1], (BITS, SIDE, SIDE))


class Spread:
    def hide(self, cover, bits):
        change = np.tensordot(2 * bits - 1, PATTERNS, 1)[..., None]
        return Image.fromarray((np.asarray(cover) + change).clip(0, 255).astype("B"))

    def reveal(self, container):
        grey = np.asarray(container.convert("L").resize((SIDE, SIDE)), float)
        return np.tensordot(PATTERNS, (grey - np.roll(grey, 1, 0)).clip(-9, 9), 2)


def method(name="spread", bits=BITS, **parts):
    stego.register_method(name, bits=bits)(type("Method", (Spread,), parts))
    return name


def scored(name, photos, attacks="none", **options):
    return stego.score(stego.load(name), photos, attacks, size=SIDE, **options)


@pytest.fixture
def evaluate(photos):
    return "evaluate", "--images", photos, "--size", SIDE, "--checkpoint"


def test_a_methods_figures_are_of_its_payload(photos):
    result = scored(method(), photos, ["none", "flip"], payload_bits=8)
    clean, flipped = result["attacks"].values()
    assert (result["payload_bits"], result["fpr"]) == (BITS, 0.001)
    assert min(result["hide_ms"], result["reveal_ms"]) > 0
    assert (clean["bit_accuracy"], clean["exact"], clean["tpr"]) == (1, 1, 1)
    assert (flipped["exact"], flipped["tpr"]) == (0, 0)
    low, high = flipped["intervals"]["bit_accuracy"]
    assert 0.3 < low < 0.5 < high < 0.7
    assert clean["intervals"]["tpr"] == pytest.approx([0.7225, 1], abs=1e-4)
    assert "raw_bit_accuracy" not in clean


@pytest.mark.parametrize(("name", "count"), [("mark-2", 48), ("mark-1", 30), ("message-1", 5)])
def test_a_coded_model_has_the_payload_asked_for_and_raw_bits_apart(name, count):
    photo(3, (320, 256)).save("a.png")
    result = stego.score(stego.load(name), "a.png", ["jpeg:70", "noise:0.5"], payload_bits=count)
    kept, lost = result["attacks"].values()
    assert (result["payload_bits"], result["size"]) == (count, 256 * (name == "message-1"))
    assert (kept["bit_accuracy"], kept["exact"], kept["tpr"]) == (1, 1, 1)
    assert lost["exact"] == 0
    assert lost["raw_bit_accuracy"] < 0.7 < kept["raw_bit_accuracy"] <= 1


@pytest.mark.slow
def test_a_file_model_hides_so_many_bits_and_a_refused_cover_is_no_perfect_container():
    photo(3, (640, 480)).save("a.png")
    photo(3, (256, 256)).save("b.png")
    options = {"payload_bits": 16_000, "survive": "jpeg:80", "keyed": True, "quality": 98}
    result = stego.score(stego.load("file"), ["a.png", "b.png"], "none", **options)
    assert (result["refused"], result["attacks"]["none"]["exact"]) == (1, 0.5)
    assert 38 < result["container"]["psnr"] < 50


@pytest.mark.parametrize("wanted", [30, 42.5, 55])
@pytest.mark.parametrize("levels", [1, 9])
def test_any_change_is_scaled_to_the_psnr(wanted, levels):
    cover, signs = photo(2), np.random.default_rng(0).choice([-1, 1], (SIDE, SIDE, 1))
    container = Image.fromarray((np.asarray(cover) + levels * signs).clip(0, 255).astype("B"))
    scaled = at_psnr(container, cover, wanted)
    assert psnr(scaled, cover) == pytest.approx(wanted, abs=0.02)
    assert ((np.asarray(scaled, int) - np.asarray(cover)) * signs).min() >= 0


def test_models_of_every_kind_meet_at_one_psnr(photos, trained):
    for name in (method(), "lsb", trained, "mark"):
        result = stego.score(
            stego.load(name),
            [*photos.iterdir()][:1],
            "none",
            size=64 + 64 * (name == "mark"),
            psnr=41,
        )
        assert result["container"]["psnr"] == pytest.approx(41, abs=0.02)


def test_p_values_are_the_binomial_tail():
    for count, right in [(1, 1), (32, 0), (32, 26), (48, 48), (2048, 1100)]:
        tail = sum(math.comb(count, n) for n in range(right, count + 1)) / 2**count
        assert p_value(np.arange(count) < right) == pytest.approx(tail)


def test_an_interval_covers_the_true_share_even_if_whole_photos_fail():
    random = np.random.default_rng(0)
    draws = np.where(random.random((400, 24)) < 0.1, 0.5, 1)
    assert np.mean([low <= 0.95 <= high for low, high in (interval([*x], 48) for x in draws)]) > 0.9
    assert interval([0.5] * 3, 32) == pytest.approx([0.4, 0.6], abs=0.005)
    assert interval([0] * 24) == pytest.approx([0, 0.138], abs=1e-3)


def remember(self, cover, bits):
    self.bits = bits
    return cover


@pytest.mark.parametrize(
    "reveal", [lambda self, _: np.ones(BITS), lambda self, _: self.bits], ids=["biased", "memory"]
)
def test_a_method_that_ignores_the_photo_gains_nothing(reveal):
    covers = write_photos(Path("many"), 28)
    result = scored(method(hide=remember, reveal=reveal), covers, fpr=0.1, unmarked=100)
    assert result["attacks"]["none"]["tpr"] <= 0.2
    assert (result["unmarked"]["photos"], result["unmarked"]["are_enough"]) == (100, True)


def test_the_output_says_when_the_rate_is_unconfirmed_or_out_of_reach(cli, evaluate):
    short = method("short", 4, hide=remember, reveal=lambda *_: np.ones(4))
    out = cli(*evaluate, method(), short, "--attack", "none").out
    assert "Too few unmarked photos" in out
    assert "short: 0 of 10 unmarked photos pass" in out
    assert out.count("bits cannot be detected") == 1
    assert "Too few" not in cli(*evaluate, "spread", "--attack", "none", "--fpr", 0.1).out


def test_a_fixed_pattern_can_be_copied_and_averaged_away(photos):
    tampered = scored(method(), photos, tamper=["copy", "average"])["tampering"]
    assert (tampered["copied"]["tpr"], tampered["averaged"]["tpr"]) == (1, 0)
    pictures = scored("lsb", photos, tamper="copy")
    assert pictures["tampering"]["copied"]["psnr"] < pictures["attacks"]["none"]["psnr"] - 10


@pytest.mark.slow
def test_only_a_keyed_mark_cannot_be_copied():
    covers = write_photos(Path("two"), 2, (384, 288))
    results = [
        stego.score(stego.load("mark"), covers, "none", tamper="copy", keyed=x)
        for x in (False, True)
    ]
    assert [each["tampering"]["copied"]["tpr"] for each in results] == [1, 0]
    assert [each["attacks"]["none"]["tpr"] for each in results] == [1, 1]


@pytest.mark.slow
def test_the_folder_has_tables_that_agree_and_each_curve(cli, evaluate):
    curves = "--curve", "jpeg=90,5", "crop:{}+jpeg:80=1,0.5", "psnr=30,55"
    odd = method("a_b")
    assert (
        cli(*evaluate, odd, "lsb", *curves, "--tamper", "-o", "out", "--json", "r.json").status == 0
    )
    stems = ["curve_jpeg", "curve_crop+jpeg-80", "quality_psnr"]
    expected = [f"{x}.{y}" for x in stems for y in ("pdf", "svg")]
    expected += [f"{x}.{y}" for x in ("summary", "image_hiding") for y in ("csv", "md", "tex")]
    assert {path.name for path in Path("out").iterdir()} == set(expected)
    result = json.loads(Path("r.json").read_text())["models"][odd]
    assert list(result["attacks"]) == ["jpeg:90", "jpeg:5", "crop:1+jpeg:80", "crop:0.5+jpeg:80"]
    strong, faint = result["by_psnr"]
    assert strong["attacks"]["jpeg:90"]["tpr"] > faint["attacks"]["jpeg:90"]["tpr"]
    with open("out/summary.csv", encoding="utf-8-sig") as file:
        own, _, fainter, lsb, *_ = csv.DictReader(file)
    assert (fainter["model"], round(float(fainter["container_psnr"]))) == ("a_b at 55 dB", 55)
    share = result["attacks"]["jpeg:5"]["bit_accuracy"]
    assert (
        float(own["jpeg:5_bit_accuracy_low"])
        < float(own["jpeg:5_bit_accuracy"])
        == pytest.approx(share)
    )
    assert (own["payload_bits"], own["copied_tpr"], lsb["copied_tpr"]) == ("32", "1", "")
    assert all(
        f"{100 * share:.2f}" in Path("out", x).read_text() for x in ("summary.md", "summary.tex")
    )
    if shutil.which("pdflatex"):
        assert "Overfull" in typeset("", r"\input{out/summary.tex}")
        with_a_figure = r"\input{out/summary.tex}\noindent\rule{\linewidth}{1cm}"
        assert "Overfull" not in typeset(r"\usepackage{graphicx}", with_a_figure)


def typeset(preamble, body):
    Path("p.tex").write_text(
        rf"\documentclass{{article}}{preamble}\begin{{document}}{body}\end{{document}}"
    )
    return subprocess.check_output(["pdflatex", "-halt-on-error", "p.tex"], text=True)


def test_a_stopped_evaluation_goes_on_and_a_finished_one_starts_afresh(cli, evaluate):
    calls = []

    def hide(self, cover, bits):
        calls.append(bits)
        if len(calls) in (6, 19):  # Each run also hides once for the fingerprint.
            raise KeyboardInterrupt
        return Spread.hide(self, cover, bits)

    command = *evaluate, method(hide=hide), "-o", "out", "--csv", "each.csv", "--attack"
    assert cli(*command, "jpeg:20").status == 130
    with open("out/unfinished.jsonl", "a") as file:
        file.write('\n["cut sho')
    status, _, err = cli(*command, "jpeg:20")
    assert (status, len(calls)) == (0, 13)
    assert "Scoring spread" in err
    assert "4 scores from before the stop" in err
    resumed = Path("each.csv").read_bytes()
    assert cli(*command, "jpeg:30").status == 130
    assert (cli(*command, "jpeg:20").status, len(calls)) == (0, 30)
    assert Path("each.csv").read_bytes() == resumed


@pytest.fixture
def stopped(cli, monkeypatch):
    """Runs an evaluation into the folder `resumed`, and stops it after four photos."""
    add = Journal._add

    def stopping(journal, digest, score):
        if score.cover.endswith("04.png"):
            raise KeyboardInterrupt
        add(journal, digest, score)

    def run(*command):
        with monkeypatch.context() as patch:
            patch.setattr(Journal, "_add", stopping)
            assert cli(*command, "-o", "resumed").status == 130

    return run


def test_a_method_whose_own_file_has_changed_is_scored_afresh(cli, evaluate, stopped):
    def reveal(self, container):
        return int(Path("sign.txt").read_text()) * Spread.reveal(self, container)

    command = *evaluate, method(reveal=reveal), "--attack", "none"
    Path("sign.txt").write_text("-1")
    stopped(*command)
    Path("sign.txt").write_text("1")
    assert cli(*command, "-o", "resumed", "--json", "r.json").status == 0
    assert json.loads(Path("r.json").read_text())["attacks"]["none"]["exact"] == 1


@pytest.mark.parametrize(
    ("test", "replaced"), [("average", "09.png"), ("average", "08.png"), ("copy", "04.png")]
)
def test_a_resumed_evaluation_equals_a_fresh_one_after_another_photo_was_replaced(
    cli, stopped, test, replaced
):
    def hide(self, cover, bits):
        """Its change depends on the cover, so that each photo moves the mean."""
        return Image.blend(Spread.hide(self, cover, bits), cover.rotate(90), 0.2)

    covers = write_photos(Path("covers"), 10)
    command = "evaluate", "--checkpoint", method(hide=hide), "--images", covers, "--size", SIDE
    command += "--attack", "none", "--tamper", test
    stopped(*command)
    photo(15).save(covers / replaced)
    status, _, err = cli(*command, "-o", "resumed", "--csv", "resumed.csv")
    assert (status, "2 scores from before the stop" in err) == (0, True)
    cli(*command, "--csv", "fresh.csv")
    assert Path("resumed.csv").read_text("utf-8") == Path("fresh.csv").read_text("utf-8")


def test_anothers_files_are_not_replaced(refused, evaluate):
    Path("out").mkdir()
    for name in ("summary.csv", "summary.tex", "curve_jpeg.pdf"):
        Path("out", name).write_text("mine")
        assert "already exists" in refused(*evaluate, "lsb", "-o", "out")
        assert [*files_in(Path("out")).values()] == [b"mine"]
        Path("out", name).unlink()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--psnr", "nan"], "--psnr should be"),
        (["--fpr", "0"], "--fpr should be"),
        (["--payload-bits", "0"], "--payload-bits should be"),
        (["--payload-bits", "300"], "300 bits is more than"),
        (["--curve", "jpeg"], "ATTACK=V1,V2"),
        (["--curve", "jpeg=90,x"], "ATTACK=V1,V2"),
        (["--curve", "jpeg=900"], "jpeg:900"),
        (["--curve", "psnr=400"], "--psnr should be"),
    ],
)
def test_wrong_terms_are_refused(refused, evaluate, flags, cause):
    assert cause in refused(*evaluate, "mark-1", *flags)


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"reveal": lambda *_: np.ones(BITS - 1)}, "shape (32,), not (31,)"),
        ({"reveal": lambda *_: torch.ones(1, BITS, requires_grad=True)}, "not (1, 32)"),
        ({"reveal": lambda *_: np.full(BITS, np.nan)}, "not NaN"),
        ({"reveal": lambda *_: None}, "not NoneType"),
        ({"reveal": lambda *_: "01" * 16}, "not str"),
        ({"hide": lambda *_: photo(0, (32, 32))}, "cover's size, (64, 64), not (32, 32)"),
        ({"hide": lambda self, cover, _: np.asarray(cover)}, "PIL image from hide, not ndarray"),
        ({"hide": lambda *_: Image.new("F", (SIDE, SIDE), math.nan)}, "not NaN"),
    ],
)
def test_a_method_that_returns_the_wrong_thing_gets_one_message(refused, evaluate, parts, cause):
    message = refused(*evaluate, method(**parts), "-o", "out")
    assert "the method 'spread' should return" in message
    assert cause in message


def test_a_method_of_bits_serves_the_other_commands(cli, refused, photos):
    photo(3).save("cover.png")
    model = "--model", method()
    assert cli("hide", "cover.png", "--text", "0110", *model, "-o", "c.png").status == 0
    assert cli("reveal", "c.png", *model).out.strip() == "0110" * 8
    assert "as 0s and 1s" in refused("hide", "cover.png", "--text", "hi", *model, "-o", "d.png")
    assert "too few for a key" in refused("reveal", "c.png", *model, "--key", "k")
    images = "--images", photos, "--size", SIDE
    assert cli("export", "pictures", "--checkpoint", "spread", *images, "-o", "out").status == 0
    terms = "--psnr", 35, "--curve", "blur=0.5,2", "--tamper", "copy"
    assert cli("report", "spread", *images, *terms, "-o", "r.html").status == 0
    page = Path("r.html").read_text()
    assert all(
        x in page for x in ("scaled to 35 dB", "True positive rate, against blur", "<td>copied")
    )


@pytest.mark.parametrize(
    ("name", "count"),
    [("mark", 1), ("mark", 49), ("mark", 256), ("mark", 701), ("message", 100), ("file", 64)],
)
@pytest.mark.slow
def test_a_coded_model_gives_back_just_the_bits_that_were_chosen(name, count):
    bits, model = np.random.default_rng(count).integers(2, size=count), stego.load(name)
    container = model.hide_bits(photo(3, (384, 288)), bits.tolist(), "strong")
    assert np.array_equal(model.reveal_bits(container), bits)


def test_a_model_without_a_code_repeats_a_short_payload():
    model = stego.load(method())
    container = model.hide_bits(photo(3), torch.tensor([1, 0, 0]))
    assert model.reveal_bits(container).tolist() == ([1, 0, 0] * 11)[:BITS]
    assert model.reveal_bits(container, count=3).tolist() == [1, 0, 0]
    for bits in ([], [0, 2], [[0, 1]], "ab", [1] * 33):
        with pytest.raises(stego.InputError, match="bits"):
            model.hide_bits(photo(3), bits)
    with pytest.raises(stego.InputError, match="hides pictures"):
        stego.load("lsb").reveal_bits(container)
    with pytest.raises(stego.NothingFound):
        stego.load("message").reveal_bits(photo(3, (256, 256)))


def test_the_command_takes_the_bits_that_python_reads_by_a_vote(cli, recwarn):
    def hide(self, cover, bits):
        levels = np.array(cover)
        levels[0, :, 0] = 255 * bits
        return Image.fromarray(levels)

    def reveal(self, container):
        return (np.asarray(container)[0, :, 0] > 127) ^ (np.arange(SIDE) < 10)

    name, text = method(bits=SIDE, hide=hide, reveal=reveal), "1011001110001111"
    model = stego.load(name)
    photo(3).save("cover.png")
    command = "hide", "cover.png", "--model", name, "--text"
    assert cli(*command, text, "-o", "c.png").status == 0
    container = Image.open("c.png")
    assert "".join(map(str, model.reveal_bits(container, count=16))) == text
    assert same_pixels(model.hide(photo(3), text), container)
    assert not recwarn.list
    assert cli("reveal", "c.png", "--model", name, "--count", 16).out.strip() == text
    for model_name, count in [(name, 0), (name, SIDE + 1), ("lsb", 16)]:
        assert cli("reveal", "c.png", "--model", model_name, "--count", count).status == 2
    raw = model.reveal_bits(container)
    assert cli("reveal", "c.png", "--model", name).out.strip() == "".join(map(str, raw))
    assert np.mean(raw == list(map(int, text * 4))) == pytest.approx(0.84, abs=0.005)
    status, _, err = cli(*command, text * 4, "-o", "d.png")
    assert (status, "cannot read the secret back" in err) == (3, True)


def test_the_bits_that_every_text_shares_are_not_counted(photos):
    guess = 2.0 * stego.load("message").scheme.encode("a" * 64, None) - 1
    result = scored(method(bits=len(guess), hide=remember, reveal=lambda *_: guess), photos)
    assert result["attacks"]["none"]["bit_accuracy"] == pytest.approx(0.5, abs=0.02)


def test_a_metric_of_an_averaged_picture_is_of_that_picture(photos):
    stego.register_metric("decibels")(psnr)
    averaged = scored("lsb", photos, tamper="average", metrics="decibels")["tampering"]["averaged"]
    assert averaged["decibels"] == pytest.approx(averaged["psnr"])


def test_a_reader_of_plain_bits_votes_and_two_payloads_are_not_guessed_between():
    model = stego.load(method(reveal=lambda *_: np.arange(BITS) < 3))
    assert model.reveal_bits(photo(3), count=2).tolist() == [0, 0]
    with pytest.raises(stego.StegoError, match="several secrets"):
        the_bits_in([Text("noon"), Mark("a")])


@pytest.mark.slow
def test_a_sweep_of_bits_has_the_same_figures_and_curves(cli, refused, photos):
    tiny = {"data.train": photos, "data.image_size": 16, "data.val_size": 16, "model.bits": 12}
    tiny |= {"train.max_steps": 1, "data.batch_size": 2, "device": "cpu", "attacks": "[none]"}
    sweep = "sweep", "--config", "hidden", *set_flags(tiny), "--size", 16, "-o", "out"
    assert cli(*sweep, "--psnr", 35, "--curve", "jpeg=90,50", "--tamper", "copy").status == 0
    with open("out/summary.csv", encoding="utf-8-sig") as file:
        [row] = csv.DictReader(file)
    assert float(row["container_psnr_mean"]) == pytest.approx(35, abs=0.05)
    assert (row["model_payload_bits_mean"], row["fpr"]) == ("12", "0.001")
    assert {"jpeg:50_tpr_mean", "copied_tpr_mean", "model_hide_ms_mean"} <= row.keys()
    assert Path("out/curve_jpeg.pdf").is_file()
    assert "more than" in refused(
        "sweep",
        "--config",
        "message",
        *set_flags({"data.train": photos}),
        "--payload-bits",
        999,
        "-o",
        "b",
    )
