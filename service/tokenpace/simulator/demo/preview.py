"""Serves a built site on loopback."""

import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tokenpace.publish.destinations.base import content_type


class _Handler(SimpleHTTPRequestHandler):
    def guess_type(self, path: object) -> str:
        return content_type(str(path))

    def log_message(self, format: str, *args: object) -> None:
        pass


def preview(site: Path, port: int, report: Callable[[str], None]) -> None:
    handler = partial(_Handler, directory=str(site))
    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), handler)
    except OSError:
        server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with server, suppress(KeyboardInterrupt):
        report(f"http://127.0.0.1:{server.server_port}/index.html")
        server.serve_forever()
