"""The page keeps its word: about remedies, room, progress, keys, names, and what a mark shows."""

import io
import random
import re
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

import stego
from stego.images.writing import encode

from helpers import photo, screenshot
from page_steps import (
    COVER,
    Gate,
    choose,
    choose_more,
    downloaded,
    hide,
    reveal,
    submit,
    upload,
)

pytestmark = [pytest.mark.xdist_group("page"), pytest.mark.slow]

SMALL = photo(3, (160, 128))


def buttons_in(page, place):
    """Returns the labels, once every remedy has been tried."""
    expect(page.locator(f"{place} .remedies")).to_have_attribute("aria-busy", "false")
    return page.locator(f"{place} .remedies button").all_text_contents()


def test_a_button_under_lost_has_worked_and_keeps_what_the_photo_outlasted(page):
    hide(page, "text", "noon")
    page.fill("[name=spec]", "jpeg:20")
    page.route("**/hide", lambda route: route.fulfill(status=422, json={"error": {"text": "No."}}))
    submit(page, "attack")
    assert (page.text_content(".verdict h3"), buttons_in(page, ".verdict")) == ("Lost", [])
    expect(page.locator("#download")).to_be_visible()

    page.unroute("**/hide")
    submit(page, "attack")
    button = page.get_by_role("button", name="Hide it more strongly")
    expect(button).to_be_visible()
    page.route("**/hide", lambda route: route.abort())  # Its result is there already.
    button.click()
    expect(page.locator("[name=strength]")).to_have_value("strong")
    for words in ("JPEG at quality 20", "a chat app"):
        expect(page.locator("#verdicts")).to_contain_text(f"comes back after {words}")
    assert (submit(page, "attack"), page.text_content(".verdict h3")) == ("", "Came back")


def test_a_refusal_brings_back_the_last_good_result_and_says_what_a_remedy_gives_up(page):
    choose_more(page, "suffix", ".png")
    hide(page)
    good = downloaded(page, "#download")[1]
    choose(page, "file", random.Random(0).randbytes(4000))
    assert submit(page, "hide").startswith("Your file does not fit in this photo")
    expect(page.locator("#earlier")).to_have_text("It was made before you changed the secret.")
    assert downloaded(page, "text=Download the earlier photo")[1] == good

    [label] = buttons_in(page, "#hide .error")
    assert re.fullmatch("Hide it only for .*, not for a chat app", label)
    page.get_by_role("button", name=label).click()
    expect(page.locator("#made h2").first).to_have_text("Hidden")
    assert page.input_value("#hide [name=journey]") != "chat"
    container = Image.open(io.BytesIO(downloaded(page, "#download")[1]))
    assert stego.reveal(container, model="file") == random.Random(0).randbytes(4000)


