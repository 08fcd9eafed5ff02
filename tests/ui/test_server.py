"""Whom the page answers, what it refuses, and what it leaves behind."""

import io
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import urllib.request

import pytest

from stego.images.writing import encode
from stego.ui.server import page_app

from helpers import photo

COVER = encode(photo(3, (256, 256)), "PNG")


def post(job, form, headers=None, **files):
    data = {name: (io.BytesIO(content), name) for name, content in files.items()}
    client = page_app().test_client()
    return client.post(f"/{job}", data={"form": json.dumps(form), **data}, headers=headers)


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://example.com"},
        {"Origin": "http://localhost:81"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "example.com", "Origin": "http://example.com"},
    ],
    ids=str,
)
def test_another_site_gets_no_answer(headers):
    client = page_app().test_client()
    assert client.get("/", headers={"Origin": "http://localhost"}).status_code == 200
    for response in (client.get("/", headers=headers), post("reveal", {}, headers, photo=COVER)):
        assert response.status_code in (400, 403)
        assert list(response.json) == ["error"]
        assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]


def test_a_request_names_no_path(trained):
    for form in ({"model": str(trained)}, {"suffix": "/../a.png"}, {"kind": "other"}):
        assert post("hide", form, cover=COVER).json["error"]["problem"] == "BAD_REQUEST"


def test_a_large_upload_stays_off_the_disk(monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda *_, **__: pytest.fail("on the disk"))
    body = b'--b\r\nContent-Disposition: form-data; name="form"\r\n\r\n{"model": "message"}\r\n'
    body += b'--b\r\nContent-Disposition: form-data; name="cover"; filename="a"\r\n\r\n'
    body += encode(photo(0, (600, 600)), "BMP") + b"\r\n--b--\r\n"
    client = page_app().test_client()
    response = client.post(
        "/check-cover", data=body, content_type="multipart/form-data; boundary=b"
    )
    assert (response.status_code, response.json) == (200, {})


@pytest.mark.skipif(os.name != "posix", reason="it sends SIGINT")
def test_the_command_prints_its_address_logs_nothing_and_stops():
    command = [sys.executable, "-m", "stego", "ui", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as ui:
        try:
            address = ui.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert b"<title>stego</title>" in direct.open(address).read()
        finally:
            ui.send_signal(signal.SIGINT)
        assert ui.communicate(timeout=60) == ("", "Ctrl-C stops the page.\n")
    assert ui.returncode == 0


def test_the_command_refuses_what_it_cannot_serve(refused, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "give another --port" in refused("ui", "--port", taken.getsockname()[1])
    assert "up to 65535" in refused("ui", "--port", 70_000)
    assert "nowhere" in refused("ui", "--model", "nowhere")
    monkeypatch.setitem(sys.modules, "flask", None)
    assert "pip install" in refused("ui")
