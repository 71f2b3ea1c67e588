"""Listens for captures that a program on this machine or another pushes over HTTP."""

import hmac
import ipaddress
import queue
import socket
import ssl
import threading
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from time import monotonic
from typing import Any

from edgepad.cameras import CameraError, Capture, Captures, Fault, FaultKind
from edgepad.cameras.options import Port
from edgepad.errors import ImageError
from edgepad_drivers.pushed import read_message

MAX_BODY_BYTES = 16 << 20
MAX_CONNECTIONS = 16
MIN_TOKEN_LENGTH = 16

_ROUTE = "/v1/frames"
_MOST_WAITING = 16
_TICK_S = 0.2
_SILENCE_S = 1.1
# From connecting, or from the last request, to the end of the next one. It also bounds how long
# somebody on the wire can hold a capture back.
_REQUEST_S = 3.0


@dataclass(kw_only=True)
class ReceiverOptions:
    host: str = "127.0.0.1"
    port: Port = 8471
    token_file: Path | None = None
    certificate: Path | None = None
    private_key: Path | None = None
    # Whether silence is a fault.
    heartbeat: bool = False

    def check_receiver(self) -> None:
        if self.token_file is None:
            raise ValueError("set token_file to a file with the secret that the sender presents")
        if not (ipaddress.ip_address(self.host).is_loopback or self.certificate):
            raise ValueError(f"set certificate: on {self.host}, iris images must travel under TLS")


def receive(options: ReceiverOptions) -> Captures:
    with _Server(options) as server:
        threading.Thread(target=server.serve_forever, args=[_TICK_S], daemon=True).start()
        try:
            yield from _arrivals(server, options)
        finally:
            server.shutdown()
            server.hang_up(len(server.deadlines))


def _arrivals(server: "_Server", options: ReceiverOptions) -> Captures:
    where = f"{options.host} port {options.port}"
    silence = Fault(FaultKind.ABSENT, f"nothing is heard on {where}; start the sender")
    heard_at = monotonic()
    lasting: Fault | None = None
    while True:
        try:
            item = server.arrivals.get(timeout=_TICK_S)
        except queue.Empty:
            if not options.heartbeat:
                yield lasting
            elif monotonic() - heard_at > _SILENCE_S:
                yield silence
        else:
            # The fault that a sender reports lasts until its next message.
            lasting = item if isinstance(item, Fault) and item.kind is FaultKind.FAILED else None
            yield item
            heard_at = monotonic()


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def __init__(self, options: ReceiverOptions) -> None:
        self.arrivals: queue.Queue[Capture | Fault | None] = queue.Queue(_MOST_WAITING)
        self.deadlines: dict[socket.socket, float] = {}
        self.authorization = b"Bearer " + _read_token(options.token_file)
        self._tls = options.certificate and _tls(options.certificate, options.private_key)
        self.address_family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
        try:
            super().__init__((options.host, options.port), _Handler)
        except OSError as error:
            raise CameraError(
                f"cannot listen on {options.host} port {options.port} ({error.strerror}); "
                "set another host or port"
            ) from None

    def get_request(self) -> tuple[socket.socket, Any]:
        connection, address = super().get_request()
        if self._tls:  # The handshake is left to the connection's own thread.
            connection = self._tls.wrap_socket(connection, True, do_handshake_on_connect=False)
        self.hang_up(len(self.deadlines) + 1 - MAX_CONNECTIONS)
        self.deadlines[connection] = monotonic() + _REQUEST_S
        return connection, address

    def service_actions(self) -> None:
        self.hang_up(sum(deadline < monotonic() for deadline in list(self.deadlines.values())))

    def hang_up(self, count: int) -> None:
        """On the connections that have gone longest without a good request."""
        deadlines = self.deadlines.copy()
        for connection in sorted(deadlines, key=deadlines.__getitem__)[: max(count, 0)]:
            self.deadlines.pop(connection, None)
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def shutdown_request(self, request: Any) -> None:
        self.deadlines.pop(request, None)
        super().shutdown_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A sender that breaks off is no news, and must not fill the log."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        received_at = monotonic()
        presented = self.headers.get("Authorization", "").encode("latin-1")
        length = self.headers.get("Content-Length", "")
        if not hmac.compare_digest(presented, self.server.authorization):
            self._refuse(HTTPStatus.UNAUTHORIZED, "send the header Authorization: Bearer TOKEN")
        elif self.path != _ROUTE:
            self._refuse(HTTPStatus.NOT_FOUND, f"post to {_ROUTE}")
        elif not length.isdecimal():
            self._refuse(HTTPStatus.LENGTH_REQUIRED, "send the header Content-Length")
        elif len(length) > 9 or int(length) > MAX_BODY_BYTES:
            limit = f"the limit is {MAX_BODY_BYTES >> 20} MB"
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, limit)
        else:
            self._deliver(self.rfile.read(int(length)), received_at)

    def _deliver(self, body: bytes, received_at: float) -> None:
        try:
            self.server.arrivals.put_nowait(read_message(body, received_at))
        except ImageError as error:
            with suppress(queue.Full):
                self.server.arrivals.put_nowait(Fault(FaultKind.UNREADABLE, str(error)))
            self._refuse(HTTPStatus.BAD_REQUEST, str(error))
        except queue.Full:
            self._refuse(HTTPStatus.SERVICE_UNAVAILABLE, "edgepad is behind; push fewer captures")
        else:
            self.server.deadlines[self.connection] = monotonic() + _REQUEST_S
            self.send_response(HTTPStatus.NO_CONTENT)
            self.end_headers()

    def _refuse(self, status: HTTPStatus, why: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(f"{why}\n".encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Heartbeats would fill the log."""


def _read_token(path: Path | None) -> bytes:
    try:
        token = path.read_text("utf-8-sig").strip() if path else ""
    except (OSError, UnicodeError) as error:
        raise CameraError(f"cannot read the token in {path} ({error}); save it as UTF-8") from None
    if len(token) < MIN_TOKEN_LENGTH or not (token.isascii() and token.isprintable()):
        raise CameraError(
            f"{path} must hold one line of {MIN_TOKEN_LENGTH} or more ASCII characters; "
            "make one with: openssl rand -hex 32"
        )
    return token.encode()


def _tls(certificate: Path, private_key: Path | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, private_key, password="")
    except OSError as error:
        raise CameraError(
            f"cannot load {certificate} ({error}); give a PEM certificate and its private_key"
        ) from None
    return context
