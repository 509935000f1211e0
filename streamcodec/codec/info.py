"""What a decoder must know about a stream, and the timing that follows from it."""

from dataclasses import dataclass

import msgpack

from streamcodec.codec.wire import checked, unpack_array
from streamcodec.dsp.resample import lookahead_frames
from streamcodec.errors import FormatError, InputError, other_version
from streamcodec.models import IDENTITY_BYTES

VERSION = 1
MIN_RATE, MAX_RATE = 8_000, 192_000
MAX_CHANNELS = 8
_HOPS = (256, 512, 1024)


def coding_rate_for(sample_rate: int) -> int:
    return 44_100 if sample_rate % 11_025 == 0 else 48_000


@dataclass(frozen=True, slots=True)
class StreamInfo:
    model: bytes
    """The model's identity."""
    sample_rate: int
    channels: int
    hop: int
    """Frames a packet at the coding rate. At other rates the decoded hops vary in length."""

    def __post_init__(self) -> None:
        if not MIN_RATE <= self.sample_rate <= MAX_RATE:
            raise InputError(
                f"a sample rate of {self.sample_rate} Hz is outside {MIN_RATE} to {MAX_RATE} Hz"
            )
        if not 1 <= self.channels <= MAX_CHANNELS:
            raise InputError(f"{self.channels} channels is outside 1 to {MAX_CHANNELS}")
        if len(self.model) != IDENTITY_BYTES or self.hop not in _HOPS:
            raise InputError("no model has this identity and hop")

    @property
    def coding_rate(self) -> int:
        """The rate at which the model runs."""
        return coding_rate_for(self.sample_rate)

    @property
    def hop_seconds(self) -> float:
        return self.hop / self.coding_rate

    @property
    def preskip(self) -> int:
        """Decoded frames that come before the input's first."""
        held = lookahead_frames(self.coding_rate, self.sample_rate)
        return self._frames_covering(self.hop + held)

    @property
    def delay(self) -> int:
        """The whole algorithmic delay in frames: two hops, and the resamplers' look-ahead."""
        return self.frames_to_encode(1) + self.preskip

    def frames_to_encode(self, hops: int) -> int:
        """How many input frames the first `hops` packets need."""
        held = lookahead_frames(self.sample_rate, self.coding_rate)
        return self._frames_covering(hops * self.hop) + held

    def frames_decoded(self, hops: int) -> int:
        """How many frames the first `hops` packets decode to, the preskip included."""
        return hops * self.hop * self.sample_rate // self.coding_rate

    def hops_for(self, frames: int) -> int:
        """How many packets a whole stream of `frames` has."""
        return -(-(frames + self.preskip) * self.coding_rate // (self.hop * self.sample_rate))

    def to_bytes(self) -> bytes:
        return msgpack.packb([VERSION, self.model, self.sample_rate, self.channels, self.hop])

    @classmethod
    def from_bytes(cls, data: bytes) -> "StreamInfo":
        fields = unpack_array(data, "stream header")
        [version] = checked(fields[:1], "stream header", int)
        if version != VERSION:
            raise FormatError(other_version("the stream header", version, VERSION))
        try:
            return cls(*checked(fields[1:], "stream header", bytes, int, int, int))
        except InputError as error:
            raise FormatError(f"bad stream header: {error}") from None

    def _frames_covering(self, coded_frames: int) -> int:
        return -(-coded_frames * self.sample_rate // self.coding_rate)
