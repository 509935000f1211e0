"""Source to encoder to socket."""

import logging
import time
from dataclasses import dataclass
from threading import Event

from streamcodec.codec.encoder import Encoder
from streamcodec.live.budget import time_encoding
from streamcodec.live.level import Level
from streamcodec.live.sources import Source
from streamcodec.net.outbox import Outbox
from streamcodec.net.transport import Connection

log = logging.getLogger(__name__)

_HEAD_START_S = 0.3  # lets the receiver warm its decoder up before audio arrives


@dataclass(frozen=True)
class SendReport:
    model: str
    seconds: float
    payload_kbps: float
    wire_kbps: float
    """Payload and streamcodec's own framing, without the IP, UDP or TCP headers."""


def send(
    source: Source, encoder: Encoder, connection: Connection, level: Level, stop: Event
) -> SendReport:
    """Streams until the source ends or `stop` is set, and ends the stream properly either way."""
    info = encoder.info
    encode_s = time_encoding(info, encoder.model, encoder.bitrate)
    outbox = Outbox(info, source.latency_s + info.delay / info.sample_rate + encode_s)
    connection.send(outbox.announcement())
    time.sleep(_HEAD_START_S)
    log.info("sending %d channel(s) at %d Hz", info.channels, info.sample_rate)

    frames = payload_bytes = wire_bytes = 0
    finished = False
    while not finished:
        wanted = encoder.frames_until_packet
        audio, captured_at = source.read(wanted)
        frames += len(audio)
        packets = encoder.encode(level.apply(audio))
        if finished := len(audio) < wanted or stop.is_set():
            packets += encoder.flush()
        for packet in packets:
            frames_ago = frames + info.preskip - info.frames_decoded(outbox.hops)
            age_s = time.monotonic() - captured_at + frames_ago / info.sample_rate
            for datagram in outbox.datagrams(packet, age_s):
                connection.send(datagram)
                wire_bytes += len(datagram)
            payload_bytes += len(packet.payload)

    seconds = frames / info.sample_rate
    per_byte = 8 / 1000 / seconds if seconds else 0.0
    return SendReport(encoder.model.name, seconds, payload_bytes * per_byte, wire_bytes * per_byte)
