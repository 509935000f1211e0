"""Turning one stream into audio that is heard a set time after it was captured.

Small errors in that time, drift among them, are resampled away. A large one means that there has
been a gap already, so the audio fades out and starts again in the right place.
"""

import math
from collections.abc import Callable

import numpy as np

from streamcodec.dsp.resample import Resampler, lookahead_frames
from streamcodec.net.meters import Mean
from streamcodec.net.stream import Stream

FILLER_S = 0.005
"""How much silence an output that cannot wait gets while there is nothing to play."""

_MAX_STRETCH = 0.005  # under 9 cents
_SETTLING_S = 1.0
_MAX_ERROR_S = 0.010
_MAX_AUTO_ERROR_S = 0.070
_JITTER_HEADROOM = 1.15
_MARGIN_S = 0.002
_MARGIN_PER_UNDERRUN_S, _MAX_EXTRA_MARGIN_S, _MARGIN_FALL = 0.005, 0.040, 1e-4
_GONE_S = 1.0
_FADE_S = 0.003
_DRIFT_AFTER_S = 5.0


class Playout:
    """Attributes:
    latency_s: What the latest audio really got, from capture to the ear.
    drift: How much faster the sender's audio clock runs than the listener's.
    extra_margin_s: The allowance for a busy machine. Underruns raise it, and it wears off.
    """

    _resampler: Resampler  # a new one for each start

    def __init__(
        self,
        stream: Stream,
        decode: Callable[[bool], np.ndarray],
        budget_s: float | None,
        sample_rate: int,
        channels: int,
    ) -> None:
        """`decode(True)` gives the next hop; `decode(False)` makes up an extra one."""
        self.latency_s = Mean(8)
        self.drift = 0.0
        self._stream = stream
        self._decode = decode
        self._budget_s = budget_s
        self._rate = sample_rate
        self._mix = _mix_matrix(stream.info.channels, channels)
        self._in_step = False
        self.extra_margin_s = 0.0
        self._frames_out = 0
        self._drift_from: tuple[float, float] | None = None
        source_rate = stream.info.sample_rate
        self.held_s = lookahead_frames(source_rate, sample_rate, stretching=True) / source_rate

    def target_s(self, ready_s: float) -> float:
        """`ready_s` is the time from a packet's arrival until it can be heard."""
        if self._budget_s is not None:
            return self._budget_s
        stream = self._stream
        margin_s = _JITTER_HEADROOM * stream.jitter_s + _MARGIN_S + self.extra_margin_s
        return stream.arrival_s + margin_s + ready_s

    def interrupted(self) -> None:
        """The output ran dry."""
        if self._in_step:
            self.extra_margin_s = min(
                self.extra_margin_s + _MARGIN_PER_UNDERRUN_S, _MAX_EXTRA_MARGIN_S
            )
        self._in_step = False

    def produce(
        self, now: float, heard_at: float, ready_s: float, urgent: bool
    ) -> np.ndarray | None:
        """The audio to be heard from `heard_at`, or None if there is nothing to play yet.

        A hop is decoded as soon as it is here, so that the output's own buffer holds the slack.
        One that is not here is concealed only if the output is `urgent`.
        """
        stream, buffer = self._stream, self._stream.buffer
        if not (urgent or buffer.ready):
            return None
        if not stream.timed or buffer.ended or (buffer.empty and now - stream.heard_at > _GONE_S):
            self._in_step = False
            return None
        latency_s = heard_at + self.held_s - stream.captured_at
        late_s = latency_s - self.target_s(ready_s)
        if not self._in_step:
            return self._start(late_s)
        hop_s, auto = stream.info.hop_seconds, self._budget_s is None
        if abs(late_s) > (_MAX_AUTO_ERROR_S if auto else _MAX_ERROR_S):
            self._in_step = False
            audio = self._decode(True)
            return self._output(audio * self._fade(len(audio))[::-1], 0)
        self.latency_s.add(latency_s)
        self.extra_margin_s = max(self.extra_margin_s - _MARGIN_FALL * hop_s, 0)
        self._measure_drift(heard_at)
        if auto and not buffer.ready and late_s < -hop_s / 2:
            return self._output(self._decode(False), 0)  # packets have been later than this of late
        audio = self._output(self._decode(True), late_s)
        return np.concatenate((audio, self._drain())) if buffer.ended else audio

    def _start(self, late_s: float) -> np.ndarray | None:
        stream, buffer = self._stream, self._stream.buffer
        if late_s < -FILLER_S:
            return None
        hops, late_s = divmod(late_s, stream.info.hop_seconds) if late_s > 0 else (0, late_s)
        buffer.skip(int(hops))
        if not buffer.ready:
            return None
        self._in_step, self._frames_out, self._drift_from = True, 0, None
        audio = self._decode(True)
        shift = round(late_s * stream.info.sample_rate)
        audio = audio[max(shift, 0) :]
        audio = np.pad(audio * self._fade(len(audio)), ((max(-shift, 0), 0), (0, 0)))
        self._resampler = Resampler(stream.info.sample_rate, self._rate, self._mix.shape[1])
        return np.pad(self._output(audio, 0), ((round(self.held_s * self._rate), 0), (0, 0)))

    def _output(self, audio: np.ndarray, late_s: float) -> np.ndarray:
        stretch = 1 - min(max(late_s / _SETTLING_S, -_MAX_STRETCH), _MAX_STRETCH)
        audio = self._resampler.push(audio @ self._mix, stretch)
        self._frames_out += len(audio)
        return audio

    def _drain(self) -> np.ndarray:
        frames = math.ceil(self.held_s * self._stream.info.sample_rate)
        return self._output(np.zeros((frames, len(self._mix)), np.float32), 0)

    def _measure_drift(self, heard_at: float) -> None:
        stream, played_s = self._stream, self._frames_out / self._rate
        sender_start = stream.captured_at - stream.buffer.next_hop * stream.info.hop_seconds
        lead_s = heard_at - played_s - sender_start
        if self._drift_from is None:
            self._drift_from = (played_s, lead_s) if played_s > _DRIFT_AFTER_S else None
        elif (span_s := played_s - self._drift_from[0]) > _DRIFT_AFTER_S:
            self.drift = (lead_s - self._drift_from[1]) / span_s

    def _fade(self, frames: int) -> np.ndarray:
        steps = np.arange(frames, dtype=np.float32)[:, None]
        return np.minimum(steps / np.float32(_FADE_S * self._stream.info.sample_rate), 1)


def _mix_matrix(channels: int, outputs: int) -> np.ndarray:
    """Mono feeds the first two outputs. Channels that the output lacks are spread over the rest."""
    mix = np.eye(channels, outputs, dtype=np.float32)
    if channels == 1:
        mix[0, :2] = 1
    mix[outputs:] = 1 / outputs
    return mix / np.maximum(mix.sum(axis=0), 1)
