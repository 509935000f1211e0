"""Warming the codec up, and refusing in advance what cannot be done in time."""

import math
from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from streamcodec.codec.decoder import Decoder
from streamcodec.codec.encoder import Encoder
from streamcodec.codec.info import StreamInfo
from streamcodec.errors import RealTimeError
from streamcodec.models import DEFAULT_MODEL
from streamcodec.models.base import Model
from streamcodec.models.catalogue import ModelSource
from streamcodec.net.clock import Clock

T = TypeVar("T")

MAX_LATENCY_MS = 2000
_TRIAL_HOPS = 6
_MAX_LOAD = 0.9  # of a hop's duration


def warm_up(
    sample_rate: int,
    channels: int,
    latency_ms: float | None,
    model: ModelSource | None,
    device: str,
) -> None:
    """A stream will name its model. Until then, load and compile what it most likely needs."""
    likely = Encoder(sample_rate, min(channels, 2), model or DEFAULT_MODEL, device=device)
    decoder = Decoder(likely.info, likely.model.name, device)
    for packet in [*likely.encode(_trial_audio(likely.info)[: likely.info.delay]), None]:
        decoder.decode(packet)
    check_budget(latency_ms, {"framing": likely.info.delay / sample_rate} if model else {})


def time_encoding(info: StreamInfo, model: Model, bitrate: int | None, clock: Clock) -> float:
    """Seconds to encode a hop on this machine. Raises RealTimeError if that is too slow."""
    encoder = _twin(info, model, bitrate)
    blocks = np.array_split(_trial_audio(info), _TRIAL_HOPS)
    return _checked_pace("encode", encoder.encode, blocks, info, model, clock)


def time_decoding(info: StreamInfo, model: Model, clock: Clock) -> float:
    """Seconds to decode a hop on this machine. Raises RealTimeError if that is too slow."""
    encoder = _twin(info, model, None)
    packets = encoder.encode(_trial_audio(info)[: info.frames_to_encode(2)])
    decoder = Decoder(info, model.name, model.device.type)
    decoder.decode(None)
    return _checked_pace("decode", decoder.decode, packets[-1:] * _TRIAL_HOPS, info, model, clock)


def check_budget(latency_ms: float | None, parts_s: dict[str, float]) -> None:
    if latency_ms is None:
        return
    if not 0 < latency_ms <= MAX_LATENCY_MS:
        raise RealTimeError(
            f"the latency must be over 0 and up to {MAX_LATENCY_MS} ms, not {latency_ms:g}"
        )
    needed_ms = sum(parts_s.values()) * 1000
    if latency_ms < needed_ms:
        parts = ", ".join(f"{name} {seconds * 1000:.1f}" for name, seconds in parts_s.items())
        raise RealTimeError(
            f"a latency of {latency_ms:g} ms cannot be met ({parts} ms): "
            f"use --latency {math.ceil(needed_ms / 5 + 1) * 5} or more, or auto"
        )


def _twin(info: StreamInfo, model: Model, bitrate: int | None) -> Encoder:
    return Encoder(info.sample_rate, info.channels, model.name, bitrate, model.device.type)


def _trial_audio(info: StreamInfo) -> np.ndarray:
    """Noise: silence would let the networks be skipped."""
    shape = (info.frames_to_encode(_TRIAL_HOPS), info.channels)
    return np.random.default_rng(0).uniform(-0.3, 0.3, shape)


def _checked_pace(
    verb: str,
    step: Callable[[T], object],
    inputs: Iterable[T],
    info: StreamInfo,
    model: Model,
    clock: Clock,
) -> float:
    times = []
    for item in inputs:
        start = clock()
        step(item)
        times.append(clock() - start)
    # Cold caches and other programs only add time. The very quickest step may have made no packet.
    seconds = sorted(times)[1]
    if seconds > _MAX_LOAD * info.hop_seconds:
        fit = int(_MAX_LOAD * info.hop_seconds / seconds * info.channels)
        remedy = f"at most {fit} channel(s), chosen with --input-channels" if fit else "a GPU"
        if model.least_bitrate(1) is None:
            remedy += f", or --model {DEFAULT_MODEL}"
        raise RealTimeError(
            f"this machine cannot keep up: {model.name} takes {seconds * 1000:.1f} ms to {verb} "
            f"each {info.hop_seconds * 1000:.1f} ms of {info.channels} channel(s); use {remedy}"
        )
    return seconds
