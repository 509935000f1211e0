"""Finding and opening sound devices. PortAudio is loaded only from here, and only when needed."""

import atexit
import time
from dataclasses import dataclass
from threading import Thread
from types import ModuleType
from typing import Any, Literal

from streamcodec.errors import DeviceError

Role = Literal["mic", "speaker"]

POLL_S = 0.001
_STALL_S = 2.0
_RING_S = 4.0


@dataclass(frozen=True)
class Device:
    index: int
    name: str
    host: str
    inputs: int
    outputs: int
    sample_rate: int


def list_devices() -> list[Device]:
    return [_describe(found) for found in _sounddevice().query_devices()]


def find_device(role: Role, name: str | None) -> Device:
    """By number or part of its name; the system's default if `name` is None."""
    sd = _sounddevice()
    query = int(name) if name and name.isdecimal() else name
    try:
        return _describe(sd.query_devices(query, "input" if role == "mic" else "output"))
    except (ValueError, sd.PortAudioError) as error:
        if name is None:
            raise DeviceError(f"this machine has no {role}") from None
        cause = " ".join(str(error).split())
        raise DeviceError(f"cannot use the {role} {name!r}: {cause}; see `devices`") from None


class DeviceStream:
    """A running rtmixer stream with its ring. The audio callback is C and never waits for Python.

    If the ring runs full or dry, rtmixer stops `running` until it is started again.

    Attributes:
        period_frames: The largest block that `watch` has seen the device move at once.
    """

    def __init__(self, role: Role, device: Device, channels: list[int]) -> None:
        sd = _sounddevice()
        import rtmixer

        self._label = f"the {role} {device.name!r}"
        self._channels = channels
        self._action = None
        self.period_frames = 0
        self._progress, self._progress_at = -1, 0.0
        frames = 1 << int(_RING_S * device.sample_rate).bit_length()
        self.ring = rtmixer.RingBuffer(4 * len(channels), frames)
        kind = rtmixer.Recorder if role == "mic" else rtmixer.Mixer
        try:
            self._stream = kind(
                device=device.index,
                channels=max(channels),
                samplerate=device.sample_rate,
                latency="low",
            )
            self._stream.start()
        except sd.PortAudioError as error:
            raise DeviceError(f"cannot open {self._label}: {error}") from None
        self._issue = (
            self._stream.record_ringbuffer if role == "mic" else self._stream.play_ringbuffer
        )
        # PortAudio takes a period off a JACK port's latency, unsigned. A virtual port has none.
        frames = round(self._stream.latency * device.sample_rate)
        self._reported_frames: int = frames - (1 << 32) * (frames >= 1 << 31)
        # That period is the block itself for a mic. For a speaker it is time still to be waited.
        self._period_left_out = role == "speaker" and device.host.startswith("JACK")
        self._sample_rate = device.sample_rate

    @property
    def running(self) -> bool:
        return self._action is not None and self._action in self._stream.actions

    @property
    def latency_s(self) -> float:
        """From the capture of a block's end to the callback, or from there to its start's sound."""
        frames = self._reported_frames + self.period_frames * self._period_left_out
        return frames / self._sample_rate

    @property
    def steady(self) -> bool:
        """Whether every block since the start was a whole period."""
        return self._action is not None and self._action.stats.min_blocksize == self.period_frames

    def start(self) -> None:
        self._progress = -1
        self._action = self._issue(self.ring, self._channels)

    def watch(self, progress: int) -> None:
        """Raises DeviceError once `progress`, a count of frames moved, has stood still too long."""
        if self._action:
            self.period_frames = max(self.period_frames, self._action.stats.max_blocksize)
        now = time.monotonic()
        if progress != self._progress:
            self._progress, self._progress_at = progress, now
        elif now - self._progress_at > _STALL_S:
            raise DeviceError(f"{self._label} has stopped: was it unplugged?")

    def close(self) -> None:
        def shut() -> None:
            self._stream.stop()  # closing a JACK stream that still runs hangs the next one
            self._stream.close()

        # Closing a dead stream blocks PortAudio for ten minutes, here or at exit.
        closing = Thread(target=shut, daemon=True)
        closing.start()
        closing.join(_STALL_S)
        if closing.is_alive():
            atexit.unregister(_sounddevice()._exit_handler)


def _describe(found: dict[str, Any]) -> Device:
    return Device(
        found["index"],
        found["name"],
        _sounddevice().query_hostapis(found["hostapi"])["name"],
        found["max_input_channels"],
        found["max_output_channels"],
        round(found["default_samplerate"]),
    )


def _sounddevice() -> ModuleType:
    try:
        import sounddevice
    except OSError:
        raise DeviceError(
            "sound devices need PortAudio: install it (Debian and Ubuntu: libportaudio2)"
        ) from None
    except Exception as error:  # a PortAudioError, whose class went with the failed import
        raise DeviceError(f"cannot use sound devices: {error}") from None
    return sounddevice
