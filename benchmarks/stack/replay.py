"""Serves saved /metrics pages at a steady pace, so that a run does not depend on the machine's speed."""

import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


class Replay(ThreadingHTTPServer):
    """Shows the first page until `play`, and the last one after it."""

    def __init__(self, pages: Sequence[str], seconds_a_page: float) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pages = pages
        self.seconds_a_page = seconds_a_page
        self.start = math.inf

    def page(self) -> str:
        elapsed = max(0.0, time.time() - self.start)
        return self.pages[min(int(elapsed / self.seconds_a_page), len(self.pages) - 1)]

    def play(self) -> None:
        self.start = time.time()
        time.sleep((len(self.pages) + 1) * self.seconds_a_page)


class _Handler(BaseHTTPRequestHandler):
    server: Replay

    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        self.wfile.write(self.server.page().encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Four scrapes a second are not news."""


@contextmanager
def replay(pages: Sequence[str], seconds_a_page: float) -> Iterator[Replay]:
    with Replay(pages, seconds_a_page) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
