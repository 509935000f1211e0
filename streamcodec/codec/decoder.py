"""One packet in, one hop of audio out."""

import math

import numpy as np

from streamcodec.codec.info import StreamInfo
from streamcodec.codec.packet import SEQUENCE_MODULUS, Packet
from streamcodec.codec.samples import MAX_LEVEL
from streamcodec.dsp.framing import OverlapAdd
from streamcodec.dsp.resample import Resampler
from streamcodec.dsp.ring import RingBuffer
from streamcodec.errors import FormatError
from streamcodec.models.catalogue import ModelSource, find_model


class Decoder:
    """Decodes one stream. Its hops, joined and less `info.preskip` frames, line up with the input.

    Args:
        info: The encoder's `info`.
        model: The path of the model file, where the stream was not made with a shipped model.
        device: "cpu", "cuda", or "auto" for CUDA where there is one.

    Attributes:
        concealed: How many hops were made up so far, for packets lost or undecodable.
    """

    def __init__(
        self, info: StreamInfo, model: ModelSource | None = None, device: str = "auto"
    ) -> None:
        self.info = info
        self.model = find_model(info.model, model, device)
        if info.hop != self.model.hop:
            raise FormatError(f"the stream's hop is {info.hop}, its model's {self.model.hop}")
        self.concealed = 0
        self._coder = self.model.frame_decoder(info.coding_rate, info.channels)
        self._state = self._coder.start(1)
        self._overlap = OverlapAdd(info.hop, info.channels)
        self._resampler = Resampler(info.coding_rate, info.sample_rate, info.channels)
        self._ready = RingBuffer(2 * info.delay, info.channels)
        self._ready.write_silence(info.preskip)
        self._hops = 0
        self._chain_next: int | None = None
        self._ended = True

    def decode(self, packet: Packet | None) -> np.ndarray:
        """The next hop, float32 (frames, channels). None, or a damaged payload, is concealed."""
        with self.model.streaming():
            frame = self._frame(packet)
        end = packet.end if packet else None
        self._ended = end is not None
        return self._hop(frame)[:end]

    def flush(self) -> np.ndarray:
        """The fading tail of a stream that broke off. Empty after a stream's last packet."""
        if self._ended:
            return np.zeros((0, self.info.channels), np.float32)
        self._ended = True
        return self._hop(np.zeros((2 * self.info.hop, self.info.channels), np.float32))

    def _frame(self, packet: Packet | None) -> np.ndarray:
        usable = packet and (packet.fresh or packet.sequence == self._chain_next)
        frames, decoded = self._coder.decode(self._state, [packet.payload if usable else None], np.array([bool(packet and packet.fresh)]), np.array([self._hops]))
        self._chain_next = (packet.sequence + 1) % SEQUENCE_MODULUS if decoded[0] else None
        self.concealed += not decoded[0]
        return frames[0].T

    def _hop(self, frame: np.ndarray) -> np.ndarray:
        audio = self._overlap.push(
            frame if math.isfinite(np.vdot(frame, frame)) else np.zeros_like(frame)
        )
        if self._hops:  # the first hop lies before the input, and the preskip stands in for it
            self._ready.write(self._resampler.push(audio))
        self._hops += 1
        frames = self.info.frames_decoded(self._hops) - self.info.frames_decoded(self._hops - 1)
        return np.minimum(np.maximum(self._ready.read(frames), -MAX_LEVEL), MAX_LEVEL)
