"""Both ends in one process, with a real socket between them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from streamcodec.codec.encoder import Encoder
from streamcodec.live.level import Level
from streamcodec.live.playing import play
from streamcodec.live.reception import ReceiveReport, Reception
from streamcodec.live.recording import record
from streamcodec.live.sending import SendReport, send
from streamcodec.live.sources import Source
from streamcodec.live.speaker import Speaker
from streamcodec.net.address import resolve
from streamcodec.net.transport import Connection, Listener

import numpy as np


def loop_back(
    source: Source,
    encoder: Encoder,
    speaker: Speaker | None,
    latency_ms: float,
    level: Level,
    stop: Event,
    tap: Callable[[int, np.ndarray], None] | None = None,
) -> tuple[SendReport, ReceiveReport]:
    """Runs until the source ends, `stop` is set, or either end fails."""
    model = encoder.model
    with (
        Listener(resolve("udp://127.0.0.1:0")) as listener,
        Connection(resolve(listener.url)) as connection,
        ThreadPoolExecutor(1) as pool,
    ):
        reception = Reception(listener, latency_ms, Level(), model.name, model.device.type)
        reception.tap = tap or reception.tap
        sender = pool.submit(send, source, encoder, connection, level, stop)
        sender.add_done_callback(lambda done: done.exception() and stop.set())
        try:
            if speaker:
                received = play(reception, speaker, stop, until=sender.done)
            else:
                received = record(reception, None, stop)
        finally:
            stop.set()
        return sender.result(), received
