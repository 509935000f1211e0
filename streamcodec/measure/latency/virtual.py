"""Two JACK clients: a mic that gives the probe, and a speaker that listens for it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from streamcodec.measure import RATE
from streamcodec.measure.latency.child import STREAMCODEC, Child
from streamcodec.measure.latency.probe import Probe
from streamcodec.measure.latency.rig import Check, Coding
from streamcodec.measure.latency.server import DummyServer


class VirtualPair(ExitStack):
    """The two are separate clients: a loop in JACK's graph would add a period."""

    mic, speaker = "probe-mic", "probe-speaker"

    def __init__(self, period_frames: int) -> None:
        super().__init__()
        self.description = f"a virtual JACK pair at {RATE} Hz, period {period_frames}"
        self.probe = Probe(RATE)
        self.xruns: int | None = 0
        with ExitStack() as opened:
            server = opened.enter_context(DummyServer(RATE, period_frames))
            self.env = server.env
            self._connect(server.client(self.mic), server.client(self.speaker))
            self.push(opened.pop_all())

    @contextmanager
    def sending(self, url: str, key: str, coding: Coding) -> Iterator[Check]:
        command = [*STREAMCODEC, "send", url, "--mic", self.mic]
        command += "--model", coding.model, "--device", coding.device
        if coding.bitrate is not None:
            command += "--bitrate", str(coding.bitrate)
        with Child("the sender", command, self.env | {"STREAMCODEC_KEY": key}) as sender:
            yield sender.check

    def _connect(self, mic: Any, speaker: Any) -> None:
        said, heard = mic.outports.register("out"), speaker.inports.register("in")

        def say(frames: int) -> None:
            said.get_array()[:] = self.probe.say(mic.last_frame_time, frames)

        def hear(frames: int) -> None:
            self.probe.hear(speaker.last_frame_time, heard.get_array())

        def count(delay_us: float) -> None:
            self.xruns = (self.xruns or 0) + 1

        mic.set_process_callback(say)
        speaker.set_process_callback(hear)
        speaker.set_xrun_callback(count)
        mic.activate()
        speaker.activate()
