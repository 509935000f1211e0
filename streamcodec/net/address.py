"""udp://HOST:PORT and tcp://HOST:PORT."""

import ipaddress
import socket
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from streamcodec.errors import NetworkError

_KINDS = {"udp": socket.SOCK_DGRAM, "tcp": socket.SOCK_STREAM}


@dataclass(frozen=True)
class Address:
    url: str
    family: socket.AddressFamily
    kind: socket.SocketKind
    endpoint: tuple[Any, ...]


def resolve(url: str, may_leave: bool) -> Address:
    """An address beyond loopback is refused unless audio `may_leave` this machine."""
    try:
        parts = urlsplit(url)
        kind, host, port = _KINDS[parts.scheme], parts.hostname, parts.port
    except (KeyError, ValueError):
        host = port = None
    if not host or port is None:
        raise NetworkError(f"{url!r} is not an address: use udp://HOST:PORT or tcp://HOST:PORT")
    try:
        found = socket.getaddrinfo(host, port, type=kind)
    except (OSError, UnicodeError) as error:
        raise NetworkError(f"cannot find the host {host!r}: {error}") from None
    # IPv4 first, so that two machines that order a name's addresses differently still meet.
    family, _, _, _, endpoint = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    if not may_leave and not ipaddress.ip_address(endpoint[0]).is_loopback:
        raise NetworkError(
            f"{url} is beyond this machine: give both ends a passphrase, in STREAMCODEC_KEY or "
            "with --key-file, or allow unencrypted audio with --plain"
        )
    return Address(url, family, kind, endpoint)
