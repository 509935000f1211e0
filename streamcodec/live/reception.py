"""Socket to decoder: what playing a stream and recording one have in common."""

import logging
import statistics
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from streamcodec.codec.decoder import Decoder
from streamcodec.codec.encoder import Encoder
from streamcodec.live.budget import check_budget, time_decoding
from streamcodec.live.level import Level
from streamcodec.live.sources import POLL_S
from streamcodec.models import DEFAULT_MODEL
from streamcodec.models.catalogue import ModelSource
from streamcodec.net.inbox import Inbox, Incoming
from streamcodec.net.transport import Listener

log = logging.getLogger(__name__)

_RECENT_HOPS = 4096


@dataclass(frozen=True)
class ReceiveReport:
    hops: int
    concealed: int
    underruns: int
    ignored_datagrams: int
    decoded_after_ms: float | None
    """Median time from capture to decoded audio, less the network's least transit time."""


class Reception:
    """Attributes: tap: Is shown the number and audio of each decoded hop."""

    def __init__(
        self,
        listener: Listener,
        latency_ms: float,
        level: Level,
        model: ModelSource | None = None,
        device: str = "auto",
    ) -> None:
        self.inbox = Inbox()
        self.latency_s = latency_ms / 1000
        self.tap: Callable[[int, np.ndarray], None] = lambda hop, audio: None
        self.url = listener.url
        self._listener = listener
        self._level = level
        self._model = model
        self._device = device
        self._hops = self._concealed = 0
        self._ages_s: deque[float] = deque(maxlen=_RECENT_HOPS)
        # The stream will name its model. Until then, load and compile what it most likely needs.
        likely = Encoder(model=model or DEFAULT_MODEL, device=device)
        time_decoding(likely.info, likely.model)
        check_budget(latency_ms, {"framing": likely.info.delay / likely.info.sample_rate})

    def poll(self, wait: bool) -> Incoming | None:
        """Takes in what has arrived, and returns the stream being followed."""
        datagrams = self._listener.receive(POLL_S if wait else 0)
        now = time.monotonic()
        for datagram in datagrams:
            self.inbox.insert(datagram, now)
        return self.inbox.stream

    def begin(self, stream: Incoming, playback_s: float) -> None:
        """Warms up a decoder for `stream`, or refuses it."""
        info = stream.info
        self._decoder = Decoder(info, self._model, self._device)
        model = self._decoder.model
        parts_s = {
            "capture, framing and encoding": stream.expected_age_s,
            "decoding": time_decoding(info, model),
            "playback": playback_s,
        }
        check_budget(self.latency_s * 1000, parts_s)
        log.info("receiving %s: %d channel(s), %d Hz", model.name, info.channels, info.sample_rate)

    def decode(self, stream: Incoming) -> np.ndarray:
        """The stream's next hop, concealed if its packet is not here."""
        hop, captured_at = stream.buffer.next_hop, stream.buffer.captured_at
        concealed = self._decoder.concealed
        packet = stream.buffer.pop()
        audio = self._decoder.decode(packet)
        self._hops += 1
        self._concealed += self._decoder.concealed - concealed
        if packet:
            self._ages_s.append(time.monotonic() - captured_at)
        self.tap(hop, audio)
        return self._level.apply(audio)

    def report(self, underruns: int = 0) -> ReceiveReport:
        age_ms = statistics.median(self._ages_s) * 1000 if self._ages_s else None
        return ReceiveReport(self._hops, self._concealed, underruns, self.inbox.ignored, age_ms)
