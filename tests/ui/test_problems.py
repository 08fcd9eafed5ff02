"""Every error that can reach the page is plain, names a way out, and comes once it is known."""

import io
import json
import os
import random
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from playwright.sync_api import expect

import stego
from stego.errors import InputError, StegoError
from stego.images.writing import encode
from stego.lab.nets.hidden import HiddenSettings
from stego.ui import jobs, server
from stego.ui.models import Models
from stego.ui.problems import Problem
from stego.ui.server import page_app
from stego.ui.views import Views
from stego.ui.worker import WorkerDied

from helpers import model_of, photo
from page_steps import COVER, JARGON, choose, choose_more, submit, upload

pytestmark = pytest.mark.xdist_group("page")

SMALL = photo(3, (160, 128))
TINY = encode(photo(3, (100, 60)), "PNG")
NOISE = Image.frombytes("RGB", (32, 32), random.Random(0).randbytes(3 * 32 * 32))
ACTION = re.compile(
    r"(^|\. )(Choose|Save|Scale|Type|Shorten|Use|Give|Remove|Try|Check|Enter|Close|Mend|Do not)\b"
    r"[^.]*(\.\S[^.]*)*\.$|: ask for the file itself\.$"
)


def hdr_png():
    chunks = PngInfo()
    chunks.add(b"cICP", bytes([9, 16, 0, 1]))
    return encode(SMALL, "PNG", pnginfo=chunks)


@cache
def marked():
    return stego.load("mark").hide(photo(3, (384, 288)), "ANN", key="k")


def copied():
    change = np.asarray(marked(), int) - np.asarray(photo(3, (384, 288)))
    other = np.asarray(photo(5, (384, 288))) + change
    return encode(Image.fromarray(other.clip(0, 255).astype("B")), "PNG")


@cache
def locked():
    return encode(stego.hide(SMALL, "a", key="k", model="message"), "PNG")


def hide(text="a", cover=None, **fields):
    files = {x: fields.pop(x) for x in ("picture", "file") if x in fields}
    cover = encode(SMALL, "PNG") if cover is None else cover
    return "hide", {"text": text, **fields}, {"cover": cover, **files}


def attack(spec, container=COVER):
    return "attack", {"text": "a", "model": "mark", "spec": spec}, {"container": container}


def reveal(content, model, key=""):
    return "reveal", {"model": model, "key": key}, {"photo": content}


