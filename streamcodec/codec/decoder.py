"""One packet in, one hop of audio out."""

from collections.abc import Sequence

import numpy as np

from streamcodec.codec.hops import HopDecoder
from streamcodec.codec.info import StreamInfo
from streamcodec.codec.packet import Packet
from streamcodec.codec.pool import Pool
from streamcodec.codec.runs import decode_runs
from streamcodec.codec.samples import limited
from streamcodec.dsp.resample import Resampler
from streamcodec.dsp.ring import RingBuffer
from streamcodec.models.catalogue import ModelSource, find_model


class Decoder:
    """Decodes one stream. Its hops, joined and less `info.preskip` frames, line up with the input.

    Args:
        info: The encoder's `info`.
        model: The path of the model file, where the stream was not made with a shipped model.
        device: "cpu", "cuda", or "auto" for CUDA where there is one.
    """

    def __init__(
        self, info: StreamInfo, model: ModelSource | None = None, device: str = "auto"
    ) -> None:
        self.info = info
        self.model = find_model(info.model, model, device)
        self._coder = HopDecoder(self.model, info)
        self._state = self._coder.start(1)
        self._resampler = Resampler(info.coding_rate, info.sample_rate, info.channels)
        self._ready = RingBuffer(2 * info.delay, info.channels)
        self._ready.write_silence(info.preskip)
        self._hops = 0
        self._ended = True

    @property
    def concealed(self) -> int:
        """How many hops were made up so far, for packets lost or undecodable."""
        return int(self._state["concealed"][0])

    def decode(self, packet: Packet | None) -> np.ndarray:
        """The next hop, float32 (frames, channels). None, or a damaged payload, is concealed."""
        return self._hop(self._coder.decode(self._state, [packet])[0], packet)

    def decode_many(
        self, packets: Sequence[Packet | None], threads: int | None = None
    ) -> np.ndarray:
        """Their hops, joined. Runs from fresh starts go side by side, by default on every core."""
        pool = Pool(lambda: HopDecoder(self.model, self.info), threads)
        hops = decode_runs(pool, self._state, packets)
        nothing = np.zeros((0, self.info.channels), np.float32)
        return np.concatenate([nothing, *map(self._hop, hops, packets)])

    def flush(self) -> np.ndarray:
        """The fading tail of a stream that broke off. Empty after a stream's last packet."""
        if self._ended:
            return np.zeros((0, self.info.channels), np.float32)
        audio = self._hop(self._state["tail"][0], None)
        self._state["tail"][:], self._ended = 0, True
        return audio

    def _hop(self, audio: np.ndarray, packet: Packet | None) -> np.ndarray:
        if self._hops:  # the first hop lies before the input, and the preskip stands in for it
            self._ready.write(self._resampler.push(audio.T))
        self._hops += 1
        frames = self.info.frames_decoded(self._hops) - self.info.frames_decoded(self._hops - 1)
        end = packet.end if packet else None
        self._ended = end is not None
        return limited(self._ready.read(frames))[:end]
