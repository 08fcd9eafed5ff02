"""What a user does on the page."""

from pathlib import Path

from playwright.sync_api import expect

from stego.images.writing import encode

from helpers import photo

COVER, SECRET = encode(photo(3, (384, 288)), "JPEG", quality=95), photo(19, (96, 64))
MARKUP = "<img src=x onerror=alert(1)>&amp;"
expect.set_options(timeout=60_000)


def upload(page, field, name, content):
    file = {"name": name, "mimeType": "image/png", "buffer": content}
    page.set_input_files(f"[name={field}]", file)


def submit(page, form):
    """Returns the error, which is empty if all went well."""
    page.click(f"#{form} .primary")
    expect(page.locator(f"#{form} .primary")).to_be_enabled()
    return page.text_content(f"#{form} .error")


def choose(page, kind, secret):
    page.check(f"[name=kind][value={kind}]")
    if isinstance(secret, str):
        page.fill(f"[name={kind}]", secret)
    else:
        upload(page, kind, '"plan" é.zip', secret)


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


def choose_more(page, field, value):
    page.locator("#hide details").evaluate("details => { details.open = true; }")
    page.select_option(f"#hide [name={field}]", value)
