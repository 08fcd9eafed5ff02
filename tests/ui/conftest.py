import threading

import pytest

import stego
from stego.ui.server import local_server

from page_steps import COVER, MARKUP, upload


@pytest.fixture(scope="module")
def address(trained):
    server = local_server(0, [stego.load(trained, device="cpu")], "cpu")
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield f"http://127.0.0.1:{server.port}"
    server.shutdown()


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
    assert [each for each in faults if "status of 422" not in str(each)] == []
    assert page.evaluate("[document.cookie, localStorage.length, sessionStorage.length]") == [
        "",
        0,
        0,
    ]
    page.close()
