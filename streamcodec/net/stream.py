"""One incoming stream: its packets, when each was captured, and how late they tend to be."""

import math

from streamcodec.codec.info import StreamInfo
from streamcodec.net.clock import RecentLeast
from streamcodec.net.jitter import JitterBuffer
from streamcodec.net.message import TICK_S, Announcement, Fragment

_JITTER_MEMORY_S = 4
_STALL_S = 0.3  # a gap this long is an accident, which no latency is set for
_PAUSE_S = 0.05
_STRANDED_S = 1.0


class Stream:
    """Times are the receiver's clock's. The sender's clock is never compared with it."""

    def __init__(self, announcement: Announcement, now: float) -> None:
        self.announcement = announcement
        self.info = StreamInfo.from_bytes(announcement.info)
        self.buffer = JitterBuffer(self.info.hop_seconds)
        self.heard_at = now
        self._joining = announcement.next_hop > 0
        self._newest, self._skew_s = -1, 0.0
        # Offsets are arrival times less capture times. The least is the path at its best.
        self._best = RecentLeast(1, 4)
        self._lately = RecentLeast(0.25)
        self._worst = RecentLeast(0.5, 2 * _JITTER_MEMORY_S)
        self._backlog_until = -math.inf
        self._in_time_at = now

    def insert(self, fragment: Fragment, now: float) -> None:
        buffer, hop, skew_s = self.buffer, fragment.hop, fragment.skew * TICK_S
        if hop > self._newest:
            # A sender that paused goes on from where it was, so its hops are not late after all.
            if self._joining or (skew_s > self._skew_s + _PAUSE_S and hop < buffer.next_hop):
                buffer.next_hop, self._joining = hop, False
            self._newest, self._skew_s = hop, skew_s
        in_time = hop >= buffer.next_hop
        first = buffer.insert(fragment)
        if now - self.heard_at > _STALL_S:
            self._backlog_until = self._in_time_at = now
        self.heard_at = now
        if first and (hop == buffer.last_hop):
            return  # the last hop is sent ahead of its time
        captured = hop * self.info.hop_seconds + skew_s
        offset = now - captured
        if in_time:
            self._in_time_at = now
        elif now - self._in_time_at > _STRANDED_S and offset > self._best.value + _STALL_S:
            self._best, self._in_time_at = RecentLeast(1, 4), now  # the path itself got longer
        # Counted in hops, these memories outlast a stall.
        stream_s = self._newest * self.info.hop_seconds
        if captured + self._best.value >= self._backlog_until or offset < self._best.value:
            self._best.observe(offset, stream_s)
            self._worst.observe(-min(offset, self._best.value + _STALL_S), stream_s)
        self._lately.observe(offset, now)

    @property
    def timed(self) -> bool:
        """Whether a packet has come to set the clock by."""
        return self._best.value < math.inf

    @property
    def network_s(self) -> float:
        """The way here is taken to be half of the shortest round trip."""
        return self.announcement.round_trip * TICK_S / 2

    @property
    def arrival_s(self) -> float:
        """From capture to arrival, at best."""
        return self.announcement.age * TICK_S + self.network_s

    @property
    def jitter_s(self) -> float:
        """How much longer than that the slowest recent packet took."""
        return max(-self._worst.value - self._best.value, 0)

    @property
    def queue_s(self) -> float:
        return max(self._lately.value - self._best.value, 0) if self.timed else 0.0

    @property
    def captured_at(self) -> float:
        """When the next hop's first frame was captured."""
        hop_at = self.buffer.next_hop * self.info.hop_seconds + self._skew_s
        return self._best.value + hop_at - self.arrival_s
