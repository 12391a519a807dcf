"""A small web server whose page no other web page can read, frame or post to."""

import ipaddress
import secrets
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Self
from urllib.parse import urlsplit

import msgspec

from uav_agent.errors import InputError, option

_MAX_BODY_BYTES = 4096
_PATIENCE_S = 10
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class PageServer(socketserver.ThreadingTCPServer):
    """Serves `page(token)`, and answers JSON posts to `routes` that carry that token.

    Off loopback the page's path is a secret, which is part of `url`. On leaving, it finishes the
    answers that are under way, and waits for no idle connection.
    """

    daemon_threads = True
    allow_reuse_address = True

    def __init__(
        self,
        host: str,
        port: int,
        page: Callable[[str], str],
        routes: Mapping[str, Callable[[bytes], object]],
    ) -> None:
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise InputError(
                f"cannot serve the page on {host}:{port}: {error.strerror}; "
                f"choose another {option('port')}, or 0 for any free one"
            ) from None
        address, port = self.socket.getsockname()
        self.private = ipaddress.ip_address(address).is_loopback
        self.root = "/" if self.private else f"/{secrets.token_urlsafe(16)}/"
        self.url = f"http://{socket.gethostname() if address == '0.0.0.0' else address}:{port}"
        self.url += self.root
        self.token = secrets.token_urlsafe(16)
        self.page = page(self.token).encode()
        self.routes = routes
        self._under_way = 0
        self._answered = threading.Condition()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.1], name="page", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
        with self._answered:
            self._answered.wait_for(lambda: not self._under_way, _PATIENCE_S)

    @contextmanager
    def answering(self) -> Iterator[None]:
        with self._answered:
            self._under_way += 1
        try:
            yield
        finally:
            with self._answered:
                self._under_way -= 1
                self._answered.notify_all()


class _Handler(BaseHTTPRequestHandler):
    server: PageServer
    timeout = _PATIENCE_S

    def handle(self) -> None:
        with suppress(ConnectionError):  # the browser went away
            super().handle()

    def do_GET(self) -> None:
        if self._route() == "":
            self._send(self.server.page, "text/html; charset=utf-8")
        else:
            self.send_error(HTTPStatus.NOT_FOUND, "Use the address that the station printed")

    def do_POST(self) -> None:
        route = self.server.routes.get(self._route() or "")
        length = self.headers.get("Content-Length", "")
        if route is None:
            self.send_error(HTTPStatus.NOT_FOUND)
        elif not self._is_from_our_page():
            self.send_error(HTTPStatus.FORBIDDEN)
        elif not (length.isdecimal() and len(length) < 9 and int(length) <= _MAX_BODY_BYTES):
            self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        else:
            self._answer(route, self.rfile.read(int(length)))

    def _answer(self, route: Callable[[bytes], object], body: bytes) -> None:
        with self.server.answering():
            try:
                answer = route(body)
            except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
                self.send_error(HTTPStatus.BAD_REQUEST)
            else:
                self._send(msgspec.json.encode(answer), "application/json")

    def _route(self) -> str | None:
        """The path below the root. None if the secret is wrong, or the name is another site's."""
        root, path = self.server.root, self.path.partition("?")[0]
        if not secrets.compare_digest(path[: len(root)].encode(), root.encode()):
            return None
        # A site can point its own name at 127.0.0.1 (DNS rebinding), but cannot hide that name.
        if self.server.private and not _names_loopback(self.headers.get("Host", "")):
            return None
        return path[len(root) :]

    def _is_from_our_page(self) -> bool:
        host, token = self.headers.get("Host"), self.headers.get("X-Token", "")
        same_origin = self.headers.get("Origin") in (f"http://{host}", f"https://{host}")
        return same_origin and secrets.compare_digest(token.encode(), self.server.token.encode())

    def _send(self, body: bytes, content_type: str) -> None:
        self.send_response(HTTPStatus.OK)
        own = {"Content-Type": content_type, "Content-Length": str(len(body))}
        for name, value in (_HEADERS | own).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Five requests a second are of no interest, and their paths may hold the secret."""


def _names_loopback(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
