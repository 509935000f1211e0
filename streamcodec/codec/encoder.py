"""Audio in, one packet a hop out."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from streamcodec.codec.hops import HopEncoder
from streamcodec.codec.info import StreamInfo
from streamcodec.codec.packet import Packet
from streamcodec.codec.pool import Pool
from streamcodec.codec.runs import encode_runs
from streamcodec.codec.samples import checked_audio, whole_number
from streamcodec.dsp.resample import Resampler
from streamcodec.dsp.ring import RingBuffer
from streamcodec.errors import InputError
from streamcodec.models import DEFAULT_MODEL
from streamcodec.models.catalogue import ModelSource, load_model


class Encoder:
    """Codes one stream. How its audio is cut into calls never changes the packets.

    Args:
        sample_rate: 8000 to 192000 Hz.
        channels: 1 to 8.
        model: A shipped model's name, or the path of a model file.
        bitrate: Payload bits a second over all channels, for models with rate control.
        device: "cpu", "cuda", or "auto" for CUDA where there is one.
        chained: Lets packets depend on earlier ones, with a fresh start about once a second.
    """

    def __init__(
        self,
        sample_rate: int = 48_000,
        channels: int = 1,
        model: ModelSource = DEFAULT_MODEL,
        bitrate: int | None = None,
        device: str = "auto",
        chained: bool = False,
    ) -> None:
        self.model = load_model(model, device)
        self.info = info = StreamInfo(
            self.model.identity, whole_number(sample_rate), whole_number(channels), self.model.hop
        )
        self._make_coder = partial(HopEncoder, self.model, info, chained)
        self._coder = self._make_coder()
        self._state = self._coder.start(1)
        self.bitrate = bitrate
        self._pending = RingBuffer(info.frames_to_encode(1), info.channels)
        self._resampler = Resampler(info.sample_rate, info.coding_rate, info.channels)
        self._resampled = RingBuffer(2 * info.hop, info.channels)
        self._frames_in = 0
        self._hops = 0
        self._flushed = self._copyable = False

    @property
    def bitrate(self) -> int | None:
        """May be set between calls. None for a model without rate control."""
        return self._bitrate

    @bitrate.setter
    def bitrate(self, value: int | None) -> None:
        self._bitrate = self.model.choose_bitrate(value, self.info.channels)
        self._state["bitrate"][0] = self._bitrate or 0

    @property
    def frames_until_packet(self) -> int:
        """How many more input frames the next packet needs."""
        return self.info.frames_to_encode(self._hops + 1) - self._frames_in

    def encode(self, samples: ArrayLike) -> list[Packet]:
        """Takes (frames, channels) audio of any length. A refused call changes nothing."""
        return self._packets(self._checked(samples))

    def encode_many(self, samples: ArrayLike, threads: int | None = None) -> list[Packet]:
        """For a minute or so of audio: runs of it go side by side, by default on every core.

        The packets keep the same promises as those of `encode`, but are not the same.
        """
        pool = Pool(self._make_coder, threads)
        hop = np.dtype((np.float32, (self.info.channels, self.info.hop)))
        hops = np.fromiter(self._hops_of(self._checked(samples)), hop)
        self._copyable &= not len(hops)
        return encode_runs(pool, self._state, hops) if len(hops) else []

    def low_rate_copy(self, bitrate: int) -> bytes | None:
        """A second payload for the latest packet's hop, to send in case the first is lost.

        It decodes alone, in that packet's place. Call this once a hop, or not at all.
        """
        self.model.choose_bitrate(bitrate, self.info.channels)
        if not self._copyable:
            raise InputError("only the latest packet that `encode` or `flush` gave can be copied")
        copies = self._coder.copy(self._state, np.array([bitrate]))
        return copies[0] if copies else None

    def flush(self) -> list[Packet]:
        """Ends the stream. The last packet says where the audio stops."""
        if self._flushed:
            return []
        self._flushed = True
        length = self.info.preskip + self._frames_in
        hops = self.info.hops_for(self._frames_in)
        packets: list[Packet] = []
        while self._hops < hops:
            silence = np.zeros((self.frames_until_packet, self.info.channels), np.float32)
            packets += self._packets(silence)
        packets[-1] = replace(packets[-1], end=length - self.info.frames_decoded(hops - 1))
        return packets

    def _checked(self, samples: ArrayLike) -> np.ndarray:
        if self._flushed:
            raise InputError("this stream was flushed; make a new Encoder for more audio")
        return checked_audio(samples, self.info.channels)

    def _packets(self, audio: np.ndarray) -> list[Packet]:
        packets = [self._coder.encode(self._state, hop[None])[0] for hop in self._hops_of(audio)]
        self._copyable |= bool(packets)
        return packets

    def _hops_of(self, audio: np.ndarray) -> Iterator[np.ndarray]:
        # The resampler gets one packet's worth at a time, so its rounding cannot depend on calls.
        while len(audio):
            wanted = self.frames_until_packet
            block, audio = audio[:wanted], audio[wanted:]
            self._pending.write(block)
            self._frames_in += len(block)
            if len(block) == wanted:
                self._resampled.write(self._resampler.push(self._pending.read(len(self._pending))))
                self._hops += 1
                yield self._resampled.read(self.info.hop).T
