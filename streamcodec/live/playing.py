"""Playing received streams at a fixed delay after their capture."""

import logging
import math
import time
from collections.abc import Callable
from threading import Event

import numpy as np

from streamcodec.live.reception import ReceiveReport, Reception
from streamcodec.live.speaker import Speaker
from streamcodec.net.inbox import Incoming

log = logging.getLogger(__name__)

_TOLERANCE_S = 0.004  # how far the delay may wander before audio is cut or silence put in
_GONE_S = 1.0
_IDLE_FEED_S = 0.005
_FADE_S = 0.003


def play(
    reception: Reception, speaker: Speaker, stop: Event, until: Callable[[], bool] = lambda: False
) -> ReceiveReport:
    """Plays stream after stream until `stop` is set, or `until` holds between streams."""
    log.info("listening on %s", reception.url)
    while not stop.is_set():
        speaker.next_write_heard_at()
        if stream := reception.poll(wait=True):
            speaker.prepare(stream.info.sample_rate, stream.info.channels)
            speaker.next_write_heard_at()
            reception.begin(stream, speaker.latency_s + _TOLERANCE_S)
            _play_stream(reception, stream, speaker, stop)
            speaker.prepare(stream.info.sample_rate, stream.info.channels)
            reception.inbox.stream = None
        elif until():
            speaker.drain()
            break
        elif speaker.hungry:
            speaker.write_silence(_IDLE_FEED_S)
    return reception.report(speaker.underruns)


def _play_stream(reception: Reception, stream: Incoming, speaker: Speaker, stop: Event) -> None:
    """Decodes each packet as it comes, so the speaker's ring holds all the slack there is."""
    buffer, rate = stream.buffer, stream.info.sample_rate
    in_step = False
    while not stop.is_set() and not buffer.ended:
        reception.poll(wait=not (in_step and buffer.ready))
        if buffer.empty and time.monotonic() - stream.heard_at > _GONE_S:
            log.warning("the sender has gone quiet; waiting for a stream")
            return
        late_s = speaker.next_write_heard_at() - buffer.captured_at - reception.latency_s
        in_step = in_step and abs(late_s) < _TOLERANCE_S
        if late_s == -math.inf or (not in_step and late_s < -_TOLERANCE_S / 2):
            if speaker.hungry or buffer.ready:
                speaker.write_silence(min(-late_s, _IDLE_FEED_S))
        elif late_s >= stream.info.hop_seconds:
            for _ in range(int(min(late_s, _GONE_S) / stream.info.hop_seconds)):
                buffer.pop()
        elif buffer.ready or speaker.hungry:
            audio = reception.decode(stream)
            if not in_step:
                audio = audio[max(round(late_s * rate), 0) :]
                audio = audio * np.minimum(np.arange(len(audio)) / (_FADE_S * rate), 1)[:, None]
            speaker.write(audio.astype(np.float32, copy=False))
            in_step = True