# For each problem, a request that has it: the job, the fields and the files.
REQUESTS = {
    Problem.NO_PHOTO: lambda: ("hide", {}, {}),
    Problem.EMPTY_PHOTO: lambda: hide(cover=b""),
    Problem.NOT_A_PHOTO: lambda: hide(cover=b"Dear Ann"),
    Problem.VIDEO: lambda: hide(cover=b"\0\0\0\x18ftypmp42" + bytes(20)),
    Problem.UNKNOWN_FORMAT: lambda: hide(cover=b"II*\0" + bytes(20)),
    Problem.DAMAGED_PHOTO: lambda: hide(cover=COVER[:2000]),
    Problem.HUGE_PHOTO: lambda: hide(cover=b"P5 20000 20000 255\n"),
    Problem.HDR_PHOTO: lambda: hide(cover=hdr_png()),
    Problem.TINY_PHOTO: lambda: hide(cover=TINY),
    Problem.TOO_WIDE_FOR_FORMAT: lambda: hide(
        cover=encode(Image.new("L", (16_400, 128)), "PNG"), suffix=".webp"
    ),
    Problem.NO_TEXT: lambda: hide(""),
    Problem.NO_UPLOAD: lambda: hide(kind="picture"),
    Problem.LONG_MARK: lambda: hide("é" * 19, kind="mark"),
    Problem.HUGE_SECRET: lambda: hide(kind="file", file=bytes(2**24 + 1)),
    Problem.LONG_FILE_NAME: lambda: hide(kind="file", file=b"a", names={"file": "é" * 200}),
    Problem.NO_STEPS: lambda: hide(survive=" "),
    Problem.UNKNOWN_STEP: lambda: hide(survive="WhatsApp"),
    Problem.WRONG_STEPS: lambda: hide(survive="jpeg:500"),
    Problem.STEPS_NEED_ORIGINAL: lambda: attack("dropout:0.5"),
    Problem.STEPS_FAILED: lambda: attack("resize:4", encode(Image.new("1", (4000, 4000)), "PNG")),
    Problem.WRONG_KIND: lambda: hide(model="own"),
    Problem.WRONG_STRENGTH: lambda: hide(model="own", strength="strong"),
    Problem.TAKES_NO_KEY: lambda: hide(model="own", key="k"),
    Problem.BITS_TAKE_NO_KEY: lambda: hide("01", model="bits", key="k"),
    Problem.ONLY_BITS: lambda: hide(model="bits"),
    Problem.LONG_TEXT: lambda: hide("a" * 999, model="message"),
    Problem.DOES_NOT_FIT: lambda: hide(
        kind="file", file=random.Random(0).randbytes(9999), survive="jpeg:70"
    ),
    Problem.TOO_BLURRED: lambda: hide(
        kind="picture", picture=encode(NOISE, "PNG"), survive="jpeg:70"
    ),
    Problem.LOST: lambda: hide(model="message", must_outlast=["crop:0.05"]),
    Problem.NOTHING_WITHOUT_KEY: lambda: reveal(TINY, "message"),
    Problem.NOTHING_WITH_KEY: lambda: reveal(TINY, "message", "k"),
    Problem.NEEDS_KEY: lambda: reveal(locked(), "message"),
    Problem.WRONG_KEY: lambda: reveal(locked(), "message", "other"),
    Problem.COPIED: lambda: reveal(copied(), "mark-2", "k"),
    Problem.BAD_REQUEST: lambda: hide("\ud800"),
}
# What a job can raise although its input is good.
FAILURES = {
    Problem.REFUSED: StegoError("a cover of 11.9 dB"),
    Problem.OUT_OF_MEMORY: MemoryError(),
    Problem.PLUGIN_FAILED: KeyError("mine"),
    Problem.UNEXPECTED: KeyError("theirs"),
}
OTHERS = {
    Problem.ALREADY_MARKED,
    Problem.HUGE_UPLOAD,
    Problem.OTHER_SITE,
    Problem.STOPPED,
    Problem.NO_ANSWER,
}


@pytest.fixture
def views(trained, monkeypatch):
    """Their jobs run in this process, where a test can make them fail."""
    views = Views(Models({"own": str(trained), "bits": "bits"}, "cpu"))
    monkeypatch.setattr(views.worker, "run", lambda job, _: job())
    return views


def problem_of(views, job, fields, files, headers=None):
    data = {name: (io.BytesIO(content), name) for name, content in files.items()}
    fields = {"names": dict.fromkeys(files, "a.png"), **fields}
    client = page_app(views).test_client()
    answer = client.post(f"/{job}", data={"form": json.dumps(fields), **data}, headers=headers).json
    [problem] = [answer["error"]] if "error" in answer else answer["problems"]
    assert_plain(problem["text"])
    return Problem[problem["problem"]]


def assert_plain(text):
    assert re.match("[A-Z“]|stego ", text)
    assert ACTION.search(text)
    # Steps are what an expert has typed, and so is an example of them.
    assert not JARGON.search(text.replace("crop:0.5+jpeg:80", ""))


def test_no_problem_is_left_out():
    assert {*REQUESTS, *FAILURES, *OTHERS} == set(Problem)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("problem", REQUESTS, ids=lambda problem: problem.name)
def test_each_bad_input_is_named_plainly(views, monkeypatch, problem):
    if problem in (Problem.ONLY_BITS, Problem.BITS_TAKE_NO_KEY):
        few = model_of(HiddenSettings(bits=48).build().eval())
        monkeypatch.setattr(Models, "readers", lambda *_: [few.scheme])
    assert problem_of(views, *REQUESTS[problem]()) == problem


