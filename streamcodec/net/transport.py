"""Datagrams over UDP, or over TCP with a two-byte length before each. Nothing here ever blocks.

A datagram that cannot go at once is dropped, as the network might have dropped it.
"""

import contextlib
import selectors
import socket
import time
from collections.abc import Sequence
from typing import Any, Protocol

from streamcodec.errors import NetworkError
from streamcodec.net.address import Address

Peer = Any
Arrivals = list[tuple[bytes, Peer]]

_RECEIVE_BYTES = 1 << 16
_MAX_BURST = 512
_MAX_CONNECTIONS = 8
_REDIAL_S = 0.2
_STUCK_S = 3.0


class Port(Protocol):
    url: str
    peer: Peer
    """Where datagrams go unless they are a reply."""

    def receive(self, timeout_s: float) -> Arrivals:
        """What has arrived. Waits up to `timeout_s` if that is nothing."""

    def send(self, datagrams: Sequence[bytes], to: Peer = None) -> None: ...

    def close(self) -> None: ...


def dial(address: Address) -> Port:
    if address.kind == socket.SOCK_STREAM:
        return _Tcp(address.url, dialled=address)
    return _Udp(address.url, socket.socket(address.family, address.kind), address.endpoint)


def listen(address: Address) -> Port:
    """With port 0 the system picks one, and the result's `url` tells which."""
    tcp = address.kind == socket.SOCK_STREAM
    try:
        bound = (
            socket.create_server(address.endpoint, family=address.family) if tcp else _bind(address)
        )
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0].lower()
        raise NetworkError(f"cannot listen on {address.url}: {cause}") from None
    url = f"{address.url.rpartition(':')[0]}:{bound.getsockname()[1]}"
    return _Tcp(url, server=bound) if tcp else _Udp(url, bound, None)


def _bind(address: Address) -> socket.socket:
    udp = socket.socket(address.family, address.kind)
    try:
        udp.bind(address.endpoint)
    except OSError:
        udp.close()
        raise
    return udp


class _Udp:
    def __init__(self, url: str, udp: socket.socket, peer: Peer) -> None:
        self.url = url
        self.peer = peer
        self._socket = udp
        udp.setblocking(False)
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        self._selector = selectors.DefaultSelector()
        self._selector.register(udp, selectors.EVENT_READ)

    def receive(self, timeout_s: float) -> Arrivals:
        arrivals: Arrivals = []
        if self._selector.select(timeout_s):
            with contextlib.suppress(OSError):
                while len(arrivals) < _MAX_BURST:
                    arrivals.append(self._socket.recvfrom(_RECEIVE_BYTES))
        return arrivals

    def send(self, datagrams: Sequence[bytes], to: Peer = None) -> None:
        if to := to or self.peer:
            with contextlib.suppress(OSError):  # such as no route, while Wi-Fi is down
                for datagram in datagrams:
                    self._socket.sendto(datagram, to)

    def close(self) -> None:
        self._selector.close()
        self._socket.close()


class _Connection:
    def __init__(self, tcp: socket.socket) -> None:
        self.socket = tcp
        self.unread = bytearray()
        self.unsent = b""
        self.moved_at = time.monotonic()
        tcp.setblocking(False)
        tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        tcp.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 8192)  # no room for a backlog


class _Tcp:
    """Either accepts connections, or keeps one dialled."""

    def __init__(
        self, url: str, server: socket.socket | None = None, dialled: Address | None = None
    ) -> None:
        self.url = url
        self.peer: Peer = None
        self._server = server
        self._dialled = dialled
        self._dial_at = 0.0
        self._connections: list[_Connection] = []
        self._selector = selectors.DefaultSelector()
        if server:
            server.setblocking(False)
            self._selector.register(server, selectors.EVENT_READ)

    def receive(self, timeout_s: float) -> Arrivals:
        self._maintain()
        if not self._selector.get_map():
            time.sleep(timeout_s)
            return []
        arrivals: Arrivals = []
        for key, _ in self._selector.select(timeout_s):
            if key.data:
                arrivals += [(datagram, key.data) for datagram in self._read(key.data)]
            elif self._server:
                with contextlib.suppress(OSError):
                    self._add(self._server.accept()[0])
        return arrivals

    def send(self, datagrams: Sequence[bytes], to: Peer = None) -> None:
        self._maintain()
        connection = to or self.peer
        if connection in self._connections and not connection.unsent:
            connection.unsent = b"".join(len(data).to_bytes(2) + data for data in datagrams)
            self._flush(connection)

    def close(self) -> None:
        for connection in list(self._connections):
            self._hang_up(connection)
        self._selector.close()
        if self._server:
            self._server.close()

    def _maintain(self) -> None:
        now = time.monotonic()
        for connection in list(self._connections):
            self._flush(connection)
            # A receiver always answers, so a dialled connection that stays silent is dead.
            if self._dialled and now - connection.moved_at > _STUCK_S:
                self._hang_up(connection)
        if self._dialled and not self._connections and now >= self._dial_at:
            self._dial_at = now + _REDIAL_S
            tcp = socket.socket(self._dialled.family, socket.SOCK_STREAM)
            tcp.setblocking(False)
            tcp.connect_ex(self._dialled.endpoint)
            self.peer = self._add(tcp)

    def _add(self, tcp: socket.socket) -> _Connection:
        if len(self._connections) == _MAX_CONNECTIONS:
            self._hang_up(next(old for old in self._connections if old is not self.peer))
        connection = _Connection(tcp)
        self._connections.append(connection)
        self._selector.register(tcp, selectors.EVENT_READ, connection)
        return connection

    def _flush(self, connection: _Connection) -> None:
        if connection.unsent:
            # A connection still being made refuses too. One that has failed shows when it is read.
            with contextlib.suppress(OSError):
                connection.unsent = connection.unsent[connection.socket.send(connection.unsent) :]

    def _read(self, connection: _Connection) -> list[bytes]:
        try:
            data = connection.socket.recv(_RECEIVE_BYTES)
        except BlockingIOError:
            return []
        except OSError:
            data = b""
        if not data:
            self._hang_up(connection)
        connection.moved_at = time.monotonic()
        unread, datagrams = connection.unread, []
        unread += data
        while len(unread) >= (end := 2 + int.from_bytes(unread[:2])):
            datagrams.append(bytes(unread[2:end]))
            del unread[:end]
        return datagrams

    def _hang_up(self, connection: _Connection) -> None:
        if connection in self._connections:
            self._connections.remove(connection)
            self._selector.unregister(connection.socket)
            connection.socket.close()
