"""Datagrams in, audio out: on time for a listener, or whole for a file."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from streamcodec.codec.decoder import Decoder
from streamcodec.codec.files import without_preskip
from streamcodec.codec.info import StreamInfo
from streamcodec.errors import NetworkError, StreamcodecError
from streamcodec.models.catalogue import ModelSource
from streamcodec.net import budget
from streamcodec.net.address import resolve
from streamcodec.net.clock import Clock, RecentLeast
from streamcodec.net.inbox import Inbox
from streamcodec.net.keys import Secret
from streamcodec.net.message import TICK_S
from streamcodec.net.meters import Mean, Peak, kbps
from streamcodec.net.playout import FILLER_S, Playout
from streamcodec.net.stream import Stream
from streamcodec.net.transport import Port, listen

log = logging.getLogger(__name__)

_WAIT_S = 0.005
_CAUTION_S, _MAX_CAUTION_S = 0.005, 0.015  # more would leave no room for copies
_RECORDING_PATIENCE_S = 1.0
_VANISHED_S = 10.0


@dataclass(frozen=True)
class ReceiverStats:
    """Of the current stream. The seven parts add up to `latency_ms`."""

    latency_ms: float = 0.0
    capture_ms: float = 0.0
    framing_ms: float = 0.0
    encode_ms: float = 0.0
    network_ms: float = 0.0
    buffer_ms: float = 0.0
    decode_ms: float = 0.0
    playback_ms: float = 0.0
    estimated: tuple[str, ...] = ("capture_ms", "network_ms", "playback_ms")
    """The devices' latencies are what they report, and the network's is half a round trip."""
    payload_kbps: float = 0.0
    wire_kbps: float = 0.0
    hops: int = 0
    lost: int = 0
    late: int = 0
    recovered: int = 0
    concealed: int = 0
    underruns: int = 0
    ignored_datagrams: int = 0
    drift_ppm: float = 0.0
    output_db: float = -100.0


class Receiver:
    """Follows one sender at a time. It starts no thread: `read` or `record` does the work.

    Args:
        at: udp://HOST:PORT or tcp://HOST:PORT to listen on. With port 0, `url` tells the real one.
        sample_rate: Of the audio that `read` gives, whatever the sender's is; so too `channels`.
        latency_ms: From the sender's capture to the listener's ear. None finds the least.
        key: The passphrase; by default the one in STREAMCODEC_KEY, if any.
        plain: Allows an address beyond this machine without a passphrase.

    Attributes:
        tap: Is shown the number and audio of each hop as it is decoded.
    """

    _decoder: Decoder  # these two come with each stream
    _playout: Playout

    def __init__(
        self,
        at: str | Port,
        sample_rate: int = 48_000,
        channels: int = 1,
        latency_ms: float | None = None,
        model: ModelSource | None = None,
        device: str = "auto",
        key: str | Secret | None = None,
        plain: bool = False,
        clock: Clock = time.perf_counter,
    ) -> None:
        secret = Secret.of(key)
        budget.warm_up(sample_rate, channels, latency_ms, model, device)
        self._port = listen(resolve(at, secret.keyed or plain)) if isinstance(at, str) else at
        self.url = self._port.url
        self.tap: Callable[[int, np.ndarray], None] = lambda hop, audio: None
        self._inbox = Inbox(self._port, secret)
        self._format = sample_rate, channels
        self._budget_s = None if latency_ms is None else latency_ms / 1000
        self._model, self._device, self._clock = model, device, clock
        self._stream: Stream | None = None
        self._playback_s = 0.0
        self._recording = False
        self._underruns = self._wire_bytes_before = 0
        self._decode_s, self._age_s, self._peak = Mean(), Mean(), Peak()
        self._unread = np.zeros((0, channels), np.float32)
        self._filler = np.zeros((round(FILLER_S * sample_rate), channels), np.float32)
        self._caution_s = 0.0
        self._frames_read, self._reader = 0, RecentLeast()

    @property
    def info(self) -> StreamInfo | None:
        """Of the latest stream."""
        return self._stream.info if self._stream else None

    @property
    def ended(self) -> bool:
        """Whether the latest stream's last hop has been decoded."""
        return self._stream is not None and self._stream.buffer.ended

    def read(self, frames: int, output_latency_s: float = 0.0) -> np.ndarray:
        """The next (frames, channels) audio, at once; silence while there is no stream.

        Call it at the pace of the output, which plays it `output_latency_s` from now.
        """
        rate, now = self._format[0], self._clock()
        self._reader.observe(now - self._frames_read / rate, now)
        self._playback_s = output_latency_s + frames / rate
        self.poll()
        parts, held = [self._unread], len(self._unread)
        while held < frames:
            heard_at = self._reader.value + (self._frames_read + held) / rate + output_latency_s
            audio = self._play(heard_at, urgent=True)
            parts.append(self._filler if audio is None else audio)
            held += len(parts[-1])
        self._frames_read += frames
        audio = np.concatenate(parts)
        self._unread = audio[frames:]
        return audio[:frames]

    def record(self, stop: Callable[[], bool] = lambda: False) -> Iterator[np.ndarray]:
        """One stream whole, in the format of `info`: nothing is cut or stretched to keep time.

        A sender that restarts in the same format is followed. One that vanishes is a NetworkError.
        """
        if self.wait(stop):
            info = self.info
            while self._stream and self.info == info and not (self.ended or stop()):
                yield from without_preskip(self._whole_hops(self._stream, stop), self._stream.info)
            if self.info != info:
                raise NetworkError("the sender came back in another format")

    def wait(self, stop: Callable[[], bool] = lambda: False) -> bool:
        """For `record`: True once `info` is that of a stream to come, False on `stop`."""
        self._recording = True
        while not self._stream or self.ended:
            if stop():
                return False
            self.poll(_WAIT_S)
        return True

    def poll(self, timeout_s: float = 0.0) -> None:
        """Takes in what has arrived, waiting up to `timeout_s` if that is nothing.

        A stream that cannot be played raises the reason, and leaves the receiver vacant.
        """
        arrivals, now = self._port.receive(timeout_s), self._clock()
        for datagram, peer in arrivals:
            self._inbox.insert(datagram, peer, now)
        if stream := self._inbox.stream:
            if stream is not self._stream:
                try:
                    self._begin(stream)
                except StreamcodecError:
                    self._inbox.drop()
                    raise
            if self._inbox.report_due(now):
                self._inbox.report(self._room_s(stream), self._clock())

    def produce(self, heard_at: float, due_at: float, playback_s: float) -> np.ndarray | None:
        """For an output with its own buffer: the audio to be heard from `heard_at`, or None as yet.

        The output must have it by `due_at`, which is at most `playback_s` before it is heard.
        """
        self._playback_s = playback_s
        self._caution_s = self._affordable_caution_s()
        if urgent := self._clock() >= due_at - self._caution_s:
            self.poll()  # the packet may have come this moment
        audio = self._play(heard_at, urgent)
        return self._filler if audio is None and urgent else audio

    def underran(self) -> None:
        """Tells the receiver that the output ran dry."""
        if self._stream and self._stream.timed and not self.ended:
            self._underruns += 1
            self._playout.interrupted()

    @property
    def stats(self) -> ReceiverStats:
        if not (stream := self._stream):
            return ReceiverStats(ignored_datagrams=self._inbox.ignored)
        info, buffer, said = stream.info, stream.buffer, stream.announcement
        latency_s = (self._age_s if self._recording else self._playout.latency_s).value
        parts_s = {
            "capture": said.capture * TICK_S,
            "framing": info.delay / info.sample_rate,
            "encode": said.encode * TICK_S,
            "network": stream.network_s,
            "decode": self._decode_s.value,
            "playback": self._playback_s,
        }
        parts_s["buffer"] = max(latency_s - sum(parts_s.values()), 0)
        times: dict[str, Any] = {f"{name}_ms": 1000 * part for name, part in parts_s.items()}
        seconds = buffer.hops * info.hop_seconds
        return ReceiverStats(
            latency_ms=sum(times.values()),
            **times,
            payload_kbps=kbps(buffer.payload_bytes, seconds),
            wire_kbps=kbps(self._inbox.wire_bytes - self._wire_bytes_before, seconds),
            hops=buffer.hops,
            lost=buffer.lost,
            late=buffer.late,
            recovered=buffer.recovered,
            concealed=self._decoder.concealed,
            underruns=self._underruns,
            ignored_datagrams=self._inbox.ignored,
            drift_ppm=1e6 * self._playout.drift,
            output_db=self._peak.db,
        )

    def close(self) -> None:
        self._port.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _ready_s(self) -> float:
        return self._decode_s.value + self._playback_s + self._playout.held_s

    def _room_s(self, stream: Stream) -> float:
        if self._recording:
            return self._patience_s - stream.arrival_s
        return self._spare_s(stream) + stream.jitter_s / 2 - self._caution_s

    def _affordable_caution_s(self) -> float:
        """How long before the output's deadline to give a missing packet up.

        Waiting to the last moment risks an underrun, so only a tight budget does it. Once there
        have been underruns, it is worth concealing packets that are merely slow.
        """
        if not (stream := self._stream):
            return _CAUTION_S
        spare_s = self._spare_s(stream)
        after_underruns_s = min(self._playout.extra_margin_s, (spare_s + stream.jitter_s) / 2)
        return min(max(min(spare_s / 2, _CAUTION_S), after_underruns_s, 0), _MAX_CAUTION_S)

    def _spare_s(self, stream: Stream) -> float:
        """How long even the slowest recent packet could have waited."""
        ready_s = self._ready_s
        return self._playout.target_s(ready_s) - (stream.arrival_s + stream.jitter_s + ready_s)

    def _play(self, heard_at: float, urgent: bool) -> np.ndarray | None:
        if not self._stream:
            return None
        return self._playout.produce(self._clock(), heard_at, self._ready_s, urgent)

    @property
    def _patience_s(self) -> float:
        return self._budget_s or _RECORDING_PATIENCE_S

    def _begin(self, stream: Stream) -> None:
        """Warms up a decoder for `stream`, or refuses it."""
        info = stream.info
        decoder = Decoder(info, self._model, self._device)
        decode_s = budget.time_decoding(info, decoder.model, self._clock)
        playout = Playout(stream, self._decode, self._budget_s, *self._format)
        parts_s = {
            "capture, framing and encoding": stream.arrival_s,
            "decoding": decode_s,
            "playback": 0 if self._recording else self._playback_s + playout.held_s,
        }
        budget.check_budget(None if self._budget_s is None else self._budget_s * 1000, parts_s)
        self._stream, self._decoder, self._playout = stream, decoder, playout
        self._decode_s = Mean()
        self._decode_s.add(decode_s)
        self._wire_bytes_before, self._underruns = self._inbox.wire_bytes, 0
        name = decoder.model.name
        log.info("receiving %s: %d channel(s), %d Hz", name, info.channels, info.sample_rate)

    def _decode(self, advance: bool) -> np.ndarray:
        stream = self._stream
        assert stream
        began, hop, captured_at = self._clock(), stream.buffer.next_hop, stream.captured_at
        packet = stream.buffer.pop() if advance else None
        audio, now = self._decoder.decode(packet), self._clock()
        if packet:
            self._decode_s.add(now - began)
            if math.isfinite(captured_at) and not packet.end:
                self._age_s.add(now - captured_at)
        self._peak.add(audio, stream.info.sample_rate)
        if advance:
            self.tap(hop, audio)
        return audio

    def _whole_hops(self, stream: Stream, stop: Callable[[], bool]) -> Iterator[np.ndarray]:
        buffer = stream.buffer
        while not buffer.ended and stream is self._stream:
            stopping, now = stop(), self._clock()
            quiet_s = now - stream.heard_at
            # A gap is given up only when its time is over and later audio has come.
            overdue = stopping or quiet_s > 0.5 or now > stream.captured_at + self._patience_s
            if buffer.ready or (overdue and not buffer.empty):
                yield self._decode(True)
            elif stopping:
                return
            else:
                self.poll(_WAIT_S)
                if stream is self._stream and now - stream.heard_at > _VANISHED_S:
                    raise NetworkError(f"the sender vanished: nothing came for {_VANISHED_S:g} s")
