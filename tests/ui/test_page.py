"""The page's main jobs, and that a result only stands beside the form that made it."""

import io
import random
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

import stego
from stego.containers import ContainerMaker
from stego.hiding import Hiding
from stego.images.reading import read_image_file
from stego.images.writing import encode
from stego.secrets import Text

from helpers import photo, psnr
from page_steps import (
    COVER,
    MARKUP,
    SECRET,
    Gate,
    choose,
    choose_more,
    downloaded,
    reveal,
    submit,
    upload,
)

pytestmark = pytest.mark.xdist_group("page")

CONTENT = random.Random(0).randbytes(100)


@pytest.mark.parametrize(
    ("kind", "secret", "spec"),
    [
        ("picture", encode(SECRET, "PNG"), "jpeg:80"),
        ("text", f"{MARKUP}\n世界", "resize:0.8+jpeg:80"),
        ("mark", "<b>ANN</b>", "rotate:10+crop:0.8+jpeg:80"),
        ("file", CONTENT, "jpeg:80"),
    ],
    ids=["picture", "text", "mark", "file"],
)
@pytest.mark.slow
def test_each_kind_is_hidden_attacked_and_revealed(page, kind, secret, spec):
    choose(page, kind, secret)
    page.fill("#hide [name=key]", "clé")
    assert submit(page, "hide") == ""
    name, container = downloaded(page, "#download")
    assert name.endswith("-2.jpg")
    decibels = psnr(*(Image.open(io.BytesIO(each)) for each in (container, COVER)))
    expect(page.locator("#figures")).to_contain_text(f"{decibels:.1f} dB")

    for slider, value in (step.split(":") for step in spec.split("+")):
        page.fill(f"[name={slider}]", value)
    expect(page.locator("[name=spec]")).to_have_value(spec)
    assert submit(page, "attack") == ""
    assert page.text_content(".verdict h3") == "Came back"

    reveal(page, {f"{MARKUP}.jpg": container}, "clé")
    name, revealed = downloaded(page, "#revealed a")
    if kind == "picture":
        assert Image.open(io.BytesIO(revealed)).tobytes() == (
            stego.reveal(Image.open(io.BytesIO(container)), "clé").tobytes()
        )
    elif kind == "file":
        assert (name, revealed) == ("_plan_ é.zip", secret)
    else:
        assert page.text_content("#revealed pre") == revealed.decode() == secret


@pytest.mark.slow
def test_the_download_is_the_commands_container_and_the_viewer_flips(page):
    choose(page, "text", "noon")
    choose_more(page, "strength", "strong")
    choose_more(page, "suffix", ".png")
    assert submit(page, "hide") == ""
    hiding = Hiding.checked(Text("noon"), "strong", None, None)
    made = ContainerMaker(hiding, read_image_file(COVER), Path("a.png")).make()
    assert downloaded(page, "#download")[1] == made.content
    shown = page.locator("#viewer img:visible")
    for name in ("cover", "container"):
        page.click("#viewer")
        expect(shown).to_have_attribute("data-shown", name)
    page.check("[value=residual]")
    expect(shown).to_have_js_property("naturalWidth", 384)


@pytest.mark.slow
def test_after_a_bad_upload_the_page_goes_on_with_ones_own_model(page, trained):
    choose(page, "picture", b"")
    assert '“"plan" é.zip” is empty' in submit(page, "hide")
    choose(page, "picture", encode(SECRET, "PNG"))
    page.select_option("#model", str(trained))
    gate = Gate(page, "hide")
    page.click("#hide .primary")
    expect(page.locator("#hide .progress")).to_be_visible()
    gate.let_through()
    expect(page.locator("#figures")).to_contain_text(str(trained))
    expect(page.locator("#hide .progress")).to_be_hidden()
    assert page.text_content("#hide .error") == ""


