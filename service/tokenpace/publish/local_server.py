"""Serves a built site on loopback, for `tokenpace preview` and the demo."""

import html
import re
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tokenpace.publish.destinations.base import content_type
from tokenpace.snapshots.formats import snapshot_holding

_TICK_S = 0.3
_NOTICE = (
    '<div class="wrap"><p class="notice" role="alert" lang="en"><strong>The site could not be '
    "built, so your last change is not shown.</strong><br>{}</p></div>"
)


@dataclass
class ServedSite:
    folder: Path
    error: str | None = None  # of the latest build


class _Handler(SimpleHTTPRequestHandler):
    def __init__(self, site: ServedSite, *arguments: Any) -> None:
        self._error = site.error
        super().__init__(*arguments, directory=str(site.folder))

    def do_GET(self) -> None:
        del self.headers["If-Modified-Since"]  # two builds can fall within one second
        path = re.sub("/$", "/index.html", urlsplit(self.path).path)
        if self._error and path.endswith(".html") and not snapshot_holding(path[1:]):
            self._send_with_error(Path(self.translate_path(path)), self._error)
        else:
            super().do_GET()

    def _send_with_error(self, file: Path, error: str) -> None:
        notice = _NOTICE.format(html.escape(error).replace("\n", "<br>")).encode(errors="replace")
        page = file.read_bytes() if file.is_file() else b""
        body = re.search(rb"<body[^>]*>", page)
        start = body.end() if body else 0
        self.send_response(HTTPStatus.OK if page else HTTPStatus.INTERNAL_SERVER_ERROR)
        self.send_header("Content-Type", content_type(file.name))
        self.end_headers()
        self.wfile.write(page[:start] + notice + page[start:])

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-store")
        super().end_headers()

    def guess_type(self, path: object) -> str:
        return content_type(str(path))

    def handle(self) -> None:
        with suppress(ConnectionError):  # a browser may leave before its answer
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass


def serve_site(
    site: ServedSite,
    port: int,
    report: Callable[[str], None],
    keep_current: Callable[[], None] = lambda: None,
) -> None:
    """Reports the address, and calls `keep_current` a few times a second until a signal comes."""
    handler = partial(_Handler, site)
    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), handler)
    except OSError:
        server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=server.serve_forever, args=[_TICK_S], daemon=True).start()
    try:
        with suppress(KeyboardInterrupt):
            report(f"Open http://127.0.0.1:{server.server_port}/index.html (Ctrl-C stops)")
            while True:
                time.sleep(_TICK_S)
                keep_current()
    finally:
        server.shutdown()
        server.server_close()
