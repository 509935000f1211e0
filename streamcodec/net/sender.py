"""Audio in, datagrams out to one or more receivers."""

import logging
import math
import secrets
import time
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

from numpy.typing import ArrayLike

from streamcodec.codec.encoder import Encoder
from streamcodec.codec.packet import Packet
from streamcodec.codec.samples import checked_audio
from streamcodec.errors import InputError, NetworkError
from streamcodec.models import DEFAULT_MODEL
from streamcodec.models.catalogue import ModelSource
from streamcodec.net.adaptation import plan
from streamcodec.net.address import resolve
from streamcodec.net.budget import time_encoding
from streamcodec.net.clock import Clock, RecentLeast
from streamcodec.net.keys import Secret
from streamcodec.net.link import Link
from streamcodec.net.message import MAX_COPY_DISTANCE, Announcement, pack_parcel, ticks
from streamcodec.net.meters import Mean, Peak, kbps
from streamcodec.net.transport import Port, dial

log = logging.getLogger(__name__)

_STRAGGLER_S = 0.5  # how long `wait` holds on for the other receivers, once it has one
_FAREWELLS, _FAREWELL_S = 10, 0.02


@dataclass(frozen=True)
class SenderStats:
    model: str
    receivers: int
    seconds: float
    payload_kbps: float
    """The mean so far, copies of earlier hops included."""
    wire_kbps: float
    """The same with streamcodec's framing, to one receiver. IP, UDP and TCP headers are extra."""
    recent_kbps: float
    copies: int
    loss_percent: float
    round_trip_ms: float
    encode_ms: float
    input_db: float