@pytest.mark.parametrize("problem", FAILURES, ids=lambda problem: problem.name)
def test_each_failure_is_named_plainly(views, monkeypatch, problem):
    def fail(*_):
        raise FAILURES[problem]

    monkeypatch.setattr(jobs, "ContainerMaker", fail)
    monkeypatch.setattr(jobs, "plugin_failure", lambda x: "mine.py" if "mine" in x.args else None)
    assert problem_of(views, *hide()) == problem


def test_a_mark_that_cannot_be_replaced_is_named_plainly(views, monkeypatch):
    def refuse(_):
        raise InputError("it cannot be taken off")

    cover = encode(marked(), "PNG")
    monkeypatch.setattr(jobs.ContainerMaker, "make", refuse)
    assert problem_of(views, *hide(cover=cover, kind="mark", key="k")) == Problem.ALREADY_MARKED
    assert problem_of(views, *hide(kind="mark", key="k")) == Problem.REFUSED


def test_the_servers_own_refusals_are_named_plainly(views, monkeypatch):
    def die(*_):
        raise WorkerDied

    assert problem_of(views, *hide(), {"Origin": "null"}) == Problem.OTHER_SITE
    monkeypatch.setattr(views.worker, "run", die)
    assert problem_of(views, *hide()) == Problem.STOPPED
    monkeypatch.setattr(server, "MAX_UPLOAD_BYTES", 999)
    assert problem_of(views, *hide()) == Problem.HUGE_UPLOAD


@pytest.mark.slow
def test_a_problem_shows_before_hide_is_pressed_and_goes_once_it_is_mended(page):
    cover, secret = page.locator("#cover-problem"), page.locator("#secret-problem")
    for content, words in [
        (TINY, "too small, at 100 by 60 pixels. Choose one of at least 128"),
        (COVER[:2000], "“a.jpg” is damaged or cut short"),
        (b"Dear Ann", "is not a photo"),
    ]:
        upload(page, "cover", "a.jpg", content)
        expect(cover).to_contain_text(words)
    expect(page.locator("[name=cover]")).to_have_attribute("aria-invalid", "true")
    assert secret.text_content() == ""  # Nobody has been at the mark yet.

    for kind, value, words in [
        ("mark", "é" * 19, "Shorten it by 3 characters"),
        ("mark", "", "Type the mark"),
        ("picture", b"Dear Ann", "is not a photo"),
        ("file", bytes(17 * 2**20), "more than 16 MiB"),
    ]:
        choose(page, kind, value)
        expect(secret).to_contain_text(words)

    choose_more(page, "journey", "own")
    page.fill("[name=survive]", "WhatsApp")
    expect(page.locator("#steps-problem")).to_contain_text("There is no step “whatsapp”")

    upload(page, "cover", "a.jpg", COVER)
    page.fill("[name=survive]", "jpeg:80")
    choose(page, "file", random.Random(0).randbytes(300_000))
    expect(page.locator("#room")).to_contain_text("Your file takes about 300,000 bytes")
    assert page.locator("#hide .problem:not(:empty), [aria-invalid]").count() == 0


@pytest.mark.slow
def test_the_browsers_own_problems_are_plain_too(page):
    Path("large.jpg").touch()
    os.truncate("large.jpg", server.MAX_UPLOAD_BYTES + 1)
    page.set_input_files("[name=cover]", "large.jpg")
    expect(page.locator("#cover-problem")).to_have_text(Problem.HUGE_UPLOAD.text(most=256))
    upload(page, "cover", "a.jpg", COVER)
    page.route("**/hide", lambda route: route.abort())
    assert submit(page, "hide") == Problem.NO_ANSWER.text()
    assert_plain(Problem.NO_ANSWER.text())
    page.check("[name=job][value=reveal]")
    assert submit(page, "reveal") == Problem.NO_PHOTO.text()
