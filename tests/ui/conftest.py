import re
from pathlib import Path

import pytest

from stego.ui.server import local_server

from helpers import photo
from page_steps import COVER, MARKUP, serving, upload

# The browser logs each refusal, and each request that a test has cut off.
REFUSED = re.compile("status of 422|ERR_FAILED")


@pytest.fixture(scope="module")
def address(trained):
    with serving(local_server(0, [str(trained)], "cpu")) as address:
        yield address


# A plug-in that makes the search in one photo last for an hour.
ENDLESS_SEARCH = """
import pathlib, time
from stego.ui import jobs

def search(readers, photo, key, search=jobs.Search):
    if photo.size == (99, 99):
        pathlib.Path(__file__).with_name("begun").touch()
        time.sleep(3600)
    return search(readers, photo, key)

jobs.Search = search
"""


@pytest.fixture
def slow_address():
    """Its server never finishes with endless.png, and makes the file `begun` when it starts."""
    Path("endless.py").write_text(ENDLESS_SEARCH)
    photo(0, (99, 99)).save("endless.png")
    with serving(local_server(0, device="cpu", plugins=["endless.py"])) as address:
        yield address


@pytest.fixture
def page(browser, address):
    """It must ask for nothing elsewhere, break no rule of its own, and store nothing."""
    page, urls, faults = browser.new_page(), [], []
    page.on("request", lambda request: urls.append(request.url))
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.goto(address)
    upload(page, "cover", f"{MARKUP}.jpg", COVER)
    # The room is not measured for a mark, which spares most tests that wait.
    page.check("[name=kind][value=mark]")
    page.select_option("#model", "")
    yield page
    ours = (f"{address}/", f"blob:{address}/", "data:")
    assert [each for each in urls if not each.startswith(ours)] == []
    assert [each for each in faults if not REFUSED.search(str(each))] == []
    assert page.evaluate("[document.cookie, localStorage.length, sessionStorage.length]") == [
        "",
        0,
        0,
    ]
    page.close()
