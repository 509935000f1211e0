"""Decoding many hops of one stream side by side: runs from fresh starts do not need each other."""

from collections.abc import Sequence

import numpy as np

from streamcodec.codec.hops import HopDecoder
from streamcodec.codec.info import StreamInfo
from streamcodec.codec.packet import Packet
from streamcodec.codec.pool import Pool
from streamcodec.models.base import Model, State, put, take

_LEAST_RUN = 16


def decode_runs(
    model: Model,
    info: StreamInfo,
    state: State,
    packets: Sequence[Packet | None],
    threads: int | None,
) -> np.ndarray:
    """(packets, channels, hop) from a stream's `state`, which moves on as it would hop by hop."""
    firsts = [0]
    for number, packet in enumerate(packets):
        if packet and packet.fresh and number >= firsts[-1] + _LEAST_RUN:
            firsts.append(number)
    starts, ends = np.array(firsts), np.array([*firsts[1:], len(packets)])
    pool = Pool(lambda: HopDecoder(model, info), threads)
    slots = np.array([*map(pool.add, firsts)])
    put(pool.state, slots[:1], state)
    pool.state["hops"][slots] = state["hops"] + starts

    audio = np.empty((len(packets), info.channels, info.hop), np.float32)

    def work(coder: HopDecoder, own: State, share: slice) -> tuple[()]:
        for step in range((ends - starts)[share].max()):
            [going] = np.nonzero(starts[share] + step < ends[share])
            part, numbers = take(own, going), starts[share][going] + step
            audio[numbers] = coder.decode(part, [packets[number] for number in numbers])
            put(own, going, part)
        return ()

    pool.step(slots, work)
    audio[starts[1:]] += pool.state["tail"][slots[:-1]]
    state.update(take(pool.state, slots[-1:]), concealed=pool.state["concealed"].sum(keepdims=True))
    return audio
