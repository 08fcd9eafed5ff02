"""What a user does on the page."""

import re
import threading
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from stego.images.writing import encode

from helpers import photo

COVER, SECRET = encode(photo(3, (384, 288)), "JPEG", quality=95), photo(19, (96, 64))
MARKUP = "<img src=x onerror=alert(1)>&amp;"
JARGON = re.compile(
    r"(?i)container|\bcover|residual|\bdB\b|UTF-8|--[a-z]|(mark|file|message)-\d|[a-z]:\d"
)
expect.set_options(timeout=60_000)


@contextmanager
def serving(local_server):
    """Gives the page's address."""
    with local_server as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.port}"
        finally:
            server.shutdown()


def upload(page, field, name, content):
    file = {"name": name, "mimeType": "image/png", "buffer": content}
    page.set_input_files(f"[name={field}]", file)


def submit(page, form):
    """Returns the error's text, which is empty if all went well."""
    page.click(f"#{form} .primary")
    expect(page.locator(f"#{form} .primary")).to_be_enabled()
    return "".join(page.locator(f"#{form} .error > p").all_text_contents())


def choose(page, kind, secret):
    page.check(f"[name=kind][value={kind}]")
    if isinstance(secret, str):
        page.fill(f"[name={kind}]", secret)
    else:
        upload(page, kind, '"plan" é.zip', secret)


def hide(page, kind="mark", secret="ANN-0042"):
    choose(page, kind, secret)
    assert submit(page, "hide") == ""


def downloaded(page, selector):
    with page.expect_download() as download:
        page.click(selector)
    return download.value.suggested_filename, Path(download.value.path()).read_bytes()


def reveal(page, photos, key=""):
    """`photos` has each file's name and content."""
    page.check("[name=job][value=reveal]")
    page.fill("#reveal [name=key]", key)
    files = [{"name": x, "mimeType": "image/png", "buffer": photos[x]} for x in photos]
    page.set_input_files("[name=photo]", files)
    expect(page.locator("#revealed section")).to_have_count(len(photos))
    expect(page.locator("#reveal .progress")).to_be_hidden()


def choose_more(page, field, value):
    page.locator("#more").evaluate("details => { details.open = true; }")
    page.select_option(f"#hide [name={field}]", value)


class Gate:
    """Holds a job's requests back until they are answered."""

    def __init__(self, page, job):
        self._page, self._held = page, []
        page.route(f"**/{job}", lambda route: self._held.append(route))

    def wait(self):
        while not self._held:
            self._page.wait_for_timeout(10)

    def answer(self, body):
        self.wait()
        self._held.pop(0).fulfill(body=body, content_type="application/json")
        self._page.wait_for_timeout(150)

    def let_through(self):
        self.wait()
        self._held.pop(0).continue_()
