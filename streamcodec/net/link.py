"""A sender's session with one receiver."""

import hmac
import logging
import math
import secrets
from collections import deque
from collections.abc import Callable

from streamcodec.errors import FormatError
from streamcodec.net import message
from streamcodec.net.adaptation import Adaptation
from streamcodec.net.clock import RecentLeast
from streamcodec.net.keys import NONCE_BYTES, Secret, Session
from streamcodec.net.message import TICK_S, Announcement, Fragment, Kind, Refusal, Report
from streamcodec.net.transport import Port

log = logging.getLogger(__name__)

_RETRY_S = 0.1
_ANNOUNCE_EVERY_S = 0.5
_UNHEARD_S = 0.8  # after this the receiver may be a new one, which needs a new session
_GONE_S = 5.0
_REFUSALS = {
    Refusal.WRONG_PASSPHRASE: "has a different passphrase",
    Refusal.PASSPHRASE_NEEDED: "needs a passphrase",
    Refusal.PASSPHRASE_UNEXPECTED: "has no passphrase: give it the same one",
    Refusal.OTHER_VERSION: "speaks another version of the protocol: use one release at both ends",
}


class Link:
    """Attributes:
    ready: Whether the receiver has answered, so that audio is being sent.
    refusal: Why the receiver will not have this sender, if it has never had it.
    """

    def __init__(self, port: Port, secret: Secret, announce: Callable[[int], Announcement]) -> None:
        self.port = port
        self.adaptation = Adaptation()
        self.ready = self.ended = False
        self.refusal: str | None = None
        self.wire_bytes = 0
        self._secret = secret
        self._announce = announce
        self._hello = secrets.token_bytes(NONCE_BYTES)
        self._session: Session | None = None
        self._announced = deque[tuple[int, float]](maxlen=32)
        self._round_trip = RecentLeast(5, 6)
        self._heard_at = self._hello_at = self._announced_at = -math.inf
        self._met = self._told_busy = False

    @property
    def round_trip_s(self) -> float:
        return self._round_trip.value if self._round_trip.value < math.inf else 0.0

    def poll(self, timeout_s: float, clock: Callable[[], float]) -> None:
        arrivals = self.port.receive(timeout_s)
        now = clock()
        for datagram, _ in arrivals:
            try:
                self._take(datagram, now)
            except FormatError:
                continue
        unheard_s = now - self._heard_at
        if self.ready and unheard_s > _GONE_S:
            log.warning("%s has gone quiet; trying on", self.port.url)
            self.ready = False
        if unheard_s > _UNHEARD_S and now >= self._hello_at + _RETRY_S:
            self._hello_at = now
            proof = self._secret.proof(b"hello", self._hello)
            self._send([message.to_datagram(Kind.HELLO, self._hello, proof)])
        every_s = _ANNOUNCE_EVERY_S if self.ready else _RETRY_S
        if self._session and now >= self._announced_at + every_s:
            body = message.pack_body(self._announce(message.ticks(self.round_trip_s)))
            counter, box = self._session.audio.seal(Kind.ANNOUNCEMENT, body)
            self._announced_at = now
            self._announced.append((counter, now))
            self._send([message.to_datagram(Kind.ANNOUNCEMENT, self._session.nonce, counter, box)])

    def send_parcel(self, hop: int, skew_s: float, parcel: bytes) -> None:
        if not (self._session and self.ready):
            return
        size, datagrams = message.FRAGMENT_BYTES, []
        starts = range(0, len(parcel), size)
        for index, start in enumerate(starts):
            part = Fragment(
                hop, message.ticks(skew_s), index, len(starts), parcel[start : start + size]
            )
            sealed = self._session.audio.seal(Kind.AUDIO, message.pack_body(part))
            datagrams.append(message.to_datagram(Kind.AUDIO, *sealed))
        self._send(datagrams)

    def _send(self, datagrams: list[bytes]) -> None:
        self.port.send(datagrams)
        self.wire_bytes += sum(map(len, datagrams)) * self.ready

    def _take(self, datagram: bytes, now: float) -> None:
        kind, values = message.from_datagram(datagram)
        if kind == Kind.CHALLENGE:
            self._take_challenge(values[0], values[1], now)
        elif kind == Kind.REPORT and self._session:
            self._take_report(
                message.unpack_body(Report, self._session.reports.open(kind, *values)), now
            )
        elif kind == Kind.REFUSAL and values[0] == self._hello:
            if (cause := _REFUSALS.get(values[1])) and not self._met:
                self.refusal = f"the receiver at {self.port.url} {cause}"
            elif not (self.ready or self._told_busy):
                log.warning(
                    "%s %s; trying on", self.port.url, cause or "is busy with another sender"
                )
                self._told_busy = True

    def _take_challenge(self, challenge: bytes, proof: bytes, now: float) -> None:
        if hmac.compare_digest(proof, self._secret.proof(b"challenge", self._hello + challenge)):
            self._session = self._secret.session(self._hello, challenge)
            # A repeat of this challenge must not start the same keys' counters again.
            self._hello = secrets.token_bytes(NONCE_BYTES)
            self._announced.clear()
            self._heard_at, self._announced_at = now, -math.inf
            self.ready, self.refusal = False, None

    def _take_report(self, report: Report, now: float) -> None:
        if not self.ready:
            log.info("sending to %s", self.port.url)
        self._heard_at, self.ready, self.ended = now, True, bool(report.ended)
        self._met, self._told_busy = True, False
        for counter, sent_at in self._announced:
            if counter == report.echo:
                latest_s = max(now - sent_at - report.held * TICK_S, 0)
                self._round_trip.observe(latest_s, now)
                self.adaptation.learn(report, latest_s - self._round_trip.value)
