"""One hop of each of some streams, at the coding rate: the step that every way of coding takes.

Audio is float32 (streams, channels, hop). A step updates its streams' `State`, and keeps none.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamcodec.codec.info import StreamInfo
from streamcodec.codec.packet import SEQUENCE_MODULUS, Packet
from streamcodec.dsp.framing import next_frame, overlap_add
from streamcodec.errors import FormatError
from streamcodec.models.base import Model, State

_RUN_S = 4  # bits cannot move between runs, so they are long


class HopEncoder:
    """Attributes: run_hops: Between the starts of runs for `fork`, which are fresh hops."""

    def __init__(self, model: Model, info: StreamInfo, chained: bool) -> None:
        self.model = model
        self._info = info
        self._coder = model.frame_encoder(info.coding_rate, info.channels)
        second_hops = round(1 / info.hop_seconds)
        self._fresh_every = second_hops if chained and model.can_chain else 1
        self.run_hops = _RUN_S * second_hops

    def start(self, streams: int) -> State:
        """The caller sets each stream's "bitrate", where the model has rate control."""
        counts = {name: np.zeros(streams, np.int64) for name in ("hops", "bitrate")}
        return self._coder.start(streams) | counts | {"previous": _silence(streams, self._info)}

    def encode(self, state: State, audio: np.ndarray) -> list[Packet]:
        frames, hops = next_frame(state["previous"], audio), state["hops"]
        fresh = hops % self._fresh_every == 0
        with self.model.streaming():
            payloads = self._coder.encode(state, frames, state["bitrate"], fresh)
        state["hops"] = hops + 1
        return [*map(Packet, (hops % SEQUENCE_MODULUS).tolist(), payloads, fresh.tolist())]

    def fork(self, state: State, audio: np.ndarray, starts: np.ndarray) -> State:
        """One stream's state at each of `starts`, within its coming (hops, channels, hop) audio."""
        hop, samples = self._info.hop, np.concatenate((state["previous"][0], *audio), axis=1)
        frames = sliding_window_view(samples, 2 * hop, axis=1)[:, ::hop].swapaxes(0, 1)
        runs = self._coder.fork(state, frames, starts, state["bitrate"][0])
        own = {"hops": state["hops"] + starts, "previous": frames[starts, :, :hop]}
        return runs | own | {"bitrate": state["bitrate"].repeat(len(starts))}

    def copy(self, state: State, bitrates: np.ndarray) -> list[bytes] | None:
        """For the streams of the latest call to `encode`."""
        with self.model.streaming():
            return self._coder.copy(state, bitrates)


class HopDecoder:
    def __init__(self, model: Model, info: StreamInfo) -> None:
        if info.hop != model.hop:
            raise FormatError(f"the stream's hop is {info.hop}, its model's {model.hop}")
        self.model = model
        self._info = info
        self._coder = model.frame_decoder(info.coding_rate, info.channels)

    def start(self, streams: int) -> State:
        """The "chain" is one more than the sequence number just decoded, or 0 after a loss."""
        counts = {name: np.zeros(streams, np.int64) for name in ("hops", "chain", "concealed")}
        return self._coder.start(streams) | counts | {"tail": _silence(streams, self._info)}

    def decode(self, state: State, packets: Sequence[Packet | None]) -> np.ndarray:
        """What is lost, damaged, or chained to such a packet, is concealed."""
        usable = [
            packet if packet and (packet.fresh or _follows(packet, chain)) else None
            for packet, chain in zip(packets, state["chain"].tolist(), strict=True)
        ]
        payloads = [packet.payload if packet else None for packet in usable]
        fresh = np.array([not packet or packet.fresh for packet in usable])
        with self.model.streaming():
            frames, decoded = self._coder.decode(state, payloads, fresh, state["hops"])
        state["chain"] = decoded * [packet.sequence + 1 if packet else 0 for packet in usable]
        state["concealed"] += ~decoded
        state["hops"] += 1
        return overlap_add(state["tail"], frames)


def _follows(packet: Packet, chain: int) -> bool:
    return chain > 0 and packet.sequence == chain % SEQUENCE_MODULUS


def _silence(streams: int, info: StreamInfo) -> np.ndarray:
    return np.zeros((streams, info.channels, info.hop), np.float32)
