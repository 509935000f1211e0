"""An excerpt through our models, Opus and MP3, in groups of one real bitrate, with its scores."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from streamcodec.errors import InputError
from streamcodec.measure import RATE
from streamcodec.measure.comparison.matching import is_matched, match_rate, mp3_at, opus_at
from streamcodec.measure.roundtrip import RoundTrip, round_trip
from streamcodec.measure.scores import SCORES
from streamcodec.measure.snr import decibels, mean_snr_db
from streamcodec.models import DEFAULT_MODEL
from streamcodec.models.base import Model
from streamcodec.models.catalogue import SHIPPED, load_model
from streamcodec.models.standard.model import MAX_BITRATE

log = logging.getLogger(__name__)

MAX_MODELS = 8


@dataclass(frozen=True)
class Figures:
    codec: str
    group: str
    """The model whose real bitrate this codec was brought to."""
    payload_kbps: float
    matched: bool
    snr_db: float | None
    """None if no frame is above -60 dBFS."""
    mse_db: float
    zimtohrli: float
    mid_side: float | None
    visqol: float | None


@dataclass(frozen=True)
class Track:
    figures: Figures
    audio: np.ndarray


class Comparison:
    """Checks its settings when made, and codes one track at a time when iterated.

    The models with rate control share a group. Each of the others has a group of its own. Where
    `beside` is None, it stands for the other shipped models that can run at `bitrate`.
    """

    def __init__(
        self,
        audio: np.ndarray,
        model: str = DEFAULT_MODEL,
        beside: Sequence[str] | None = None,
        bitrate: int | None = None,
        chained: bool = False,
        visqol: bool = True,
        device: str = "auto",
    ) -> None:
        self._audio, self._chained, self._visqol, self._device = audio, chained, visqol, device
        self._channels = channels = audio.shape[1]
        names = dict.fromkeys((model, *(SHIPPED if beside is None else beside)))
        if len(names) > MAX_MODELS:
            raise InputError(f"a page holds at most {MAX_MODELS} models, not {len(names)}")
        loaded = [load_model(name, device) for name in names]
        steered = [each for each in loaded if each.least_bitrate(channels)]
        steered.sort(key=lambda each: (each.name != model, each.name != DEFAULT_MODEL))
        self._bitrate = (steered or loaded)[0].choose_bitrate(bitrate, channels)
        self._groups = [[each] for each in loaded if each not in steered]
        if steered:
            able = [each for each in steered if self._can_run(each, required=beside is not None)]
            self._groups.insert(loaded[0] not in steered, able)

    def __len__(self) -> int:
        return sum(len(group) + 2 for group in self._groups)

    def __iter__(self) -> Iterator[Track]:
        for leader, *followers in self._groups:
            first = self._run(leader, self._bitrate if leader.least_bitrate(1) else None)
            for name, result in self._group(leader, first, followers):
                yield Track(self._figures(name, result, leader.name, first.kbps), result.audio)

    def _can_run(self, model: Model, required: bool) -> bool:
        try:
            model.choose_bitrate(self._bitrate, self._channels)
        except InputError as error:
            if required:
                raise
            log.info("leaving out a model: %s", error)
            return False
        return True

    def _group(
        self, leader: Model, first: RoundTrip, followers: Sequence[Model]
    ) -> Iterator[tuple[str, RoundTrip]]:
        yield leader.name, first
        for model in followers:
            yield model.name, self._run_at(model, first.kbps)
        yield "Opus", opus_at(self._audio, first.kbps)
        yield "MP3", mp3_at(self._audio, first.kbps)

    def _run(self, model: Model, bitrate: int | None) -> RoundTrip:
        return round_trip(self._audio, RATE, model.name, bitrate, self._chained, self._device)

    def _run_at(self, model: Model, kbps: float) -> RoundTrip:
        least, most = model.least_bitrate(self._channels) or 0, MAX_BITRATE * self._channels
        return match_rate(
            lambda asked: self._run(model, round(1000 * asked)), kbps, least / 1000, most / 1000
        )

    def _figures(self, codec: str, result: RoundTrip, group: str, group_kbps: float) -> Figures:
        pair = self._audio, result.audio
        sounding = (audio[:, self._audio.any(axis=0)] for audio in pair)  # ViSQOL of silence is NaN
        return Figures(
            codec,
            group,
            result.kbps,
            is_matched(result, group_kbps),
            _defined(mean_snr_db(*pair)),
            float(decibels(np.mean(np.square(np.subtract(*pair), dtype=np.float64)))),
            SCORES["zimtohrli"](*pair),
            SCORES["mid-side"](*pair) if self._channels == 2 else None,
            _defined(SCORES["visqol"](*sounding)) if self._visqol else None,
        )


def _defined(value: float) -> float | None:
    return None if np.isnan(value) else value
