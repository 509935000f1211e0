"""A JACK server of our own, with no hardware behind it."""

import secrets
import time
from contextlib import ExitStack, closing
from typing import Any

from streamcodec.errors import DeviceError
from streamcodec.measure.latency.child import Child, require

_START_S = 20


class DummyServer(ExitStack):
    """Its clients are sound devices to PortAudio, in a process that has `env`.

    A `patient` one waits for a client that is late, which no sound card does.
    """

    def __init__(self, sample_rate: int, period_frames: int, patient: bool = False) -> None:
        super().__init__()
        require("jackd", "install JACK (Debian and Ubuntu: jackd2), or give --mic and --speaker")
        self.name = f"streamcodec-{secrets.token_hex(4)}"
        self.env = {
            "JACK_DEFAULT_SERVER": self.name,
            "JACK_NO_START_SERVER": "1",
            "JACK_NO_AUDIO_RESERVATION": "1",
        }
        # Where real-time priority is not allowed, jackd goes on without it.
        command = ["jackd", "--name", self.name, "--realtime", *["--sync"] * patient]
        command += f"-d dummy -r {sample_rate} -p {period_frames}".split()
        self.jackd = self.enter_context(Child("jackd", command, self.env))

    def client(self, name: str) -> Any:
        """A `jack.Client`, once the server is up. It is closed with the server."""
        try:
            import jack  # type: ignore[import-untyped]
        except ModuleNotFoundError:
            raise DeviceError(
                'the virtual pair needs JACK-Client: pip install ".[bench]"'
            ) from None

        jack.set_error_function(lambda message: None)  # it complains until the server is up
        deadline = time.monotonic() + _START_S
        while time.monotonic() < deadline:
            self.jackd.check()
            try:
                client = jack.Client(name, servername=self.name, no_start_server=True)
            except jack.JackOpenError:
                time.sleep(0.05)
            else:
                return self.enter_context(closing(client))
        raise DeviceError(f"jackd did not start within {_START_S} s")
