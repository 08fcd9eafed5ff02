"""The page for someone who has read nothing."""

import io
import random
import re

import numpy as np
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

import stego
from stego.images.writing import encode

from helpers import ROOT, needed, photo
from page_steps import (
    COVER,
    JARGON,
    MARKUP,
    SECRET,
    choose,
    choose_more,
    downloaded,
    hide,
    reveal,
    submit,
    upload,
)

pytestmark = [pytest.mark.xdist_group("page"), pytest.mark.slow]

PHONE = {"width": 360, "height": 640}


def has_focus_in_view(locator):
    expect(locator).to_be_focused()
    expect(locator).to_be_in_viewport(ratio=1)


def test_it_says_what_it_does_what_fits_and_how_the_result_looks(page):
    expect(page.locator("#about")).to_contain_text("Hide a secret in a photo")
    for kind in ("mark", "picture", "file", "text"):
        page.check(f"[name=kind][value={kind}]")
        expect(page.locator(f"[data-kind={kind}] small")).to_be_visible()
    expect(page.locator("#room")).to_contain_text("has room for")
    room = int(re.search(r"about ([\d,]+) bytes", page.text_content("#room"))[1].replace(",", ""))
    page.get_by_label("Your text").fill("noon")
    hide(page, "file", random.Random(0).randbytes(room * 3 // 4))
    expect(page.locator("#verdicts")).to_contain_text("very hard to see")
    assert "mark-2" in page.text_content("#figures")
    assert not JARGON.search(page.inner_text("body"))


def test_journeys_are_chosen_in_plain_words_and_specs_are_for_experts(page):
    journeys = page.get_by_label("It must outlast")
    assert all(word in journeys.inner_text() for word in ("WhatsApp", "screenshot"))
    journeys.select_option(label="A screenshot on a phone")
    hide(page)
    expect(page.locator("#verdicts")).to_contain_text("comes back after a screenshot")
    journeys.select_option("own")
    page.fill("[name=survive]", "WhatsApp")
    assert submit(page, "hide").startswith("There is no step “whatsapp”. Choose a journey")


def test_a_remark_and_a_refusal_offer_the_pages_own_controls(page):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "Studio"
    upload(page, "cover", "a.jpg", encode(photo(3, (384, 288)), "JPEG", quality=40, exif=exif))
    hide(page, "text", "noon")
    assert not JARGON.search(page.inner_text("#made .remarks"))
    for label in ("Keep the author and rights", "Make a smaller file"):
        size = len(downloaded(page, "#download")[1])
        page.get_by_role("button", name=label).click()
        expect(page.locator("#download")).to_be_visible()
    _, content = downloaded(page, "#download")
    assert len(content) < 0.7 * size
    assert Image.open(io.BytesIO(content)).getexif()[ExifTags.Base.Artist] == "Studio"

    choose_more(page, "suffix", ".png")
    choose(page, "file", random.Random(0).randbytes(4000))
    assert not JARGON.search(submit(page, "hide"))
    has_focus_in_view(page.locator("#hide .error"))
    page.get_by_role("button", name="Hide it only for").click()
    expect(page.locator("#download")).to_be_visible()


def test_a_picture_is_shown_as_its_receiver_will_get_it(page):
    hide(page, "picture", encode(SECRET, "PNG"))
    expect(page.get_by_alt_text("What the receiver will get")).to_be_visible()
    shown, sent = (
        Image.open(io.BytesIO(downloaded(page, x)[1])) for x in ("#received a", "#download")
    )
    assert shown.tobytes() == stego.reveal(sent).tobytes()
    assert not JARGON.search(page.inner_text("body"))


def test_a_loss_is_plain_and_in_view_and_says_what_would_outlast_it(page):
    hide(page, "text", "noon")
    verdict, colours = page.locator(".verdict h3"), set()
    for quality, expected in [("80", "Came back"), ("20", "Lost")]:
        page.fill("[name=jpeg]", quality)
        assert (submit(page, "attack"), verdict.text_content()) == ("", expected)
        has_focus_in_view(verdict)
        colours.add(verdict.evaluate("x => getComputedStyle(x).color"))
    assert len(colours) == 2
    page.get_by_role("button", name="Hide it as a mark").click()
    expect(page.get_by_label("Your mark")).to_have_value("noon")
    expect(page.locator("#figures")).to_contain_text("mark exact")


def test_a_quarter_turn_turns_the_frame(page):
    hide(page, "file", random.Random(0).randbytes(1200))
    page.fill("[name=rotate]", "90")
    assert (submit(page, "attack"), page.text_content(".verdict h3")) == ("", "Came back")
    expect(page.locator("#attacked img")).to_have_js_property("naturalHeight", 384)


def test_the_sliders_the_steps_and_the_journey_are_one_state(page):
    hide(page)
    spec, values = page.locator("[name=spec]"), page.locator("#attack [data-value]")
    spec.fill("grey+crop:0.5:2+jpeg:60")
    expect(values).to_have_text(["0°", "50%", "100%", "60"])
    page.fill("[name=crop]", "0.3")
    page.fill("[name=rotate]", "-100")
    expect(spec).to_have_value("turn:-90+rotate:-10+grey+crop:0.3:2+jpeg:60")
    expect(values).to_have_text(["-100°", "30%", "100%", "60"])
    page.select_option("#attack [name=journey]", "jpeg:80")
    expect(page.locator("[name=crop]")).to_have_value("1")
    page.fill("[name=jpeg]", "100")
    expect(page.locator("#attack [name=journey]")).to_have_value("none")


def test_the_switches_agree_with_what_is_shown(page):
    hide(page)
    page.get_by_label("Before", exact=True).check()
    hide(page, secret="another")
    expect(page.get_by_label("After", exact=True)).to_be_checked()
    expect(page.locator("#viewer img:visible")).to_have_attribute("data-shown", "container")
    page.check("[name=job][value=reveal]")
    page.goto("about:blank")
    page.go_back()
    # As a browser does that restores a form, with no event.
    page.evaluate("""() => {
        document.querySelector("[name=kind][value=file]").checked = true;
        dispatchEvent(new Event("pageshow"));
    }""")
    for name in ("job", "kind"):
        checked = page.get_attribute(f"[name={name}]:checked", "value")
        expect(page.locator(f"[data-{name}]:not([hidden])")).to_have_attribute(
            f"data-{name}", checked
        )


def test_a_key_can_be_shown(page):
    key = page.locator("#hide [name=key]")
    key.fill("tpyo")
    for shown in ("text", "password"):
        page.get_by_role("button", name="Show the key").click()
        expect(key).to_have_attribute("type", shown)


def test_on_a_phone_and_by_keyboard_results_take_the_focus_and_a_text_is_copied(page):
    page.set_viewport_size(PHONE)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    choose(page, "text", MARKUP)
    page.press("#hide .primary", "Enter")
    has_focus_in_view(page.locator("#made h2").first)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    reveal(page, {"a.jpg": downloaded(page, "#download")[1]})
    has_focus_in_view(page.locator("#revealed h2"))
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Copied")).to_be_focused()
    assert page.evaluate("navigator.clipboard.readText()") == MARKUP
    assert not JARGON.search(page.inner_text("#revealed"))


@pytest.fixture(scope="module")
def received():
    cover, other = photo(3, (512, 384)), photo(5, (512, 384))
    marked = stego.load("mark").hide(cover, "<b>ANN</b>", key="k")
    copied = np.asarray(other, int) + np.asarray(marked) - np.asarray(cover)
    framed, edited = Image.new("RGB", (800, 400), "white"), marked.copy()
    framed.paste(marked, (280, 8))
    edited.paste(other.crop((0, 0, 192, 192)), (64, 64))
    images = {
        "framed": framed,
        "edited": edited,
        "copied": Image.fromarray(copied.clip(0, 255).astype("B")),
    }
    return {"broken.png": COVER[:99], **{f"{x}.png": encode(images[x], "PNG") for x in images}}


def test_several_photos_show_where_each_mark_is_whose_it_is_and_what_changed(page, received):
    reveal(page, received, "k")
    broken, framed, edited, copied = page.locator("#revealed section").all()
    expect(broken.locator("h2")).to_have_text("broken.png: Not read")
    expect(copied.locator("h2")).to_have_text("copied.png: Copied mark")
    expect(framed).to_contain_text("Made for the part in the box.")
    expect(edited).to_contain_text("It was made for this photo. The parts in dashed red")
    expect(framed.locator(".box")).to_have_text("<b>ANN</b>")
    whole, box = (framed.locator(x).bounding_box() for x in (".framed", ".box"))
    assert (box["x"] - whole["x"]) / whole["width"] == pytest.approx(280 / 800, abs=0.08)
    whole, box = (edited.locator(x).first.bounding_box() for x in (".framed", ".changed"))
    assert (box["x"] + box["width"] / 2 - whole["x"]) / whole["width"] == pytest.approx(
        0.31, abs=0.1
    )


def test_axe_finds_nothing_serious(page, received):
    axe = needed("axe-core", *ROOT.glob("tests/ui/node_modules/axe-core/axe.min.js"))

    def check():
        page.evaluate(axe.read_text(encoding="utf-8"))
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            found = page.evaluate("axe.run({preload: false})")["violations"]
            assert [(x["id"], [node["html"] for node in x["nodes"]]) for x in found] == []

    assert submit(page, "hide")
    check()
    hide(page, "picture", encode(SECRET, "PNG"))
    page.fill("[name=crop]", "0.05")
    submit(page, "attack")
    page.eval_on_selector_all("details", "all => all.forEach(each => each.open = true)")
    check()
    choose(page, "mark", "é" * 19)
    assert submit(page, "hide")
    expect(page.locator("#earlier")).to_be_visible()
    check()
    reveal(page, {name: received[name] for name in ("broken.png", "edited.png")}, "k")
    check()
