"""The daemon's sockets, and the bounds on connections to them."""

import asyncio
import errno
import socket
import ssl
from contextlib import ExitStack, suppress
from functools import partial
from http import HTTPStatus
from pathlib import Path

from aiohttp import web

from edgepad.daemon.config import HttpSettings
from edgepad.daemon.refusal import Refusal
from edgepad.errors import EdgepadError

MAX_CONNECTIONS = 128
HEADERS_S = 5.0
IDLE_S = 60.0
_BACKLOG = 256
# Twice this is read ahead: enough for a 640x480 frame to arrive without a pause.
_READ_AHEAD = 160 << 10

Address = Path | tuple[str, int]


class Connection(web.RequestHandler):
    """Adds what aiohttp lacks: a limit on connections, and a deadline for the first request."""

    def __init__(self, server: web.Server, peers: set["Connection"], local: bool) -> None:
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            access_log=None,  # type: ignore[arg-type]
            keepalive_timeout=IDLE_S,
            lingering_time=HEADERS_S,
            read_bufsize=_READ_AHEAD,
            auto_decompress=False,
        )
        self.local = local
        self._peers = peers
        self._patience: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        if len(self._peers) >= MAX_CONNECTIONS:
            self._refuse(Refusal(503, f"{MAX_CONNECTIONS} connections are open already; close one"))
            return
        self._peers.add(self)
        late = Refusal(408, f"no request came within {HEADERS_S:g} s; send it at once")
        self._patience = asyncio.get_running_loop().call_later(HEADERS_S, self._refuse, late)

    def connection_lost(self, exc: BaseException | None) -> None:
        self.heard()
        self._peers.discard(self)
        super().connection_lost(exc)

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

    def _refuse(self, refusal: Refusal) -> None:
        headers = {**refusal.headers, "Content-Length": len(refusal.body), "Connection": "close"}
        lines = [f"HTTP/1.1 {refusal.status} {HTTPStatus(refusal.status).phrase}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        if self.transport:
            self.transport.write("\r\n".join([*lines, "", ""]).encode() + refusal.body)
            self.transport.close()


class Listeners:
    """Accepts by itself: asyncio's servers can neither change certificate nor bound handshakes."""

    def __init__(self, server: web.Server) -> None:
        self._server = server
        self._loop = asyncio.get_running_loop()
        self._sockets: dict[Address, socket.socket] = {}
        self._tls: ssl.SSLContext | None = None
        self._greeting: set[asyncio.Task[None]] = set()
        # Counted apart, so that strangers on the network cannot crowd out the local socket.
        self._local: set[Connection] = set()
        self._remote: set[Connection] = set()

    def open(self, http: HttpSettings, tls: ssl.SSLContext | None) -> None:
        """Listen as `http` says. If that raises, the old sockets are untouched."""
        wanted: list[Address] = [http.socket.absolute()]
        if http.port:
            wanted.append((http.host, http.port))
        with ExitStack() as undo:
            for address in wanted:
                if address not in self._sockets:
                    self._sockets[address] = _listen(address)
                    undo.callback(self._release, address)
            undo.pop_all()
        self._tls = tls
        for address in list(self._sockets):
            (self._watch if address in wanted else self._release)(address)

    def close(self) -> None:
        for address in list(self._sockets):
            self._release(address)
        for connection in self._local | self._remote:
            connection.force_close()

    def disconnect_remote(self) -> None:
        for connection in list(self._remote):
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
            peer, _ = self._sockets[address].accept()
        except OSError:  # The client has gone, or descriptors have run out. Neither may spin.
            self._loop.remove_reader(self._sockets[address])
            self._loop.call_later(0.1, self._watch, address)
            return
        local = isinstance(address, Path)
        if not local and len(self._greeting) >= MAX_CONNECTIONS:
            peer.close()
            return
        task = self._loop.create_task(self._greet(peer, local))
        self._greeting.add(task)
        task.add_done_callback(self._greeting.discard)

    async def _greet(self, peer: socket.socket, local: bool) -> None:
        tls = None if local else self._tls
        connection = partial(
            Connection, self._server, self._local if local else self._remote, local
        )
        with suppress(OSError):
            await self._loop.connect_accepted_socket(
                connection, peer, ssl=tls, ssl_handshake_timeout=HEADERS_S if tls else None
            )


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
            f"cannot listen on {address[0]}:{address[1]} ({cause}); change host or port in [http]"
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
