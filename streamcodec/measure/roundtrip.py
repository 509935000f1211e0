"""Audio through the public encoder and decoder, with its bytes counted."""

from dataclasses import dataclass

import numpy as np

from streamcodec.codec.decoder import Decoder
from streamcodec.codec.encoder import Encoder
from streamcodec.models.catalogue import ModelSource


@dataclass(frozen=True)
class RoundTrip:
    audio: np.ndarray
    """Lined up with the input."""
    kbps: float
    """Payload."""


def round_trip(
    audio: np.ndarray,
    sample_rate: int,
    model: ModelSource,
    bitrate: int | None = None,
    chained: bool = False,
    device: str = "auto",
) -> RoundTrip:
    encoder = Encoder(sample_rate, audio.shape[1], model, bitrate, device, chained)
    decoder = Decoder(encoder.info, model, device)
    packets = encoder.encode(audio) + encoder.flush()
    decoded = np.concatenate([decoder.decode(packet) for packet in packets])
    bits = 8 * sum(len(packet.payload) for packet in packets)
    kbps = bits * sample_rate / max(len(audio), 1) / 1000
    return RoundTrip(decoded[encoder.info.preskip :], kbps)
