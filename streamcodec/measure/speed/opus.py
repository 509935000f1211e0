"""libopus's speed, on a whole clip, so that it is spared Python's calls."""

import time

import numpy as np

from streamcodec.measure import RATE
from streamcodec.measure.peers import PEERS, PeerCodec
from streamcodec.measure.speed.timing import Speed

_LONGEST_S = 30


def opus_speeds(audio: np.ndarray, seconds: float, kbps: float) -> list[Speed]:
    """To encode and to decode. `kbps` is for all channels."""
    seconds, channels = min(seconds, _LONGEST_S), audio.shape[1]
    clip = audio.take(np.arange(max(round(seconds * RATE), 1)), axis=0, mode="wrap")
    codec = PeerCodec(PEERS["opus"], channels, kbps / channels)
    began = time.perf_counter()
    packets = codec.encode(clip)
    encoded = time.perf_counter()
    codec.decode(packets)
    taken_s = {"encode": encoded - began, "decode": time.perf_counter() - encoded}
    hop_ms = 1000 * codec.encoder.frame_size / RATE
    kbps = 8 * sum(packet.size for packet in packets) / len(packets) / hop_ms
    means_ms = {direction: 1000 * taken / len(packets) for direction, taken in taken_s.items()}
    return [
        Speed("libopus", direction, "cpu", channels, kbps, hop_ms, hop_ms / ms, ms)
        for direction, ms in means_ms.items()
    ]
