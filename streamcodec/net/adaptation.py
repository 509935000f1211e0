"""How a sender spends its bitrate, given what a receiver reports."""

from dataclasses import dataclass

from streamcodec.codec.info import StreamInfo
from streamcodec.net.message import MAX_COPY_DISTANCE, TICK_S, Report

_LOSS_MEMORY_HOPS = 300
_MAX_COPIES = 3
# Measured with Zimtohrli: distortion goes as the inverse square of the bitrate, and a concealed hop
# has as much as if it were coded at this many bits a second a channel.
_CONCEALED_BITRATE = 5000
_STANDING_QUEUE_S = 0.03
_HOPELESS_LOSS = 0.35
_BACK_OFF, _RECOVERY, _LEAST_SHARE = 0.85, 1.015, 0.02  # for each report


@dataclass(frozen=True)
class Plan:
    """Bits a second. The main packets and their copies together stay within the request."""

    main: int
    copy: int
    count: int

    @classmethod
    def for_loss(cls, loss: float, total: int, least: int, count: int) -> "Plan":
        """The split with the least `distortion`, for so many copies."""
        if not count:
            return cls(total, 0, 0)
        ratio = (sum(loss**n for n in range(1, count + 1)) / count) ** (1 / 3)
        copy = round(total * ratio / (1 + count * ratio))
        copy = max(min(copy, (total - least) // count), least)
        return cls(total - count * copy, copy, count)

    def distortion(self, loss: float, channels: int) -> float:
        """What to expect where packets are lost independently. A concealed hop has 1."""
        concealed, worthless = loss ** (self.count + 1), _CONCEALED_BITRATE * channels
        mended = (loss - concealed) * (worthless / self.copy) ** 2 if self.count else 0
        return (1 - loss) * (worthless / self.main) ** 2 + mended + concealed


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
        count = min(room, most)
        return [room * (number + 1) // count for number in range(count)]


def plan(paths: list[Adaptation], bitrate: int, least: int, info: StreamInfo) -> Plan:
    """One encoding serves every receiver, so the worst path that has room for copies sets it."""
    total = max(round(bitrate * min((path.share for path in paths), default=1)), least)
    affordable = min(total // least - 1, _MAX_COPIES)
    offers = [(path.loss, len(path.distances(info.hop_seconds, affordable))) for path in paths]
    loss, most = max((offer for offer in offers if all(offer)), default=(0, 0))
    plans = (Plan.for_loss(loss, total, least, count) for count in range(most + 1))
    return min(plans, key=lambda each: each.distortion(loss, info.channels))
