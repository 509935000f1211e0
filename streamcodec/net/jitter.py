"""Putting a stream's packets back in order."""

from streamcodec.codec.packet import Packet
from streamcodec.errors import FormatError
from streamcodec.net.message import MAX_FRAGMENTS, Fragment, unpack_parcel

_MAX_AHEAD_S = 12.0


class JitterBuffer:
    """Insert fragments as they come; pop a hop when it is needed.

    Attributes:
        next_hop: The hop that `pop` gives next.
        missed: How many hops' own packets were not here at their turn.
        late: How many of those came afterwards.
        recovered: How many of those had a copy here.
    """

    def __init__(self, hop_seconds: float) -> None:
        self.next_hop = 0
        self.last_hop: int | None = None
        self.hops = self.missed = self.late = self.recovered = self.payload_bytes = 0
        self._max_ahead = round(_MAX_AHEAD_S / hop_seconds)
        self._fragments: dict[int, dict[int, bytes]] = {}
        self._packets: dict[int, Packet] = {}
        self._copies: dict[int, Packet] = {}
        self._missed: dict[int, None] = {}

    def insert(self, fragment: Fragment) -> bool:
        """Whether that completed a hop for the first time, be it in time or late."""
        hop = fragment.hop
        if not 0 <= fragment.index < fragment.count <= MAX_FRAGMENTS:
            raise FormatError("the fragment is out of range")
        if hop < self.next_hop:
            late = hop in self._missed and fragment.index == fragment.count - 1
            if late:
                del self._missed[hop]
                self.late += 1
            return late
        if hop in self._packets:
            return False
        self.skip(hop - self._max_ahead - self.next_hop)
        parts = self._fragments.setdefault(hop, {})
        parts[fragment.index] = fragment.data
        if len(parts) < fragment.count:
            return False
        data = b"".join(part for _, part in sorted(self._fragments.pop(hop).items()))
        packet, copies = unpack_parcel(hop, data)
        self._packets[hop] = packet
        self._copies |= {at: copy for at, copy in copies.items() if at >= self.next_hop}
        self.payload_bytes += sum(len(each.payload) for each in (packet, *copies.values()))
        if packet.end:
            self.last_hop = hop
        return True

    @property
    def lost(self) -> int:
        """How many hops' own packets never came."""
        return self.missed - self.late

    @property
    def ready(self) -> bool:
        """Whether the next hop's own packet is here."""
        return self.next_hop in self._packets

    @property
    def empty(self) -> bool:
        return not self._packets

    @property
    def ended(self) -> bool:
        return self.last_hop is not None and self.next_hop > self.last_hop

    def pop(self) -> Packet | None:
        """The next hop's packet, else a copy of it, else None. Either way its turn is over."""
        hop = self.next_hop
        self.next_hop += 1
        self.hops += 1
        self._fragments.pop(hop, None)
        packet, copy = self._packets.pop(hop, None), self._copies.pop(hop, None)
        if packet is None:
            self.missed += 1
            self.recovered += copy is not None
            self._missed[hop] = None
            if len(self._missed) > self._max_ahead:
                del self._missed[next(iter(self._missed))]
        return packet or copy

    def skip(self, hops: int) -> None:
        if hops > 0:
            self.next_hop += hops
            for held in (self._fragments, self._packets, self._copies):
                for hop in [hop for hop in held if hop < self.next_hop]:
                    del held[hop]
