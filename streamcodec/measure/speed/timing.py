"""How long a codec takes through its public calls, at 48 kHz."""

import time
import tracemalloc
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np

from streamcodec.codec.batch import BatchDecoder, BatchEncoder
from streamcodec.codec.decoder import Decoder
from streamcodec.codec.encoder import Encoder
from streamcodec.measure import RATE
from streamcodec.measure.speed.stages import stage_shares

Item = TypeVar("Item")

_WARM_UP_HOPS = 20
_STAGED_HOPS = 100
_BATCH_HOPS = 12
_APART_FRAMES = 4801  # between the places in the audio at which the streams of a batch start


@dataclass(frozen=True)
class Speed:
    codec: str
    direction: str
    device: str
    channels: int
    kbps: float
    hop_ms: float
    times_real_time: float
    mean_ms: float
    p50_ms: float | None = None
    p99_ms: float | None = None
    max_ms: float | None = None
    stages_ms: dict[str, float] = field(default_factory=dict)
    """They add up to the mean."""
    batch_mean_ms: float | None = None
    batch_max_ms: float | None = None
    """Of a step of the whole batch."""
    streams: float | None = None
    """How many could be live at the batch's pace."""
    stream_kb: float | None = None
    """The memory that one more stream takes."""


@dataclass(frozen=True)
class Trial:
    model: str
    bitrate: int | None
    device: str
    seconds: float
    streams: int
    threads: int


def model_speeds(audio: np.ndarray, trial: Trial) -> list[Speed]:
    """To encode and to decode. The (frames, channels) `audio` is looped as far as needed."""
    make_encoder = partial(Encoder, RATE, audio.shape[1], trial.model, trial.bitrate, trial.device)
    encoder = make_encoder()
    info, model = encoder.info, encoder.model
    make_decoder = partial(Decoder, info, trial.model, trial.device)
    decoder, count = make_decoder(), max(round(trial.seconds / info.hop_seconds), 1)

    def hop_at(number: int, stream: int = 0) -> np.ndarray:
        frames = np.arange(info.hop) + number * info.hop + stream * _APART_FRAMES
        return audio.take(frames, axis=0, mode="wrap")

    hops, staged = range(_WARM_UP_HOPS + count), range(min(count, _STAGED_HOPS))
    encoding, packets = timed(lambda hop: encoder.encode(hop)[0], map(hop_at, hops))
    decoding, _ = timed(lambda packet: len(decoder.decode(packet)), packets)
    shares = (
        stage_shares(model, encoder.encode, [*map(hop_at, staged)]),
        stage_shares(model, decoder.decode, packets[: len(staged)]),
    )
    kbps = np.mean([len(packet.payload) for packet in packets]) * 8 / info.hop_seconds / 1000

    encoders = BatchEncoder(RATE, info.channels, trial.model, trial.device, threads=trial.threads)
    decoders = BatchDecoder(info, trial.model, trial.device, trial.threads)
    for stream in range(trial.streams):
        encoders.add(stream, trial.bitrate)
        decoders.add(stream)
    steps = range(2 * min(count, max(_BATCH_HOPS, count // trial.streams)))
    blocks = ({stream: hop_at(n, stream) for stream in range(trial.streams)} for n in steps)
    batch_encoding, batches = timed(encoders.encode, blocks)
    batch_decoding, _ = timed(lambda batch: len(decoders.decode(batch)), batches)

    speeds, hop_ms = [], 1000 * info.hop_seconds
    for direction, all_ms, share, all_batch_ms, stream_kb in zip(
        ("encode", "decode"),
        (encoding, decoding),
        shares,
        (batch_encoding, batch_decoding),
        (_allocated_kb(make_encoder), _allocated_kb(make_decoder)),
        strict=True,
    ):
        ms, batch_ms = all_ms[_WARM_UP_HOPS:], all_batch_ms[len(steps) // 2 :]
        mean_ms, (p50_ms, p99_ms, max_ms) = (
            float(ms.mean()),
            np.percentile(ms, (50, 99, 100)).tolist(),
        )
        speeds.append(
            Speed(
                model.name,
                direction,
                model.device.type,
                info.channels,
                float(kbps),
                hop_ms,
                hop_ms / mean_ms,
                mean_ms,
                p50_ms,
                p99_ms,
                max_ms,
                {stage: part * mean_ms for stage, part in share.items()},
                float(batch_ms.mean()),
                float(batch_ms.max()),
                float(trial.streams * hop_ms / batch_ms.mean()),
                stream_kb,
            )
        )
    return speeds


def timed(call: Callable[[Item], Any], items: Iterable[Item]) -> tuple[np.ndarray, list[Any]]:
    """Each call's milliseconds, and its result."""
    seconds, results = [], []
    for item in items:
        began = time.perf_counter()
        result = call(item)
        seconds.append(time.perf_counter() - began)
        results.append(result)
    return 1000 * np.array(seconds), results


def _allocated_kb(make: Callable[[], object]) -> float:
    tracemalloc.start()
    try:
        _kept = make()
        return tracemalloc.get_traced_memory()[0] / 1000
    finally:
        tracemalloc.stop()
