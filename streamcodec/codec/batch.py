"""Many independent streams of one format, a hop of each in one step. They may join and leave."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from streamcodec.codec.hops import HopDecoder, HopEncoder
from streamcodec.codec.info import StreamInfo
from streamcodec.codec.packet import Packet
from streamcodec.codec.pool import Pool
from streamcodec.codec.roster import Roster
from streamcodec.codec.samples import as_frames, check_level, checked_audio, limited, whole_number
from streamcodec.errors import InputError
from streamcodec.models import DEFAULT_MODEL
from streamcodec.models.base import State
from streamcodec.models.catalogue import ModelSource, find_model, load_model

Key = TypeVar("Key", bound=Hashable)


class BatchEncoder:
    """Its packets are those of an `Encoder` with the same settings, and any decoder reads them.

    Args:
        sample_rate: 44100 or 48000.
        threads: How many may share a step's work. By default, one for each core, up to eight.
    """

    def __init__(
        self,
        sample_rate: int = 48_000,
        channels: int = 1,
        model: ModelSource = DEFAULT_MODEL,
        device: str = "auto",
        chained: bool = False,
        threads: int | None = None,
    ) -> None:
        self.model = loaded = load_model(model, device)
        sizes = whole_number(sample_rate), whole_number(channels), loaded.hop
        self.info = info = _unresampled(StreamInfo(loaded.identity, *sizes))
        self._pool = Pool(lambda: HopEncoder(loaded, info, chained), threads)
        self._roster = Roster(self._pool.coder.start)

    def __len__(self) -> int:
        return len(self._roster)

    def add(self, key: Hashable, bitrate: int | None = None) -> None:
        """Starts a stream under any name or number."""
        self.model.choose_bitrate(bitrate, self.info.channels)
        self._roster.add(key)
        self.set_bitrate(key, bitrate)

    def set_bitrate(self, key: Hashable, bitrate: int | None) -> None:
        chosen = self.model.choose_bitrate(bitrate, self.info.channels)
        self._roster.state["bitrate"][self._roster.slots([key])] = chosen or 0

    def encode(self, hops: Mapping[Key, ArrayLike]) -> dict[Key, Packet]:
        """Takes `info.hop` frames for any of the streams. A refused call changes nothing."""
        slots, (hop, channels) = self._roster.slots(hops), (self.info.hop, self.info.channels)
        audio = np.empty((len(slots), hop, channels), np.float32)
        for own, (key, samples) in zip(audio, hops.items(), strict=True):
            if len(frames := as_frames(samples, channels)) != hop:
                raise InputError(f"the stream {key!r} was given {len(frames)} frames, not {hop}")
            own[:] = frames
        check_level(audio)
        rows = audio.swapaxes(1, 2)
        packets = self._pool.step(
            self._roster.state, slots, lambda coder, state, n: coder.encode(state, rows[n])
        )
        return dict(zip(hops, packets, strict=True))

    def flush(self, key: Hashable, rest: ArrayLike = ()) -> list[Packet]:
        """Ends a stream, after a `rest` of less than a hop, and removes it."""
        hop, audio = self.info.hop, checked_audio(rest, self.info.channels)
        if len(audio) >= hop:
            raise InputError(f"the rest of a stream must be under {hop} frames, not {len(audio)}")
        end = len(audio) or hop
        audio = np.pad(audio, ((0, hop + -len(audio) % hop), (0, 0)))
        packets = [self.encode({key: own})[key] for own in np.split(audio, len(audio) // hop)]
        self._roster.remove(key)
        return [*packets[:-1], replace(packets[-1], end=end)]


class BatchDecoder:
    """Each stream's hops, joined and less `info.preskip` frames, line up with its input.

    Args:
        info: What all the streams' encoders have. Its sample rate must be 44100 or 48000.
        threads: How many may share a step's work. By default, one for each core, up to eight.
    """

    def __init__(
        self,
        info: StreamInfo,
        model: ModelSource | None = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        self.info = _unresampled(info)
        self.model = found = find_model(info.model, model, device)
        self._pool = Pool(lambda: HopDecoder(found, info), threads)
        self._roster = Roster(self._pool.coder.start)

    def __len__(self) -> int:
        return len(self._roster)

    def add(self, key: Hashable) -> None:
        self._roster.add(key)

    def remove(self, key: Hashable) -> None:
        self._roster.remove(key)

    def concealed(self, key: Hashable) -> int:
        """How many of a stream's hops were made up so far."""
        return int(self._roster.state["concealed"][self._roster.slots([key])][0])

    def decode(self, packets: Mapping[Key, Packet | None]) -> dict[Key, np.ndarray]:
        """The next hop of any of the streams. None, or a damaged payload, is concealed."""
        listed = [*packets.values()]

        def work(coder: HopDecoder, state: State, share: slice) -> np.ndarray:
            audio = coder.decode(state, listed[share])
            audio[state["hops"] == 1] = 0  # the preskip
            return limited(audio).swapaxes(1, 2)

        hops = self._pool.step(self._roster.state, self._roster.slots(packets), work)
        return {
            key: hop[: packet.end if packet else None]
            for (key, packet), hop in zip(packets.items(), hops, strict=True)
        }


def _unresampled(info: StreamInfo) -> StreamInfo:
    if info.sample_rate != info.coding_rate:
        raise InputError(f"a batch runs at 44100 or 48000 Hz, not {info.sample_rate}")
    return info
