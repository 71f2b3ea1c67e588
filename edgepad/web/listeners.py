"""A server's sockets, and the bounds on connections to them."""

import asyncio
import errno
import socket
import ssl
from collections import Counter
from collections.abc import Collection
from contextlib import ExitStack, suppress
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

from aiohttp import web

from edgepad.errors import EdgepadError
from edgepad.web.refusal import Refusal

# Each of: on the local socket, over TCP with the token, and over TCP with none shown yet.
MAX_CONNECTIONS = 128
_BACKLOG = 256
# Twice this is read ahead: enough for a 640x480 frame to arrive without a pause.
_READ_AHEAD = 160 << 10

Address = Path | tuple[str, int]


class Limits(NamedTuple):
    # For a TLS handshake, and then for the first request.
    greeting_s: float
    idle_s: float


class Connection(web.RequestHandler):
    """Adds what aiohttp lacks: a deadline for the first request."""

    def __init__(self, server: web.Server, limits: Limits, peer: socket.socket, host: str) -> None:
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            access_log=None,  # type: ignore[arg-type]
            keepalive_timeout=limits.idle_s,
            lingering_time=limits.greeting_s,
            read_bufsize=_READ_AHEAD,
            auto_decompress=False,
        )
        self.peer, self.host = peer, host
        self.local = not host
        self._seconds = limits.greeting_s
        self._patience: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        late = Refusal(408, f"no request came within {self._seconds:g} s; send it at once")
        self._patience = asyncio.get_running_loop().call_later(self._seconds, self.refuse, late)

    def connection_lost(self, exc: BaseException | None) -> None:
        self.heard()
        super().connection_lost(exc)

    def hang_up(self) -> None:
        """On the socket itself, so that it also ends a handshake or a reply that nobody reads."""
        with suppress(OSError):
            self.peer.shutdown(socket.SHUT_RDWR)

    def heard(self) -> None:
        if self._patience:
            self._patience.cancel()
            self._patience = None

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        if status != HTTPStatus.BAD_REQUEST:
            return super().handle_error(request, status, exc, message)
        # A client's mistake is worth no traceback in the journal.
        refusal = Refusal(status, "the request is not valid HTTP, or its headers are too long")
        response = web.Response(status=status, body=refusal.body, headers=refusal.headers)
        response.force_close()
        return response

    def refuse(self, refusal: Refusal) -> None:
        headers = {**refusal.headers, "Content-Length": len(refusal.body), "Connection": "close"}
        lines = [f"HTTP/1.1 {refusal.status} {HTTPStatus(refusal.status).phrase}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        if self.transport:
            self.transport.write("\r\n".join([*lines, "", ""]).encode() + refusal.body)
            self.transport.close()


class Listeners:
    """Accepts by itself: asyncio's servers can neither change certificate nor bound handshakes."""

    def __init__(self, server: web.Server, limits: Limits) -> None:
        self._server, self._limits = server, limits
        self._loop = asyncio.get_running_loop()
        self._sockets: dict[Address, socket.socket] = {}
        self._tls: ssl.SSLContext | None = None
        self._greeting: set[asyncio.Task[None]] = set()
        # Oldest first, and counted apart, so that strangers crowd out only each other.
        self._local: list[Connection] = []
        self._admitted: list[Connection] = []
        self._strangers: list[Connection] = []

    def open(self, wanted: Collection[Address], tls: ssl.SSLContext | None) -> None:
        """Listen on these and no others. If that raises, the old sockets are untouched."""
        with ExitStack() as undo:
            for address in wanted:
                if address not in self._sockets:
                    self._sockets[address] = _listen(address)
                    undo.callback(self._release, address)
            undo.pop_all()
        self._tls = tls
        for address in list(self._sockets):
            (self._watch if address in wanted else self._release)(address)

    def admit(self, connection: Connection) -> None:
        """It has shown the token."""
        if connection in self._strangers:
            if _is_full(self._admitted):
                raise _crowded()
            self._strangers.remove(connection)
            self._admitted.append(connection)

    def close(self) -> None:
        self.open([], None)
        for connection in self._local + self._admitted + self._strangers:
            connection.force_close()

    def disconnect_remote(self) -> None:
        for connection in self._admitted:
            connection.force_close()

    def _watch(self, address: Address) -> None:
        if listening := self._sockets.get(address):
            listening.setblocking(False)
            self._loop.add_reader(listening, self._accept, address)

    def _release(self, address: Address) -> None:
        with self._sockets.pop(address) as listening:
            self._loop.remove_reader(listening)
            if isinstance(address, Path):
                address.unlink(missing_ok=True)

    def _accept(self, address: Address) -> None:
        try:
            peer, origin = self._sockets[address].accept()
        except OSError:  # The client has gone, or descriptors have run out. Neither may spin.
            self._loop.remove_reader(self._sockets[address])
            self._loop.call_later(0.1, self._watch, address)
            return
        host = "" if isinstance(address, Path) else origin[0]
        task = self._loop.create_task(self._greet(peer, host))
        self._greeting.add(task)
        task.add_done_callback(self._greeting.discard)

    async def _greet(self, peer: socket.socket, host: str) -> None:
        connection = Connection(self._server, self._limits, peer, host)
        tls = None if connection.local else self._tls
        if not connection.local:
            self._make_room_for_stranger()
            self._strangers.append(connection)
        with suppress(OSError):
            await self._loop.connect_accepted_socket(
                lambda: connection,
                peer,
                ssl=tls,
                ssl_handshake_timeout=self._limits.greeting_s if tls else None,
            )
            if connection.local and _is_full(self._local):
                connection.refuse(_crowded())
            elif connection.local:
                self._local.append(connection)

    def _make_room_for_stranger(self) -> None:
        """The newcomer may have the token, so the oldest of the busiest host has to go."""
        if _is_full(self._strangers):
            counts = Counter(stranger.host for stranger in self._strangers)
            oldest = max(self._strangers, key=lambda stranger: counts[stranger.host])
            self._strangers.remove(oldest)
            oldest.hang_up()


def _is_full(connections: list[Connection]) -> bool:
    """Forgets those that have closed."""
    connections[:] = [connection for connection in connections if connection.peer.fileno() >= 0]
    return len(connections) >= MAX_CONNECTIONS


def _crowded() -> Refusal:
    return Refusal(503, f"{MAX_CONNECTIONS} connections are open already; close one")


def _listen(address: Address) -> socket.socket:
    try:
        if isinstance(address, Path):
            return _listen_locally(address)
        family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        return socket.create_server(address, family=family, backlog=_BACKLOG)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        if isinstance(address, Path):
            fix = "name another with --socket, in a folder that you may write to"
            raise EdgepadError(f"cannot listen on {address} ({cause}); {fix}") from error
        raise EdgepadError(
            f"cannot listen on {address[0]}:{address[1]} ({cause}); set another host or port"
        ) from error


def _listen_locally(path: Path) -> socket.socket:
    path.parent.mkdir(parents=True, exist_ok=True)
    # What a killed daemon left is replaced; a running one's socket, or any other file, is not.
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            if probe.connect_ex(str(path)) == errno.ECONNREFUSED:
                path.unlink()
    with ExitStack() as undo:
        listening = undo.enter_context(socket.socket(socket.AF_UNIX))
        listening.bind(str(path))
        # Nobody can connect before `listen`, so the umask never decides who may.
        path.chmod(0o660)
        listening.listen(_BACKLOG)
        undo.pop_all()
    return listening
