"""Datagrams over UDP, or over TCP with a two-byte length before each."""

import select
import socket
import time
from typing import Self

from streamcodec.errors import NetworkError
from streamcodec.net.address import Address

_PATIENCE_S = 10.0
_RECEIVE_BYTES = 1 << 16
_MAX_BURST = 256
_MAX_CONNECTIONS = 8


class Connection:
    """The sending end."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._tcp = address.kind == socket.SOCK_STREAM
        self._socket = _connect(address) if self._tcp else socket.socket(address.family, address.kind)

    def send(self, datagram: bytes) -> None:
        try:
            if self._tcp:
                self._socket.sendall(len(datagram).to_bytes(2) + datagram)
            else:
                self._socket.sendto(datagram, self._address.endpoint)
        except OSError as error:
            raise NetworkError(f"cannot send to {self._address.url}: {_cause(error)}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._socket.close()


class Listener:
    """The receiving end. With port 0 the system picks one, and `url` tells which."""

    def __init__(self, address: Address) -> None:
        self._tcp = address.kind == socket.SOCK_STREAM
        self._peers: dict[socket.socket, bytearray] = {}
        try:
            self._socket = _bind(address)
        except OSError as error:
            raise NetworkError(f"cannot listen on {address.url}: {_cause(error)}") from None
        self._socket.setblocking(False)
        self.url = f"{address.url.rpartition(':')[0]}:{self._socket.getsockname()[1]}"

    def receive(self, timeout_s: float) -> list[bytes]:
        """What has arrived. Waits up to `timeout_s` if that is nothing."""
        datagrams: list[bytes] = []
        for _ in range(_MAX_BURST):
            ready, _, _ = select.select([*self._peers, self._socket], [], [], timeout_s)
            if not ready:
                break
            timeout_s = 0
            for source in ready:
                datagrams += self._read(source)
        return datagrams

    def _read(self, source: socket.socket) -> list[bytes]:
        try:
            if not self._tcp:
                return [source.recv(_RECEIVE_BYTES)]
            if source is self._socket:
                self._peers[source.accept()[0]] = bytearray()
                if len(self._peers) > _MAX_CONNECTIONS:
                    self._hang_up(next(iter(self._peers)))
                return []
            data = source.recv(_RECEIVE_BYTES)
        except OSError:
            data = b""
        if not data:
            self._hang_up(source)
            return []
        buffer = self._peers[source] = self._peers.pop(source) + data  # the idlest stays first
        datagrams = []
        while len(buffer) >= (end := 2 + int.from_bytes(buffer[:2])):
            datagrams.append(bytes(buffer[2:end]))
            del buffer[:end]
        return datagrams

    def _hang_up(self, peer: socket.socket) -> None:
        if self._peers.pop(peer, None) is not None:
            peer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for open_socket in (self._socket, *self._peers):
            open_socket.close()


def _bind(address: Address) -> socket.socket:
    if address.kind == socket.SOCK_STREAM:
        return socket.create_server(address.endpoint, family=address.family)
    udp = socket.socket(address.family, address.kind)
    try:
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        udp.bind(address.endpoint)
    except OSError:
        udp.close()
        raise
    return udp


def _connect(address: Address) -> socket.socket:
    """Tries for a while, as the receiver may have been started a moment later."""
    deadline = time.monotonic() + _PATIENCE_S
    while True:
        try:
            tcp = socket.create_connection(address.endpoint[:2], _PATIENCE_S)
        except OSError as error:
            if time.monotonic() > deadline:
                raise NetworkError(f"no receiver at {address.url}: {_cause(error)}") from None
            time.sleep(0.1)
        else:
            tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return tcp


def _cause(error: OSError) -> str:
    return (error.strerror or str(error)).partition(" (while")[0].lower()
