import io
import json
import os
from pathlib import Path
from statistics import fmean, stdev

import pytest
from PIL import Image

import stego
from stego.lab.reporting.history import read_history

from helpers import metric_lines, psnr, tiny_settings, write_photos

MARKUP = "<img src=x onerror=alert(1)>&amp;$_^$\"'" if os.name == "posix" else "&amp;$_^$'"


@pytest.fixture
def opened(browser):
    """Opens a page, which must load nothing else and complain of nothing."""
    page, events = browser.new_page(), []
    page.on("console", lambda message: events.append(message.text))
    page.on("request", lambda request: events.append(request.url))

    def open_page(path):
        url = Path(path).resolve().as_uri()
        page.goto(url)
        assert events == [url]
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        return page

    yield open_page
    page.close()


@pytest.fixture
def run(photos):
    return stego.fit(tiny_settings(photos, "run"))


def rows(page, table):
    cells = (row.locator("td").all_inner_texts() for row in page.locator(f"{table} tr").all())
    return [[cell.strip() for cell in row] for row in cells if row]


@pytest.mark.slow
def test_a_page_compares_runs_and_keeps_names_as_text(cli, opened, run, photos):
    other = stego.fit(tiny_settings(photos, MARKUP, {"train.beta": 0.5}))
    (write_photos(Path("images", MARKUP), 2) / "00.png").rename(f"images/{MARKUP}.png")
    flags = ["--images", "images", "--size", 128, "-o", "r.html"]
    assert cli("report", run, other, "message", *flags)[::2] == (0, "")
    page = opened("r.html")

    summary = rows(page, "#summary")
    assert [row[0][2:] for row in summary] == ["run", MARKUP, "message"]
    figures = stego.score(stego.load(run), "images", "jpeg:80", size=128)["attacks"]["jpeg:80"]
    assert (summary[0][1], summary[0][4]) == ("6", f"{figures['psnr']:.2f} / {figures['ssim']:.3f}")
    assert "%" in summary[2][4]
    assert rows(page, "#differing") == [["train.beta", "0.75", "0.5"]]
    assert {"Hnet's loss", "Secret in validation", "Container against secret"} < set(
        page.locator(".charts figcaption").all_inner_texts()
    )
    captions = page.locator(".pictures figcaption").all_inner_texts()
    assert {f"Secret: {MARKUP}.png", f"Secret: 01.png ({MARKUP})"} & set(captions)
    assert page.locator("script, [onerror]").count() == 0

    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375


@pytest.mark.slow
def test_runs_that_differ_only_in_seed_are_one_row(opened, run, photos):
    runs = [run, stego.fit(tiny_settings(photos, "other", {"seed": 1}))]
    stego.report([*runs, "lsb"], "r.html", images=photos, attacks="flip", size=32)
    ours, theirs = rows(opened("r.html"), "#summary")
    results = [stego.score(stego.load(each), photos, "flip", size=32) for each in runs]
    psnrs = [result["attacks"]["flip"]["psnr"] for result in results]
    assert (ours[0][2:], theirs[0][2:]) == ("run, other", "lsb")
    assert ours[-1].startswith(f"{fmean(psnrs):.2f} ± {stdev(psnrs):.2f}")


@pytest.mark.slow
def test_a_click_or_the_space_bar_flips_between_container_and_cover(cli, opened, trained, photos):
    cli("report", trained, "--images", photos / "00.png", "--size", 64, "-o", "r.html")
    page = opened("r.html")
    flip = page.locator(".flip").first

    def seen():
        picture = Image.open(io.BytesIO(flip.locator("img:visible").screenshot()))
        return flip.inner_text().partition(":")[0].strip(), picture.crop((8, 8, 500, 500))

    first, container = seen()
    flip.click()
    second, cover = seen()
    page.keyboard.press("Space")
    assert (first, second, seen()[0]) == ("Container", "Cover", "Container")
    assert 20 < psnr(container, cover) < 60


def test_a_half_written_last_line_is_left_out_in_silence(cli, run):
    whole = read_history(run / "metrics.jsonl")
    assert whole.curves["loss_r"] == [(x["step"], x["loss_r"]) for x in metric_lines(run, "train")]
    with (run / "metrics.jsonl").open("a") as file:
        file.write('{"version": 1, "kind": "train", "step": 7, "loss_h": 0.')
    assert read_history(run / "metrics.jsonl") == whole
    assert cli("report", run, "--size", 32, "-o", "r.html").status == 0
    page = Path("r.html").read_text(encoding="utf-8")
    assert ("validation photos of run." in page, 'class="note"' in page) == (True, False)


def test_a_run_that_lacks_parts_is_shown_with_what_it_has(cli, run):
    lines = (run / "metrics.jsonl").read_bytes().splitlines(keepends=True)
    not_finite = json.dumps({**json.loads(lines[0]), "loss_h": None, "skipped": True})
    (run / "metrics.jsonl").write_bytes(not_finite.encode() + b"\n\0\xff\n[]\n" + lines[1])
    for path in [*run.glob("*.safetensors"), run / "val.txt"]:
        path.unlink()
    assert cli("report", run, "-o", "r.html").status == 0
    page = Path("r.html").read_text(encoding="utf-8")
    for part in ["2 damaged lines", "1 step skipped", "not scored", "Rnet&#39;s loss"]:
        assert part in page
    (run / "metrics.jsonl").unlink()
    assert cli("report", run, "-o", "r.html").status == 0
    assert "<h2>Training" not in Path("r.html").read_text(encoding="utf-8")


def test_a_long_run_is_averaged_down():
    line = {"version": 1, "kind": "train", "seconds": 0}
    lines = (json.dumps({**line, "step": n + 1, "loss_h": n % 2}) + "\n" for n in range(8000))
    Path("m").write_text("".join(lines))
    assert read_history(Path("m")).curves == {"loss_h": [(n, 0.5) for n in range(50, 8001, 50)]}


def test_a_mistake_gets_one_message(refused, run):
    Path("mine.html").write_text("precious")
    assert "--force" in refused("report", run, "-o", "mine.html")
    assert "should end in .html" in refused("report", run, "-o", "r.pdf")
    assert "nowhere does not exist" in refused("report", "nowhere", "-o", "r.html")
    assert "not on this machine" in refused("report", run, "-o", "r.html", "--device", "tpu")
    (run / "metrics.jsonl").write_text('{"version": 2}\n')
    assert "upgrade stego" in refused("report", run, "-o", "r.html")


def test_the_page_does_not_name_the_home_folder(cli, tmp_path, monkeypatch):
    home = tmp_path.resolve() / "account"
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(home))
    photos = write_photos(home / "photos", 4)
    stego.fit(tiny_settings(photos, home / "run", {"train.max_steps": 1}))
    assert cli("report", home / "run", "--size", 32, "-o", "r.html").status == 0
    page = Path("r.html").read_text(encoding="utf-8")
    assert str(home) not in page
    assert all(str(Path("~", name)) in page for name in ("run", "photos"))
