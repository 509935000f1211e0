"""Several models and libopus in one run, on the same audio."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import torch

from streamcodec.measure import RATE
from streamcodec.measure.demo import RECORDING
from streamcodec.measure.hardware import describe
from streamcodec.measure.quality import load_clip
from streamcodec.measure.speed.opus import opus_speeds
from streamcodec.measure.speed.timing import Speed, Trial, model_speeds
from streamcodec.models.catalogue import SHIPPED, load_model

_OPUS_KBPS = 48  # for a channel
_MAX_OPUS_KBPS = 256


@dataclass(frozen=True)
class Survey:
    hardware: str
    resident_mb: float
    """Of the whole process, with every model loaded."""
    speeds: list[Speed]


def timed_audio(clip: Path | None, channels: int) -> np.ndarray:
    """The bundled recording by default. A mono clip's second channel is another part of it."""
    audio = load_clip(clip or RECORDING)
    return np.hstack((audio, np.roll(audio, RATE // 3)))[:, :channels]


def survey(
    models: Sequence[str] | None,
    clip: Path | None,
    channels: int,
    bitrate: int | None,
    device: str,
    seconds: float,
    streams: int,
    threads: int,
) -> Survey:
    """Without `models`, it takes each shipped one that can run at the `bitrate`."""
    names = models or [n for n in SHIPPED if not bitrate or load_model(n, "cpu").least_bitrate(1)]
    for name in names:
        load_model(name, device).choose_bitrate(bitrate, channels)
    audio = timed_audio(clip, channels)
    trials = [Trial(name, bitrate, device, seconds, streams, threads) for name in names]
    speeds = [speed for trial in trials for speed in model_speeds(audio, trial)]
    kbps = min(bitrate / 1000, _MAX_OPUS_KBPS * channels) if bitrate else _OPUS_KBPS * channels
    gpu = f", {torch.cuda.get_device_name()}" if speeds[0].device == "cuda" else ""
    speeds += opus_speeds(audio, seconds, kbps)
    return Survey(describe() + gpu, psutil.Process().memory_info().rss / 1e6, speeds)
