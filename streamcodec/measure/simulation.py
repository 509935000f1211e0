"""The real sender and receiver on a simulated network, in simulated time."""

import heapq
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from streamcodec.net.receiver import Receiver
from streamcodec.net.sender import Sender
from streamcodec.net.transport import Arrivals, Peer

Path = Callable[[float, bytes], Sequence[tuple[float, bytes]]]
"""Given the time and a datagram, what comes out at the far end and after how long."""

IP_UDP_BYTES = 28


def clear_path(delay_s: float = 0.002) -> Path:
    return lambda now, datagram: [(delay_s, datagram)]


def losses(rng: np.random.Generator, share: float, burst: float | None = None) -> Iterator[bool]:
    """Whether each packet is lost: independently, or in bursts of a mean length (Gilbert)."""
    stay = share if burst is None else 1 - 1 / burst
    start, lost = share * (1 - stay) / (1 - share), False
    while True:
        lost = bool(rng.random() < (stay if lost else start))
        yield lost


def lossy_path(lost: Iterator[bool], delay_s: float = 0.002) -> Path:
    return lambda now, datagram: [] if next(lost) else [(delay_s, datagram)]


class Simulation:
    """Attributes:
    forward: The path to the receiver; `backward` is the other. Either may be changed at any time.
    wire_bytes: What the sender has sent, with IPv4 and UDP headers.
    """

    def __init__(self, forward: Path, backward: Path | None = None, drift_ppm: float = 0) -> None:
        self.now = 0.0
        self.forward, self.backward = forward, backward or clear_path()
        self.wire_bytes = 0
        self.sender: Sender | None = None
        self.receiver: Receiver | None = None
        self._pace = 1 + drift_ppm * 1e-6
        self._order = itertools.count()
        self._ports = _Port(self, True), _Port(self, False)
        self._captured_until = self._played_until = 0.0

    def start_sender(self, **options: Any) -> Sender:
        """In place of any earlier one, which vanishes."""
        self.sender = Sender([self._ports[0]], clock=lambda: self.now, **options)
        self._captured_until = self.now
        return self.sender

    def start_receiver(self, sample_rate: int = 48_000, **options: Any) -> Receiver:
        self._ports[1].arriving.clear()
        self.receiver = Receiver(self._ports[1], sample_rate, clock=lambda: self.now, **options)
        self._output_rate = sample_rate
        return self.receiver

    def run(
        self, seconds: float, mic: Callable[[int], np.ndarray], block_frames: int = 256
    ) -> Iterator[np.ndarray]:
        """Yields what is heard, a block at a time. `mic` gives the sender so many more frames."""
        end = self._played_until + seconds
        while self._played_until < end:
            while sender := self.sender:
                frames = sender.frames_until_packet
                due = self._captured_until + frames / sender.info.sample_rate / self._pace
                if due > self._played_until:
                    break
                self._advance(due)
                self._captured_until = due
                sender.send(mic(frames))
            self._advance(self._played_until)
            if self.sender:
                self.sender.poll()
            if self.receiver:
                yield self.receiver.read(block_frames)
            self._played_until += block_frames / (self._output_rate if self.receiver else 48_000)

    def carry(self, datagram: bytes, forward: bool) -> None:
        self.wire_bytes += (len(datagram) + IP_UDP_BYTES) * forward
        for delay_s, data in (self.forward if forward else self.backward)(self.now, datagram):
            heapq.heappush(
                self._ports[forward].arriving, (self.now + delay_s, next(self._order), data)
            )

    def _advance(self, until: float) -> None:
        """Each end wakes for a datagram, as one does that waits on its socket."""
        ends = self.sender, self.receiver
        while True:
            at, side = min(
                (port.arriving[0][0] if end and port.arriving else math.inf, side)
                for side, (end, port) in enumerate(zip(ends, self._ports, strict=True))
            )
            self.now = max(self.now, min(at, until))
            if at > until or not (end := ends[side]):
                return
            end.poll()


class _Port:
    url = "a simulated address"
    peer: Peer = None

    def __init__(self, simulation: Simulation, senders: bool) -> None:
        self.arriving: list[tuple[float, int, bytes]] = []
        self._simulation = simulation
        self._senders = senders

    def receive(self, timeout_s: float) -> Arrivals:
        arrivals: Arrivals = []
        while self.arriving and self.arriving[0][0] <= self._simulation.now:
            arrivals.append((heapq.heappop(self.arriving)[2], None))
        return arrivals

    def send(self, datagrams: Sequence[bytes], to: Peer = None) -> None:
        for datagram in datagrams:
            self._simulation.carry(datagram, self._senders)

    def close(self) -> None:
        self.arriving.clear()
