"""The two halves of a call over one socket, of which only the listener's need be reachable."""

from collections import deque
from collections.abc import Sequence

from streamcodec.net.address import resolve
from streamcodec.net.keys import Secret
from streamcodec.net.message import goes_to_sender
from streamcodec.net.transport import Arrivals, Peer, Port, dial, listen

Half = tuple[Port, Secret]
_MAX_WAITING = 1024


def open_call(url: str, listening: bool, secret: Secret, plain: bool) -> tuple[Half, Half]:
    """The port and key for this end's `Sender`, and those for its `Receiver`.

    Both ports are for one thread. Closing the receiver's closes the socket.
    """
    address = resolve(url, secret.keyed or plain)
    port = listen(address) if listening else dial(address)
    queues = [deque[tuple[bytes, Peer]](maxlen=_MAX_WAITING) for _ in range(2)]
    sending, receiving = _HalfPort(port, queues, sender=True), _HalfPort(port, queues, sender=False)
    if listening:
        return (sending, secret.backwards()), (receiving, secret)
    return (sending, secret), (receiving, secret.backwards())


class _HalfPort:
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
