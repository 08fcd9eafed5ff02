"""The main jobs in the system's Firefox, which Playwright cannot drive."""

import io
import shutil
import socket
from pathlib import Path

import pytest
from marionette_driver import By, Wait, expected
from marionette_driver.marionette import Marionette
from PIL import Image

from helpers import needed, psnr
from page_steps import COVER, MARKUP, SECRET

pytestmark = [pytest.mark.xdist_group("firefox"), pytest.mark.slow]


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def firefox(downloads, tmp_path_factory):
    program = needed("firefox", *map(shutil.which, ["firefox-esr", "firefox"]))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    prefs = {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}
    folder = str(tmp_path_factory.mktemp("firefox"))
    browser = Marionette(
        port=port, bin=program, headless=True, prefs=prefs, workspace=folder, gecko_log=folder
    )
    browser.start_session({"strictFileInteractability": False})
    yield browser
    browser.cleanup()


@pytest.mark.parametrize("kind", ["text", "mark", "file", "picture"])
def test_each_kind_is_hidden_tried_and_revealed(firefox, downloads, address, kind):
    def find(selector):
        Wait(firefox, 60).until(expected.element_present(By.CSS_SELECTOR, selector))
        return firefox.find_element(By.CSS_SELECTOR, selector)

    def downloaded(selector):
        path = downloads / find(selector).get_attribute("download")
        find(selector).click()
        Wait(firefox, 60).until(lambda _: path.exists() and path.stat().st_size)
        return path

    Path(f"{kind}.jpg").write_bytes(COVER)
    SECRET.save("picture", "PNG")
    Path("file").write_bytes(b"any bytes")
    firefox.navigate(address)
    find("#model [value='']").click()
    find(f"[name=kind][value={kind}]").click()
    find("[name=cover]").send_keys(str(Path(f"{kind}.jpg").resolve()))
    find(f"[name={kind}]").send_keys(
        str(Path(kind).resolve()) if Path(kind).exists() else MARKUP[:32]
    )
    find("#hide-key").send_keys("clé")
    find("#hide .primary").click()
    container = downloaded("#download[href]")
    assert "encrypted" in find("#verdicts").text
    find("#attack .primary").click()
    assert find(".verdict h3").text == "Came back"

    find("[name=job][value=reveal]").click()
    find("#reveal-key").send_keys("clé")
    find("[name=photo]").send_keys(str(container))
    revealed = downloaded("#revealed a").read_bytes()
    if kind == "picture":
        assert psnr(Image.open(io.BytesIO(revealed)).resize(SECRET.size), SECRET) > 25
    elif kind == "file":
        assert revealed == b"any bytes"
    else:
        assert find("#revealed pre").text == revealed.decode() == MARKUP[:32]
        find("#revealed button").click()
        Wait(firefox, 10).until(lambda _: find("#revealed button").text == "Copied")


def test_a_cancelled_job_holds_up_no_other(firefox, slow_address):
    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    firefox.navigate(slow_address)
    find("[name=job][value=reveal]").click()
    find("[name=photo]").send_keys(str(Path("endless.png").resolve()))
    Wait(firefox, 60).until(lambda _: Path("begun").exists())
    find("#reveal .cancel").click()
    find("[name=photo]").clear()
    find("[name=photo]").send_keys(str(Path("endless.py").resolve()))
    Wait(firefox, 60).until(expected.element_present(By.CSS_SELECTOR, "#revealed h2"))
    assert find("#revealed h2").text == "endless.py: Not read"
