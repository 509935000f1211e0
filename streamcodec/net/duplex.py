"""One socket for both halves of a call."""

from collections import deque
from collections.abc import Sequence

from streamcodec.net.message import goes_to_sender
from streamcodec.net.transport import Arrivals, Peer, Port

_MAX_WAITING = 1024


def split_port(port: Port) -> tuple[Port, Port]:
    """A sender's port and a receiver's, for one thread. Closing the receiver's closes `port`."""
    queues: list[deque[tuple[bytes, Peer]]] = [deque(maxlen=_MAX_WAITING) for _ in range(2)]
    return _Half(port, queues, sender=True), _Half(port, queues, sender=False)


class _Half:
    def __init__(self, port: Port, queues: list[deque[tuple[bytes, Peer]]], sender: bool) -> None:
        self.url = port.url
        self._port = port
        self._queues = queues
        self._sender = sender

    @property
    def peer(self) -> Peer:
        return self._port.peer

    @peer.setter
    def peer(self, peer: Peer) -> None:
        self._port.peer = peer

    def receive(self, timeout_s: float) -> Arrivals:
        own = self._queues[self._sender]
        for arrival in self._port.receive(0 if own else timeout_s):
            self._queues[goes_to_sender(arrival[0])].append(arrival)
        return [own.popleft() for _ in range(len(own))]

    def send(self, datagrams: Sequence[bytes], to: Peer = None) -> None:
        self._port.send(datagrams, to)

    def close(self) -> None:
        if not self._sender:
            self._port.close()
