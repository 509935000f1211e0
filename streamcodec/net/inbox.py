"""A receiver's sessions: admitting one sender at a time, among whatever datagrams arrive.

Nothing is remembered of a stranger. A session starts only with an announcement sealed under the
current challenge, and the challenge then changes, so no earlier datagram can ever start another.
"""

import hmac
import logging
import math
import secrets

from streamcodec.errors import FormatError
from streamcodec.net import message
from streamcodec.net.keys import NONCE_BYTES, Secret, Session
from streamcodec.net.message import Announcement, Fragment, Kind, Refusal, Report, ticks
from streamcodec.net.stream import Stream
from streamcodec.net.transport import Peer, Port

log = logging.getLogger(__name__)

_VACANT_AFTER_S = 0.7
_REPORT_EVERY_S = 0.2
_WARN_EVERY_S = 30.0
_WARNINGS = {
    Refusal.WRONG_PASSPHRASE: "it has a different passphrase",
    Refusal.PASSPHRASE_NEEDED: "it has no passphrase",
    Refusal.PASSPHRASE_UNEXPECTED: "it has a passphrase, and this end has none",
}


class Inbox:
    def __init__(self, port: Port, secret: Secret) -> None:
        self.stream: Stream | None = None
        self.wire_bytes = self.ignored = 0
        self._port = port
        self._secret = secret
        self._challenge = secrets.token_bytes(NONCE_BYTES)
        self._session: Session | None = None
        self._echo = 0
        self._heard_at = self._announced_at = self._report_at = self._warned_at = -math.inf

    def insert(self, datagram: bytes, peer: Peer, now: float) -> None:
        try:
            kind, values = message.from_datagram(datagram)
            if kind == Kind.HELLO:
                self._greet(values[0], values[1], peer, now)
                return
            if kind == Kind.ANNOUNCEMENT:
                self._take_announcement(values[0], values[1], values[2], now)
            elif kind == Kind.AUDIO and self._session and self.stream:
                body = self._session.audio.open(kind, *values)
                last_hop = self.stream.buffer.last_hop
                self.stream.insert(message.unpack_body(Fragment, body), now)
                if self.stream.buffer.last_hop != last_hop:
                    self._report_at = now
            else:
                raise FormatError("the datagram belongs to no session")
        except message.OtherVersionError as error:
            self._warn(str(error), now)
            self._refuse(error.nonce, Refusal.OTHER_VERSION, peer)
            return
        except FormatError:
            self.ignored += 1
            return
        self._heard_at, self._port.peer = now, peer
        self.wire_bytes += len(datagram)

    def drop(self) -> None:
        """Ends the session of a stream that cannot be played."""
        self.stream = self._session = None

    def report_due(self, now: float) -> bool:
        return now >= self._report_at and now - self._heard_at <= _VACANT_AFTER_S

    def report(self, room_s: float, now: float) -> None:
        """Tells the sender how things are. The first report starts its audio."""
        session, stream = self._session, self.stream
        assert session
        assert stream
        self._report_at = now + _REPORT_EVERY_S
        buffer, held = stream.buffer, ticks(now - self._announced_at)
        times = ticks(max(room_s, 0)), ticks(stream.queue_s)
        ended = int(buffer.last_hop is not None)
        body = Report(self._echo, held, buffer.hops, buffer.lost, *times, ended)
        sealed = session.reports.seal(Kind.REPORT, message.pack_body(body))
        self._port.send([message.to_datagram(Kind.REPORT, *sealed)])

    def _vacant(self, now: float) -> bool:
        return not self.stream or self.stream.buffer.ended or now - self._heard_at > _VACANT_AFTER_S

    def _greet(self, nonce: bytes, proof: bytes, peer: Peer, now: float) -> None:
        secret, refusal = self._secret, None
        if not hmac.compare_digest(proof, secret.proof(b"hello", nonce)):
            refusal = Refusal.WRONG_PASSPHRASE if secret.keyed else Refusal.PASSPHRASE_UNEXPECTED
            if proof == secret.without_passphrase().proof(b"hello", nonce):
                refusal = Refusal.PASSPHRASE_NEEDED
            self._warn(_WARNINGS[refusal], now)
        elif not self._vacant(now):
            refusal = Refusal.BUSY
        if refusal is None:
            proof = secret.proof(b"challenge", nonce + self._challenge)
            self._port.send([message.to_datagram(Kind.CHALLENGE, self._challenge, proof)], peer)
        else:
            self._refuse(nonce, refusal, peer)

    def _refuse(self, nonce: bytes, reason: Refusal, peer: Peer) -> None:
        self.ignored += 1
        self._port.send([message.to_datagram(Kind.REFUSAL, nonce, reason)], peer)

    def _warn(self, cause: str, now: float) -> None:
        if now > self._warned_at + _WARN_EVERY_S:
            log.warning("refused a sender: %s", cause)
            self._warned_at = now

    def _take_announcement(self, nonce: bytes, counter: int, box: bytes, now: float) -> None:
        session = self._session
        if not session or nonce != session.nonce:
            if not self._vacant(now):
                raise FormatError("another sender has this receiver")
            session = self._secret.session(nonce, self._challenge)
        body = message.unpack_body(
            Announcement, session.audio.open(Kind.ANNOUNCEMENT, counter, box)
        )
        known = self.stream.announcement if self.stream else None
        if self.stream and known and (known.stream, known.info) == (body.stream, body.info):
            self.stream.announcement = body
        else:
            try:
                self.stream = Stream(body, now)
            except FormatError as error:
                self._warn(str(error), now)
                raise
        if session is not self._session:
            self._session, self._challenge = session, secrets.token_bytes(NONCE_BYTES)
            self._report_at = now
        self._echo, self._announced_at = counter, now
