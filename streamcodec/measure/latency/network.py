"""A bad network between two real sockets on this machine."""

import heapq
import itertools
import math
import selectors
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from threading import Event, Thread
from typing import Any, Self

import numpy as np

from streamcodec.errors import InputError
from streamcodec.measure.simulation import Path, clear_path, losses, lossy_path

HOST = "127.0.0.1"

_LIMITS = {"delay": (0, 500), "jitter": (0, 500), "loss": (0, 50), "burst": (1, 100)}
_WAKE_S = 0.1


@dataclass(frozen=True)
class Network:
    """The delay is each way's. Jitter and loss befall only what goes to the receiver."""

    delay: float = 0
    """Milliseconds."""
    jitter: float = 0
    """Up to so many milliseconds more, evenly spread."""
    loss: float = 0
    """Percent."""
    burst: float | None = None
    """The mean length of a run of lost packets; None loses them independently."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """From `clear`, or settings such as `loss=5,jitter=20`."""
        settings = {}
        for setting in [] if text == "clear" else text.split(","):
            name, _, number = setting.partition("=")
            try:
                (least, most), settings[name] = _LIMITS[name], float(number)
            except (KeyError, ValueError):
                raise InputError(
                    f"{text!r} is not a network such as clear or delay=10,jitter=20,loss=5,burst=3"
                ) from None
            if not least <= settings[name] <= most:
                raise InputError(f"a network's {name} must be {least} to {most}, not {number}")
        return cls(**settings)

    def __str__(self) -> str:
        settings = ((field.name, getattr(self, field.name)) for field in fields(self))
        return ",".join(f"{name}={value:g}" for name, value in settings if value) or "clear"

    def forward(self) -> Path:
        rng = np.random.default_rng(0)
        path = lossy_path(losses(rng, self.loss / 100, self.burst), self.delay / 1000)
        return lambda now, datagram: [
            (delay_s + rng.uniform(0, self.jitter / 1000), data)
            for delay_s, data in path(now, datagram)
        ]

    @contextmanager
    def before(self, port: int) -> Iterator[int]:
        """The UDP port to send to, so as to reach `port` through this network."""
        if self == Network():
            yield port
            return
        stop = Event()
        with _bound() as relay:
            thread = Thread(target=self._relay, args=(relay, (HOST, port), stop))
            thread.start()
            try:
                yield relay.getsockname()[1]
            finally:
                stop.set()
                thread.join()

    def _relay(self, relay: socket.socket, receiver: Any, stop: Event) -> None:
        forward, backward = self.forward(), clear_path(self.delay / 1000)
        under_way: list[tuple[float, int, bytes, Any]] = []
        order, sender = itertools.count(), None
        # Unlike the default selector, this one does not round its wait up to a millisecond.
        with selectors.SelectSelector() as selector:
            selector.register(relay, selectors.EVENT_READ)
            while not stop.is_set():
                next_s = under_way[0][0] - time.perf_counter() if under_way else math.inf
                with suppress(ConnectionError):  # an end that is not up yet
                    if selector.select(min(next_s, _WAKE_S)):
                        (datagram, source), now = relay.recvfrom(1 << 16), time.perf_counter()
                        sender = sender if source == receiver else source
                        path, to = (backward, sender) if source == receiver else (forward, receiver)
                        for delay_s, data in path(now, datagram):
                            heapq.heappush(under_way, (now + delay_s, next(order), data, to))
                    while under_way and under_way[0][0] <= time.perf_counter():
                        relay.sendto(*heapq.heappop(under_way)[2:])


def free_port() -> int:
    with _bound() as udp:
        return int(udp.getsockname()[1])


def _bound() -> socket.socket:
    udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    udp.bind((HOST, 0))
    return udp
