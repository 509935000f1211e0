"""Taking one received stream down whole: nothing is cut or padded to keep time."""

import logging
import time
from collections.abc import Iterator
from threading import Event

import numpy as np

from streamcodec.codec.audio_files import AudioOutput
from streamcodec.codec.files import without_preskip
from streamcodec.errors import NetworkError
from streamcodec.live.reception import ReceiveReport, Reception
from streamcodec.net.inbox import Incoming

log = logging.getLogger(__name__)

_GONE_S = 10.0


def record(reception: Reception, output: AudioOutput | None, stop: Event) -> ReceiveReport:
    """Runs until the stream ends or `stop` is set. Without `output`, only the tap sees the audio."""
    log.info("listening on %s", reception.url)
    while not (stream := reception.poll(wait=True)):
        if stop.is_set():
            return reception.report()
    reception.begin(stream, playback_s=0)
    blocks = without_preskip(_hops(reception, stream, stop), stream.info)
    if output:
        output.write(stream.info, blocks)
    else:
        for _ in blocks:
            pass
    return reception.report()


def _hops(reception: Reception, stream: Incoming, stop: Event) -> Iterator[np.ndarray]:
    buffer = stream.buffer
    while not buffer.ended and not (stop.is_set() and buffer.empty):
        stopping = stop.is_set()
        if not stopping:
            reception.poll(wait=not buffer.ready)
        now = time.monotonic()
        # A gap is given up only when its time is over and later audio has come.
        overdue = stopping or now > buffer.captured_at + reception.latency_s
        if buffer.ready or (overdue and not buffer.empty):
            yield reception.decode(stream)
        elif now - stream.heard_at > _GONE_S:
            raise NetworkError(f"the sender vanished: nothing came for {_GONE_S:g} s")