def test_the_room_is_steady_and_near_what_fits_in_a_screenshot(page):
    cover, lines = encode(screenshot((320, 256)), "PNG"), set()
    page.select_option("#hide [name=journey]", "jpeg:80")
    page.check("[name=kind][value=file]")
    for name in ("a.png", "b.png"):
        upload(page, "cover", name, cover)
        expect(page.locator("#room")).to_contain_text("has room for")
        lines.add(page.text_content("#room"))
    [line] = lines
    most = max(int(each.replace(",", "")) for each in re.findall(r"([\d,]+) bytes", line))
    hide(page, "file", random.Random(0).randbytes(most * 2 // 3))
    choose(page, "file", random.Random(0).randbytes(most * 2))
    assert "does not fit" in submit(page, "hide")


def test_the_room_for_a_picture_is_a_size_that_comes_back_well(page):
    page.select_option("#hide [name=journey]", "jpeg:80")
    page.check("[name=kind][value=picture]")
    expect(page.locator("#room")).to_contain_text("room for a picture of about")
    size = tuple(map(int, re.search(r"(\d+) by (\d+)", page.text_content("#room")).groups()))
    hide(page, "picture", encode(photo(19, size), "PNG"))
    expect(page.locator("#verdicts")).to_contain_text(re.compile("back (sharp|a little soft)"))
    noise = Image.frombytes("RGB", (200, 200), random.Random(0).randbytes(3 * 200 * 200))
    choose(page, "picture", encode(noise, "PNG"))
    expect(page.locator("#room")).to_contain_text("This picture has too much detail")


def test_a_dropped_job_holds_up_no_other(browser, slow_address):
    def wait_until_begun():
        for _ in range(1200):
            if not Path("begun").exists():
                page.wait_for_timeout(50)
        Path("begun").unlink()

    page = browser.new_page()
    page.goto(slow_address)
    page.check("[name=job][value=reveal]")
    for is_cancelled_first in (False, True):
        page.set_input_files("[name=photo]", "endless.png")
        wait_until_begun()
        if is_cancelled_first:
            page.get_by_role("button", name="Cancel").click()
            expect(page.locator("#reveal .progress")).to_be_hidden()
        upload(page, "photo", "next.png", b"")
        expect(page.locator("#revealed h2")).to_have_text("next.png: Not read")

    # A job that is only left behind gives way too, and starts again afterwards.
    page.set_input_files("[name=photo]", "endless.png")
    wait_until_begun()
    page.check("[name=job][value=hide]")
    assert submit(page, "hide").startswith("No photo is chosen")
    wait_until_begun()
    page.close()


def test_progress_is_in_view_in_a_short_window_and_counts_the_photos(page):
    page.set_viewport_size({"width": 360, "height": 300})
    gate = Gate(page, "hide")
    page.fill("[name=mark]", "ANN")
    page.press("[name=mark]", "Enter")
    expect(page.locator("#hide .progress")).to_be_in_viewport(ratio=1)
    gate.wait()
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#hide .primary")).to_be_focused()

    gate = Gate(page, "reveal")
    page.check("[name=job][value=reveal]")
    files = [{"name": f"{x}.png", "mimeType": "image/png", "buffer": b""} for x in "abc"]
    page.set_input_files("[name=photo]", files)
    for number in (1, 2, 3):
        expect(page.locator("#reveal .progress")).to_contain_text(f"photo {number} of 3")
        expect(page.locator("#reveal .progress")).to_be_in_viewport(ratio=1)
        gate.answer('{"found": [], "remarks": [], "problems": []}')
    expect(page.locator("#revealed section")).to_have_count(3)


@pytest.mark.parametrize("width", [1200, 360])
def test_the_button_stays_where_it_is_while_notes_come_and_go(page, width):
    def place():
        return page.locator("#hide .primary").evaluate("button => button.offsetTop")

    page.set_viewport_size({"width": width, "height": 900})
    choose(page, "text", "noon")
    choose_more(page, "journey", "own")
    first = place()
    page.fill("[name=survive]", "WhatsApp")
    expect(page.locator("#steps-problem")).not_to_be_empty()
    assert place() == first
    page.fill("[name=survive]", "jpeg:80")
    expect(page.locator("#room")).to_contain_text("has room for")
    assert place() == first

    page.fill("[name=survive]", "jpeg:70")
    page.click("#hide .primary", delay=100)
    assert place() == first
    expect(page.locator("#verdicts")).to_contain_text("JPEG at quality 70")


def test_unkeyed_results_stay_beside_keyed_ones_and_are_labelled(page):
    photos = {
        "open.png": encode(stego.hide(SMALL, "for all", survive="none"), "PNG"),
        "keyed.png": encode(stego.hide(SMALL, "for Ann", key="k", survive="none"), "PNG"),
    }
    reveal(page, photos)
    expect(page.locator("#revealed pre")).to_have_text(["for all"])
    page.fill("#reveal [name=key]", "k")
    assert page.locator("#revealed pre").all_text_contents() == ["for all"]
    for is_key_first in (False, True):
        if is_key_first:
            reveal(page, photos, "k")
        expect(page.locator("#revealed pre")).to_have_text(["for all", "for Ann"])
        unkeyed, keyed = page.locator("#revealed section").all()
        expect(unkeyed).to_contain_text("Not made with this key.")
        expect(unkeyed).not_to_contain_text("Nothing")
        expect(keyed).not_to_contain_text("Not made with this key.")


def test_a_space_at_a_keys_end_gets_a_hint(page):
    for job in ("hide", "reveal"):
        page.check(f"[name=job][value={job}]")
        note = page.locator(f"#{job}-key-note")
        for key, hint in [("two words ", "ends with a space"), (" two", "starts with a space")]:
            page.fill(f"#{job}-key", key)
            assert hint in note.inner_text()
        page.fill(f"#{job}-key", "two words")
        assert "space" not in note.inner_text()


def test_copies_and_marks_are_saved_under_names_that_differ(page):
    both, names = Image.new("RGB", (784, 288), "white"), []
    upload(page, "cover", "a.b.jpg", COVER)
    page.select_option("#hide [name=journey]", "none")
    for left, mark in [(0, "ANN"), (400, "BOB")]:
        hide(page, secret=mark)
        name, content = downloaded(page, "#download")
        names.append(name)
        both.paste(Image.open(io.BytesIO(content)), (left, 0))
    assert names == ["a.b-2.jpg", "a.b-3.jpg"]
    assert downloaded(page, "#download")[0] == "a.b-3.jpg"

    reveal(page, {"both.png": encode(both, "PNG")})
    saved = [downloaded(page, f"#revealed a >> nth={number}") for number in (0, 1)]
    assert [name for name, _ in saved] == ["both-revealed.txt", "both-revealed-2.txt"]
    assert {content for _, content in saved} == {b"ANN", b"BOB"}
