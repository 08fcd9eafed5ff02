"""Serving the page to this machine's browser, and to nobody else."""

import io
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO, Any

from flask import Flask, Request, Response, abort, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from stego.errors import InputError
from stego.ui.models import Models
from stego.ui.problems import Answer, PageError, Problem
from stego.ui.views import Views

HOST = "127.0.0.1"
MAX_UPLOAD_BYTES = 2**28

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# Flask would ask the system, and on Windows any program may have changed the answer.
_TYPES = {".js": "text/javascript", ".css": "text/css"}


class _RequestInMemory(Request):
    def _get_file_stream(self, *_: Any, **__: Any) -> IO[bytes]:
        """Werkzeug would put a large upload in a temporary file."""
        return io.BytesIO()


class _UnloggedHandler(WSGIRequestHandler):
    def log(self, *_: Any) -> None:
        pass


@contextmanager
def local_server(
    port: int,
    own_models: Sequence[str] = (),
    device: str = "auto",
    plugins: Sequence[str] = (),
) -> Iterator[BaseWSGIServer]:
    """Gives a server that is listening. Port 0 is any free one."""
    views = Views(Models.opened(own_models, device), plugins)
    try:
        # Werkzeug would end the process if the port is taken.
        listening = socket.create_server((HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise InputError(f"cannot use port {port}: {cause}; give another --port") from None
    with listening:
        app = page_app(views)
        server = make_server(HOST, port, app, True, 1, _UnloggedHandler, fd=listening.fileno())
    views.worker.start()  # So that it is ready by the first job.
    try:
        yield server
    finally:
        views.worker.close()


def page_app(views: Views | None = None) -> Flask:
    """Without `views`, it offers the shipped models."""
    views = views or Views(Models({}, "auto"))
    app = Flask(__package__, template_folder=".")
    app.request_class = _RequestInMemory
    app.config.update(
        # Another name would be a site that points its own at this machine.
        TRUSTED_HOSTS=[HOST, "localhost"],
        MAX_CONTENT_LENGTH=MAX_UPLOAD_BYTES,
        MAX_FORM_MEMORY_SIZE=MAX_UPLOAD_BYTES,
    )
    app.add_url_rule("/", view_func=views.page)
    app.add_url_rule("/<job>", view_func=views.answer, methods=["POST"])
    app.before_request(_refuse_other_sites)
    app.after_request(_with_headers)
    app.register_error_handler(HTTPException, _as_message)
    return app


def _refuse_other_sites() -> None:
    is_ours = request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
    if not is_ours or request.origin not in (None, f"http://{request.host}"):
        abort(403)


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    if response.status_code < 400 and (known := _TYPES.get(PurePosixPath(request.path).suffix)):
        response.mimetype = known
    return response


def _as_message(error: HTTPException) -> tuple[Answer, int]:
    status = error.code or 500
    problem = {
        403: Problem.OTHER_SITE,
        413: Problem.HUGE_UPLOAD,
        500: Problem.UNEXPECTED,
    }.get(status, Problem.BAD_REQUEST)
    return {"error": PageError(problem, most=MAX_UPLOAD_BYTES // 2**20).answer}, status
