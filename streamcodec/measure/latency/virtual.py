"""A JACK server of our own, with a mic that gives the probe and a speaker that listens for it."""

import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from streamcodec.errors import DeviceError
from streamcodec.measure.latency.child import STREAMCODEC, Child, require
from streamcodec.measure.latency.probe import Probe
from streamcodec.measure.latency.rig import Check, Coding

SAMPLE_RATE = 48_000

_START_S = 20


class VirtualPair(ExitStack):
    """The two are separate clients: a loop in JACK's graph would add a period."""

    mic, speaker = "probe-mic", "probe-speaker"

    def __init__(self, period_frames: int) -> None:
        super().__init__()
        require("jackd", "install JACK (Debian and Ubuntu: jackd2), or give --mic and --speaker")
        self.description = f"a virtual JACK pair at {SAMPLE_RATE} Hz, period {period_frames}"
        self.probe = Probe(SAMPLE_RATE)
        self.xruns: int | None = 0
        self._name = f"streamcodec-{secrets.token_hex(4)}"
        self.env = {
            "JACK_DEFAULT_SERVER": self._name,
            "JACK_NO_START_SERVER": "1",
            "JACK_NO_AUDIO_RESERVATION": "1",
        }
        # Not synchronous: like a sound card, this server does not wait for a client that is late.
        command = f"jackd -n {self._name} -R -d dummy -r {SAMPLE_RATE} -p {period_frames}"
        with ExitStack() as opened:
            server = opened.enter_context(Child("jackd", command.split(), self.env))
            self._connect(
                *(opened.enter_context(self._client(n, server)) for n in (self.mic, self.speaker))
            )
            self.push(opened.pop_all())

    @contextmanager
    def sending(self, url: str, key: str, coding: Coding) -> Iterator[Check]:
        command = [*STREAMCODEC, "send", url, "--mic", self.mic]
        command += "--model", coding.model, "--device", coding.device
        if coding.bitrate is not None:
            command += "--bitrate", str(coding.bitrate)
        with Child("the sender", command, self.env | {"STREAMCODEC_KEY": key}) as sender:
            yield sender.check

    def _client(self, name: str, server: Child) -> closing[Any]:
        try:
            import jack
        except ModuleNotFoundError:
            raise DeviceError(
                'the virtual pair needs JACK-Client: pip install ".[bench]"'
            ) from None

        jack.set_error_function(lambda message: None)  # it complains until the server is up
        deadline = time.monotonic() + _START_S
        while time.monotonic() < deadline:
            server.check()
            try:
                return closing(jack.Client(name, servername=self._name, no_start_server=True))
            except jack.JackOpenError:
                time.sleep(0.05)
        raise DeviceError(f"jackd did not start within {_START_S} s")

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
