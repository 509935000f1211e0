"""The two halves of a call over one socket, of which only the listener's need be reachable."""

from streamcodec.net.address import resolve
from streamcodec.net.duplex import split_port
from streamcodec.net.keys import Secret
from streamcodec.net.transport import Port, dial, listen

Half = tuple[Port, Secret]


def open_call(url: str, listening: bool, secret: Secret, plain: bool) -> tuple[Half, Half]:
    """The port and key for this end's `Sender`, and those for its `Receiver`."""
    address = resolve(url, secret.keyed or plain)
    sending, receiving = split_port(listen(address) if listening else dial(address))
    if listening:
        return (sending, secret.backwards()), (receiving, secret)
    return (sending, secret), (receiving, secret.backwards())
