"""How a sender spends its bitrate, given what a receiver reports."""

from dataclasses import dataclass

from streamcodec.net.message import MAX_COPY_DISTANCE, TICK_S, Report

_LOSS_MEMORY_HOPS = 300
_LOSS_FOR_COPIES = (0.004, 0.03, 0.08)  # from which one, two and three are worth their bits
_COPY_SHARE = 0.17
_STANDING_QUEUE_S = 0.03
_HOPELESS_LOSS = 0.35
_BACK_OFF, _RECOVERY, _LEAST_SHARE = 0.85, 1.015, 0.02  # for each report


@dataclass(frozen=True)
class Plan:
    """Bits a second. The main packets and their copies together stay within the request."""

    main: int
    copy: int
    count: int


class Adaptation:
    """Congestion lowers the total. Loss alone only moves bits into copies of earlier hops.

    Attributes:
        share: How much of the requested bitrate the path seems to carry.
    """

    def __init__(self) -> None:
        self.loss = 0.0
        self.share = 1.0
        self.room_s = 0.0
        self._hops = self._lost = self._weight = 0
        self._queue = 0

    def learn(self, report: Report, slower_s: float) -> None:
        """`slower_s` is how much the round trip has grown: a sender that runs late is no queue."""
        hops, lost = report.hops - self._hops, report.lost - self._lost
        self._hops, self._lost, self.room_s = report.hops, report.lost, report.room * TICK_S
        if hops > 0:
            self._weight = min(self._weight + hops, _LOSS_MEMORY_HOPS)
            self.loss += min(hops / self._weight, 1) * (min(max(lost / hops, 0), 1) - self.loss)
        queued = min(report.queue * TICK_S, slower_s) > _STANDING_QUEUE_S
        if (queued and report.queue > 0.9 * self._queue) or (
            self.loss > _HOPELESS_LOSS and lost > 0
        ):
            self.share = max(self.share * _BACK_OFF, _LEAST_SHARE)
        elif not queued:
            self.share = min(self.share * _RECOVERY, 1)
        self._queue = report.queue

    def distances(self, hop_seconds: float, most: int) -> list[int]:
        """How many hops back each copy reaches. Far apart, they outlast a burst."""
        room = min(int(self.room_s / hop_seconds), MAX_COPY_DISTANCE)
        count = min(sum(self.loss > least for least in _LOSS_FOR_COPIES), room, most)
        return [room * (number + 1) // count for number in range(count)]


def plan(paths: list[Adaptation], bitrate: int, least: int, hop_seconds: float) -> Plan:
    """One encoding serves every receiver, so the worst path sets it."""
    total = max(round(bitrate * min((path.share for path in paths), default=1)), least)
    copy = max(round(total * _COPY_SHARE), least)
    most = total // copy - 1
    count = max((len(path.distances(hop_seconds, most)) for path in paths), default=0)
    return Plan(total - count * copy, copy, count)
