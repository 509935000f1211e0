"""Bringing a codec to a real bitrate, which is seldom the one that it was asked for."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import soxr

from streamcodec.measure import RATE
from streamcodec.measure.peers import PEERS, Peer, peer_round_trip
from streamcodec.measure.roundtrip import RoundTrip

_AIM = 0.01
_MATCHED_WITHIN = 0.03
_TRIES = 7
# LAME's average bitrate comes in steps of 1 kb/s, but falls far short on audio that is easy to
# code. Its constant bitrates do not, but they are up to a quarter apart.
_MP3_AVERAGE = replace(PEERS["mp3"], options={"abr": "1"})
# An MP3 frame at 48 kHz takes at least 32 kb/s. At 24 kHz it takes 8 to 160.
_MP3_HALF_RATE_UP_TO_KBPS = 36


def is_matched(result: RoundTrip, kbps: float) -> bool:
    return _miss(result, kbps) <= _MATCHED_WITHIN


def match_rate(
    run: Callable[[float], RoundTrip], kbps: float, least: float, most: float
) -> RoundTrip:
    """The closest that `run` comes to `kbps` when it is asked for `least` to `most` kb/s."""
    too_low, too_high = 0.0, math.inf
    asked = min(max(kbps, least), most)
    best = result = run(asked)
    for _ in range(_TRIES - 1):
        if _miss(result, kbps) <= _AIM:
            break
        if result.kbps < kbps:
            too_low = asked
        else:
            too_high = asked
        if too_low >= most or too_high <= least:
            break
        asked = min(max(asked * kbps / result.kbps, least), most)
        if not too_low < asked < too_high:
            asked = (too_low + too_high) / 2
        result = run(asked)
        best = min(best, result, key=lambda trip: _miss(trip, kbps))
    return best


def opus_at(audio: np.ndarray, kbps: float) -> RoundTrip:
    channels = audio.shape[1]

    def run(asked: float) -> RoundTrip:
        return peer_round_trip(PEERS["opus"], audio, asked / channels)

    return match_rate(run, kbps, 6, 256 * channels)


def mp3_at(audio: np.ndarray, kbps: float) -> RoundTrip:
    channels = audio.shape[1]
    halved = kbps <= _MP3_HALF_RATE_UP_TO_KBPS * channels
    rate, least, most = (RATE // 2, 8, 160) if halved else (RATE, 32, 320)
    # A spare sample, so that an odd length is still there after halving.
    source = soxr.resample(np.pad(audio, ((0, 1), (0, 0))), RATE, rate, "VHQ") if halved else audio

    def run(mode: Peer, asked: float) -> RoundTrip:
        return peer_round_trip(mode, source, round(asked) / channels, rate)

    result = match_rate(partial(run, _MP3_AVERAGE), kbps, least, most)
    if not is_matched(result, kbps):
        constant = run(PEERS["mp3"], min(max(kbps, least), most))  # LAME takes the nearest
        result = min(result, constant, key=lambda trip: _miss(trip, kbps))
    if halved:
        return replace(result, audio=soxr.resample(result.audio, rate, RATE, "VHQ")[: len(audio)])
    return result


def _miss(result: RoundTrip, kbps: float) -> float:
    return abs(result.kbps / kbps - 1)