PNG = encode(SECRET, "PNG")
# For each field of the form: the kind of secret that shows it, and an edit.
EDITS = {
    "cover": ("text", lambda page: upload(page, "cover", "other.png", PNG)),
    "kind": ("text", lambda page: page.check("[name=kind][value=mark]")),
    "text": ("text", lambda page: page.fill("[name=text]", "dusk")),
    "mark": ("mark", lambda page: page.fill("[name=mark]", "dusk")),
    "picture": ("picture", lambda page: upload(page, "picture", "other.png", PNG)),
    "file": ("file", lambda page: upload(page, "file", "other.bin", b"dusk")),
    "strength": ("text", lambda page: choose_more(page, "strength", "strong")),
    "key": ("text", lambda page: page.fill("#hide [name=key]", "k")),
    "survive": ("text", lambda page: page.fill("[name=survive]", "none")),
    "journey": ("text", lambda page: page.select_option("#hide [name=journey]", "none")),
    "authorship": ("text", lambda page: page.check("[name=authorship]")),
    "suffix": ("text", lambda page: choose_more(page, "suffix", ".png")),
    "model": ("text", lambda page: page.select_option("#model", index=0)),
}


def answered(page, form):
    with page.expect_response(f"**/{form}", timeout=60_000) as response:
        page.click(f"#{form} .primary")
    return response.value.body()


@pytest.mark.slow
def test_an_edit_of_any_field_withdraws_the_container_and_drops_one_on_its_way(page):
    fields = page.eval_on_selector_all("#hide [name]", "all => all.map(each => each.name)")
    assert {*fields, "model"} == set(EDITS)
    choose(page, "text", "noon")
    page.route("**/room", lambda route: route.fulfill(json={"text": ""}))
    body, made, gate = answered(page, "hide"), page.locator("#made"), Gate(page, "hide")
    for kind, edit in EDITS.values():
        for is_running in (False, True):
            page.reload()
            page.select_option("#model", "")
            page.check(f"[name=kind][value={kind}]")
            choose_more(page, "journey", "own")
            page.click("#hide .primary")
            gate.wait()
            if not is_running:
                gate.answer(body)
                expect(made).to_be_visible()
            edit(page)
            if is_running:
                gate.answer(body)
            assert made.is_hidden()
            assert page.get_attribute("#download", "href") is None
            assert page.is_enabled("#hide .primary")


@pytest.mark.parametrize(("field", "value"), [("spec", "jpeg:9"), ("jpeg", "10"), ("crop", "0.5")])
@pytest.mark.slow
def test_an_edit_of_the_attack_withdraws_its_verdict(page, field, value):
    choose(page, "text", "noon")
    assert submit(page, "hide") == ""
    body, gate = answered(page, "attack"), Gate(page, "attack")
    expect(page.locator(".verdict")).to_be_visible()
    page.fill(f"[name={field}]", value)
    assert page.locator(".verdict").count() == 0
    page.click("#attack .primary")
    gate.wait()
    page.fill("[name=rotate]", "5")
    gate.answer(body)
    assert (page.locator(".verdict").count(), page.is_visible("#download")) == (0, True)


@pytest.mark.slow
def test_the_newest_photo_and_key_are_the_ones_that_are_answered(page):
    cover = photo(3, (160, 128))
    first, second = (
        encode(stego.hide(cover, x, key=y), "PNG") for x, y in [("1", None), ("2", "k")]
    )
    page.check("[name=job][value=reveal]")
    for name, content in [("first.png", first), (f"{MARKUP}.png", second)]:
        with page.expect_request("**/reveal"):
            upload(page, "photo", name, content)
    with page.expect_request("**/reveal"):
        page.fill("#reveal [name=key]", "k")
    expect(page.locator("#revealed pre")).to_have_text("2")
    assert page.text_content("#revealed h2") == f"{MARKUP}.png"
    page.fill("#reveal [name=key]", "other")
    assert page.locator("#revealed pre").count() == 0
    expect(page.locator("#revealed")).to_contain_text("Nothing was found with this key")
    page.select_option("#model", index=0)
    expect(page.locator("#revealed .blank")).to_be_visible()
