"""Open a page on this machine, to hide, attack and reveal in the browser."""

import threading
import webbrowser
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from stego.cli import options
from stego.system.extras import require
from stego.system.terminal import remark, say

_LAST_PORT = 65_535


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--port", metavar="N", type=_port, default=0, help="on 127.0.0.1 (default: any free one)"
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")
    options.add_model(parser, "--model", "only the shipped ones", several=True)


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) <= _LAST_PORT):
        raise ArgumentTypeError(f"the port should be a number up to {_LAST_PORT}, not {text!r}")
    return int(text)


def run(args: Namespace) -> int:
    require("ui", "stego ui", "flask")

    from stego.ui.server import HOST, local_server

    with local_server(args.port, args.model or (), args.device, options.plugins_of(args)) as server:
        say(address := f"http://{HOST}:{server.port}/")
        remark("Ctrl-C stops the page.")
        if not args.no_browser:
            # A browser in the terminal would not return until it is closed.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()
    return 0
