"""The chains from mic to speaker that can be measured: ours, and Opus over RTP in GStreamer."""

import json
import secrets
import statistics
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from streamcodec.measure import RATE
from streamcodec.measure.latency.child import STREAMCODEC, Child, require
from streamcodec.measure.latency.network import HOST
from streamcodec.measure.latency.rig import Check, Coding, Rig
from streamcodec.measure.latency.virtual import VirtualPair

PARTS = "capture", "framing", "encode", "network", "buffer", "decode", "playback"

_GSTREAMER = "gst-launch-1.0"
_OPUS_LOOKAHEAD_MS = 2.5  # in its restricted low-delay mode
_OPUS_BITRATE = 80_000


@dataclass(frozen=True)
class Account:
    """What a chain says of itself. None is what it does not count."""

    parts_ms: dict[str, float]
    concealed_percent: float | None = None
    missed_deadlines: int | None = None


class Running(Protocol):
    def check(self) -> None:
        """Raises the error that has stopped either end."""

    def mark(self) -> None:
        """The account starts here."""

    def account(self) -> Account: ...


class Chain(Protocol):
    @property
    def name(self) -> str: ...

    def run(
        self, ports: tuple[int, int], budget_ms: float | None
    ) -> AbstractContextManager[Running]:
        """Sends to the first of the UDP `ports`, and receives on the second."""


@dataclass(frozen=True)
class Ours:
    """The `receive` command, with an encrypted stream from the rig's sender."""

    rig: Rig
    coding: Coding

    @property
    def name(self) -> str:
        return Path(self.coding.model).stem

    @contextmanager
    def run(self, ports: tuple[int, int], budget_ms: float | None) -> Iterator[Running]:
        key, (to, at) = secrets.token_hex(), (f"udp://{HOST}:{port}" for port in ports)
        command = [*STREAMCODEC, "receive", at, "--speaker", self.rig.speaker, "--json"]
        command += "--model", self.coding.model, "--device", self.coding.device
        command += "--latency", "auto" if budget_ms is None else str(budget_ms)
        with (
            Child("the receiver", command, self.rig.env | {"STREAMCODEC_KEY": key}) as receiver,
            self.rig.sending(to, key, self.coding) as check_sender,
        ):
            yield _OursRunning(receiver, check_sender)


@dataclass
class _OursRunning:
    receiver: Child
    check_sender: Check
    first: int = 0

    def check(self) -> None:
        self.receiver.check()
        self.check_sender()

    def mark(self) -> None:
        self.first = self._await_report()

    def account(self) -> Account:
        self._await_report()
        reports = [json.loads(line)["received"] for line in self.receiver.lines[self.first :]]
        hops, concealed, late, underruns = (
            reports[-1][count] - reports[0][count]
            for count in ("hops", "concealed", "late", "underruns")
        )
        parts_ms = {part: statistics.median(r[f"{part}_ms"] for r in reports) for part in PARTS}
        return Account(parts_ms, 100 * concealed / max(hops, 1), late + underruns)

    def _await_report(self) -> int:
        count = len(self.receiver.lines)
        while len(self.receiver.lines) == count:
            self.check()
            time.sleep(0.05)
        return count


class Opus:
    """Set for its least delay. Its budget is the size of its jitter buffer."""

    def __init__(self, pair: VirtualPair, frame_ms: int) -> None:
        self.name = f"Opus {frame_ms} ms"
        self._pair = pair
        self._frame_ms = frame_ms

    @staticmethod
    def require() -> None:
        require(
            _GSTREAMER,
            "install GStreamer (Debian and Ubuntu: gstreamer1.0-tools gstreamer1.0-plugins-good)",
        )

    @contextmanager
    def run(self, ports: tuple[int, int], budget_ms: float | None) -> Iterator[Running]:
        assert budget_ms is not None
        pair, mono = self._pair, f"audio/x-raw,channels=1,rate={RATE}"
        rtp = f"application/x-rtp,media=audio,encoding-name=OPUS,clock-rate={RATE}"
        sending = (
            f"jackaudiosrc connect=explicit port-names={pair.mic}:out ! {mono} "
            f"! audioconvert ! opusenc frame-size={self._frame_ms} bitrate={_OPUS_BITRATE} "
            "audio-type=restricted-lowdelay ! rtpopuspay "
            f"! udpsink host={HOST} port={ports[0]} bind-address={HOST} sync=false"
        )
        receiving = (
            f"udpsrc address={HOST} port={ports[1]} caps={rtp} "
            f"! rtpjitterbuffer latency={budget_ms:.0f} do-lost=true ! rtpopusdepay "
            f"! opusdec plc=true ! audioconvert ! {mono} ! jackaudiosink low-latency=true "
            f"processing-deadline=0 connect=explicit port-names={pair.speaker}:in"
        )
        with (
            self._launch("receiver", receiving) as receiver,
            self._launch("sender", sending) as sender,
        ):
            parts_ms = {"framing": self._frame_ms + _OPUS_LOOKAHEAD_MS, "buffer": budget_ms}
            yield _OpusRunning((receiver, sender), parts_ms)

    def _launch(self, end: str, pipeline: str) -> Child:
        command = _GSTREAMER, "--quiet", *pipeline.split()
        return Child(f"GStreamer's {end}", command, self._pair.env)


@dataclass(frozen=True)
class _OpusRunning:
    ends: tuple[Child, Child]
    parts_ms: dict[str, float]

    def check(self) -> None:
        for end in self.ends:
            end.check()

    def mark(self) -> None:
        """Its parts are its settings, whenever they are asked for."""

    def account(self) -> Account:
        return Account(self.parts_ms)