class Sender:
    """Streams audio as it is given. The caller sets the pace; no call but `wait` and `close` waits.

    Args:
        to: One or more of udp://HOST:PORT and tcp://HOST:PORT.
        bitrate: The most payload bits a second. A congested path gets less.
        key: The passphrase; by default the one in STREAMCODEC_KEY, if any.
        plain: Allows addresses beyond this machine without a passphrase.
        capture_s: The input device's own latency, which counts towards the receiver's budget.
    """

    def __init__(
        self,
        to: str | Sequence[str | Port],
        sample_rate: int = 48_000,
        channels: int = 1,
        model: ModelSource = DEFAULT_MODEL,
        bitrate: int | None = None,
        device: str = "auto",
        key: str | Secret | None = None,
        plain: bool = False,
        capture_s: float = 0.0,
        clock: Clock = time.perf_counter,
    ) -> None:
        secret, targets = Secret.of(key), [to] if isinstance(to, str) else to
        if not targets:
            raise InputError("a sender needs at least one address")
        self._encoder = encoder = Encoder(sample_rate, channels, model, bitrate, device)
        self.info = encoder.info
        self.bitrate = bitrate
        self._clock = clock
        self._capture_s = capture_s
        self._encode_s = Mean()
        self._encode_s.add(time_encoding(self.info, encoder.model, encoder.bitrate, clock))
        self._stream = secrets.randbits(32)
        self._hops = self._frames = self._payload_bytes = 0
        self._copies = deque[bytes | None](maxlen=MAX_COPY_DISTANCE)
        self._copy_count = 0
        self._start, self._age = RecentLeast(), RecentLeast()
        self._first_captured_at: float | None = None
        self._last_sent = 0, 0.0, b""
        self._recent_bytes, self._peak = Mean(), Peak()
        self._closed = False
        self._links = []
        with ExitStack() as opened:
            for target in targets:
                port = (
                    dial(resolve(target, secret.keyed or plain))
                    if isinstance(target, str)
                    else target
                )
                opened.callback(port.close)
                self._links.append(Link(port, secret, self._announcement))
            self._ports = opened.pop_all()
        self._first_ready_at = math.inf
        self._refused: set[Link] = set()

    @property
    def bitrate(self) -> int | None:
        """May be set at any time."""
        return self._bitrate

    @bitrate.setter
    def bitrate(self, value: int | None) -> None:
        self._bitrate = self._encoder.model.choose_bitrate(value, self.info.channels)

    @property
    def frames_until_packet(self) -> int:
        return self._encoder.frames_until_packet

    @property
    def stats(self) -> SenderStats:
        ready = [link for link in self._links if link.ready]
        seconds = self._frames / self.info.sample_rate
        return SenderStats(
            self._encoder.model.name,
            len(ready),
            seconds,
            kbps(self._payload_bytes, seconds),
            kbps(max(link.wire_bytes for link in self._links), seconds),
            kbps(self._recent_bytes.value, self.info.hop_seconds),
            self._copy_count,
            100 * max((link.adaptation.loss for link in ready), default=0),
            1000 * max((link.round_trip_s for link in ready), default=0),
            1000 * self._encode_s.value,
            self._peak.db,
        )

    def wait(self, timeout_s: float = math.inf) -> bool:
        """Whether a receiver is listening by then. Audio sent before that is heard by nobody."""
        deadline = self._clock() + timeout_s
        while True:
            self.poll(min(timeout_s, 0.005))
            ready, now = [link.ready for link in self._links], self._clock()
            self._first_ready_at = min(self._first_ready_at, now) if any(ready) else math.inf
            if all(ready) or now > self._first_ready_at + _STRAGGLER_S:
                return True
            if now >= deadline:
                return False

    def poll(self, timeout_s: float = 0.0) -> None:
        """Keeps the sessions going; `send` does it too. Raises NetworkError if all refuse."""
        for link in self._links:
            link.poll(timeout_s, self._clock)
            timeout_s = 0
        if all(link.refusal for link in self._links):
            raise NetworkError(self._links[0].refusal)
        for link in self._links:
            if link.refusal and link not in self._refused:
                log.warning("%s", link.refusal)
                self._refused.add(link)

    def send(self, samples: ArrayLike, captured_at: float | None = None) -> None:
        """Takes (frames, channels) audio, whose end was `captured_at` (by default, just now)."""
        if self._closed:
            raise InputError("this sender is closed")
        # Checked whole, so that a call of several hops is refused before any of it is sent.
        audio, rate = checked_audio(samples, self.info.channels), self.info.sample_rate
        self.poll()
        self._peak.add(audio, rate)
        now = self._clock()
        ended_at = now - self._capture_s if captured_at is None else captured_at
        self._start.observe(ended_at - (self._frames + len(audio)) / rate, now)
        while len(audio):
            wanted = self.frames_until_packet
            block, audio = audio[:wanted], audio[wanted:]
            self._frames += len(block)
            began = self._clock()
            copy_bitrate = self._adapt() if len(block) == wanted else None
            for packet in self._encoder.encode(block):
                copy = self._encoder.low_rate_copy(copy_bitrate) if copy_bitrate else None
                self._encode_s.add(self._clock() - began)
                self._transmit(packet, copy)

    def close(self) -> None:
        """Ends the stream, so that the receivers know where the audio stops."""
        if self._closed:
            return
        self._closed = True
        with self._ports:
            self._start.observe(self._clock() - self._frames / self.info.sample_rate, self._clock())
            for packet in self._encoder.flush():
                self._transmit(packet, None)
            for _ in range(_FAREWELLS):  # no later packet would show that the last is missing
                for link in self._links:
                    if link.ready and not link.ended:
                        link.poll(_FAREWELL_S, self._clock)
                        link.send_parcel(*self._last_sent)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _adapt(self) -> int | None:
        """Sets the encoder's bitrate, and returns that of the copies if any are wanted."""
        least = self._encoder.model.least_bitrate(self.info.channels)
        if self._bitrate is None or least is None:
            return None
        paths = [link.adaptation for link in self._links if link.ready]
        chosen = plan(paths, self._bitrate, least, self.info)
        self._encoder.bitrate, self._copy_count = chosen.main, chosen.count
        return chosen.copy if chosen.count else None

    def _transmit(self, packet: Packet, copy: bytes | None) -> None:
        info, now = self.info, self._clock()
        captured_at = self._start.value - info.preskip / info.sample_rate
        if self._first_captured_at is None:
            self._first_captured_at = captured_at
        if not self._closed:  # the last hops are padded, and so go early
            self._age.observe(now - captured_at - self._hops * info.hop_seconds, now)
        skew_s, largest = captured_at - self._first_captured_at, 0
        for link in self._links:
            distances = link.adaptation.distances(info.hop_seconds, self._copy_count)
            held = {d: self._copies[-d] for d in distances if d <= len(self._copies)}
            copies = {distance: data for distance, data in held.items() if data is not None}
            self._last_sent = self._hops, skew_s, pack_parcel(packet, copies)
            link.send_parcel(*self._last_sent)
            largest = max(largest, len(packet.payload) + sum(map(len, copies.values())))
        self._copies.append(copy)
        self._payload_bytes += largest
        self._recent_bytes.add(largest)
        self._hops += 1

    def _announcement(self, round_trip: int) -> Announcement:
        info, encode_s, age_s = self.info, self._encode_s.value, self._age.value
        if age_s == math.inf:
            age_s = self._capture_s + info.delay / info.sample_rate + encode_s
        times = ticks(self._capture_s), ticks(encode_s), ticks(age_s)
        return Announcement(self._stream, info.to_bytes(), self._hops, *times, round_trip)
