"""Real devices, with a cable from the speaker's output to the mic's input.

The probe takes the place of the mic's samples as they arrive, and is heard again in later ones. So
it passes every stage from mic to speaker once, only with capture last, and on one sample clock.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Event

import numpy as np

from streamcodec.live.devices import find_device
from streamcodec.live.level import Level
from streamcodec.live.sources import Source, open_source
from streamcodec.live.streaming import send
from streamcodec.measure.latency.probe import Probe
from streamcodec.measure.latency.rig import Check, Coding
from streamcodec.net.sender import Sender


class Cable(ExitStack):
    def __init__(self, mic: str | None, speaker: str | None) -> None:
        super().__init__()
        inlet, outlet = find_device("mic", mic), find_device("speaker", speaker)
        self.description = f"a cable from {outlet.name!r} to {inlet.name!r} ({inlet.host})"
        self.probe = Probe(inlet.sample_rate)
        self.speaker = speaker or outlet.name
        self.env: dict[str, str] = {}
        self.xruns: int | None = None
        source = self.enter_context(open_source(None, mic, None, howl_guard=False))
        self._mic = _ProbedMic(source, self.probe)

    @contextmanager
    def sending(self, url: str, key: str, coding: Coding) -> Iterator[Check]:
        mic, stop = self._mic, Event()
        settings = coding.model, coding.bitrate, coding.device, key
        with (
            Sender(url, mic.sample_rate, 1, *settings, capture_s=mic.latency_s) as sender,
            ThreadPoolExecutor(1) as pool,
        ):
            running = pool.submit(send, mic, sender, Level(), stop)
            try:
                yield lambda: running.result() if running.done() else None
            finally:
                stop.set()


class _ProbedMic:
    channels = 1

    def __init__(self, mic: Source, probe: Probe) -> None:
        self.sample_rate, self.latency_s = mic.sample_rate, mic.latency_s
        self._mic = mic
        self._probe = probe
        self._frames = 0

    def take(self, frames: int) -> tuple[np.ndarray, float] | None:
        if (taken := self._mic.take(frames)) is None:
            return None
        (audio, captured_at), at = taken, self._frames
        self._frames += frames
        self._probe.hear(at, audio[:, 0])
        return self._probe.say(at, frames)[:, None], captured_at
