"""Putting a stream's packets back in order, and knowing when each was captured."""

from streamcodec.codec.packet import Packet
from streamcodec.net.clock import EarliestOffset
from streamcodec.net.message import Fragment

_MAX_AHEAD_S = 20.0


class JitterBuffer:
    """Insert fragments as they come; pop a hop when it is needed. Times are the caller's clock's.

    Attributes:
        next_hop: The hop that `pop` gives next.
        ended: Whether the stream's last hop was popped or skipped.
    """

    def __init__(self, hop_seconds: float, next_hop: int) -> None:
        self.next_hop = next_hop
        self._hop_seconds = hop_seconds
        self._origin = EarliestOffset()
        self._fragments: dict[int, dict[int, bytes]] = {}
        self._packets: dict[int, Packet] = {}
        self._last_hop: int | None = None

    def insert(self, fragment: Fragment, now: float) -> None:
        hop = fragment.hop
        if abs(hop - self.next_hop) * self._hop_seconds > _MAX_AHEAD_S:
            return
        self._origin.observe(now - fragment.age_us / 1e6 - hop * self._hop_seconds, now)
        if hop < self.next_hop or hop in self._packets:
            return
        parts = self._fragments.setdefault(hop, {})
        parts[fragment.index] = fragment.data
        if len(parts) == fragment.count:
            data = b"".join(part for _, part in sorted(self._fragments.pop(hop).items()))
            packet = self._packets[hop] = Packet.from_bytes(data)
            if packet.end:
                self._last_hop = hop

    @property
    def ready(self) -> bool:
        """Whether the next hop's packet is here."""
        return self.next_hop in self._packets

    @property
    def empty(self) -> bool:
        return not self._packets

    @property
    def ended(self) -> bool:
        return self._last_hop is not None and self.next_hop > self._last_hop

    @property
    def captured_at(self) -> float:
        """When the next hop began, plus the network's least transit time. Infinite if unknown."""
        return self._origin.value + self.next_hop * self._hop_seconds

    def pop(self) -> Packet | None:
        """The next hop's packet, or None if it is not here. Either way its turn is over."""
        self._fragments.pop(self.next_hop, None)
        self.next_hop += 1
        return self._packets.pop(self.next_hop - 1, None)
