"""Both ends in one process, with a real socket between them."""

import secrets
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

from streamcodec.live.level import Level
from streamcodec.live.sources import Source
from streamcodec.live.speaker import Speaker
from streamcodec.live.streaming import play, send
from streamcodec.models.catalogue import ModelSource
from streamcodec.net.keys import Secret
from streamcodec.net.receiver import Receiver
from streamcodec.net.sender import Sender


@contextmanager
def open_loop(
    source: Source,
    speaker: Speaker | None,
    latency_ms: float | None,
    model: ModelSource,
    bitrate: int | None,
    device: str,
) -> Iterator[tuple[Sender, Receiver]]:
    key = Secret(secrets.token_hex())  # so that no other user of this machine can take the port
    played = speaker or source
    url = "udp://127.0.0.1:0"
    with (
        Receiver(
            url, played.sample_rate, played.channels, latency_ms, model, device, key
        ) as receiver,
        Sender(
            receiver.url,
            source.sample_rate,
            source.channels,
            model,
            bitrate,
            device,
            key,
            capture_s=source.latency_s,
        ) as sender,
    ):
        yield sender, receiver


def run_loop(
    source: Source,
    sender: Sender,
    receiver: Receiver,
    speaker: Speaker | None,
    level: Level,
    stop: Event,
) -> None:
    """Until the source ends, `stop` is set or either end fails. With no speaker, only decodes."""

    def send_all() -> None:
        send(source, sender, level, stop)
        sender.close()

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send_all)
        sending.add_done_callback(lambda done: stop.set() if done.exception() else None)
        try:
            if speaker:
                play(receiver, speaker, Level(), stop, until=lambda: receiver.ended)
            else:
                for _ in receiver.record(stop.is_set):
                    pass
        finally:
            stop.set()
        sending.result()
