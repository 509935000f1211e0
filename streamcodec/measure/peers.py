"""Other codecs, run for real through the FFmpeg in the `av` package."""

from dataclasses import dataclass, field
from fractions import Fraction

import av
import numpy as np

from streamcodec.measure import RATE
from streamcodec.measure.roundtrip import RoundTrip

_ALIGN_WITHIN_FRAMES = 4096


@dataclass(frozen=True)
class Peer:
    encoder: str
    decoder: str
    sample_format: str
    kbps: tuple[int, ...]
    """The sweep, for each channel."""
    options: dict[str, str] = field(default_factory=dict)


def _opus(application: str, frame_ms: int) -> Peer:
    options = {
        "application": application,
        "frame_duration": str(frame_ms),
        "vbr": "on",
        "compression_level": "10",
    }
    sweep = (8, 12, 16, 20, 24, 32, 40, 48, 64, 80, 96, 128, 160, 192)
    return Peer("libopus", "libopus", "flt", sweep, options)


PEERS = {
    "opus": _opus("audio", 20),
    "opus-lowdelay": _opus("lowdelay", 5),
    "mp3": Peer("libmp3lame", "mp3float", "fltp", (32, 48, 64, 96, 128, 160)),
    "aac": Peer("aac", "aac", "fltp", (16, 24, 32, 48, 64, 96, 128)),
}


class PeerCodec:
    """One stream: `encode` all of it, then `decode`. `kbps` is what is asked of each channel."""

    def __init__(self, peer: Peer, channels: int, kbps: float, rate: int = RATE) -> None:
        encoder = av.CodecContext.create(peer.encoder, "w")
        decoder = av.CodecContext.create(peer.decoder, "r")
        assert isinstance(encoder, av.AudioCodecContext)
        assert isinstance(decoder, av.AudioCodecContext)
        self.encoder, self._decoder = encoder, decoder
        self._layout, self._rate = "mono" if channels == 1 else "stereo", rate
        encoder.sample_rate = decoder.sample_rate = rate
        encoder.layout = decoder.layout = av.AudioLayout(self._layout)
        encoder.format = av.AudioFormat(peer.sample_format)
        encoder.bit_rate = round(kbps * 1000 * channels)
        encoder.time_base = Fraction(1, rate)
        encoder.options = dict(peer.options)
        decoder.options = {"request_sample_fmt": "flt"}  # or libopus rounds to 16 bits

    def encode(self, audio: np.ndarray) -> list[av.Packet]:
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(audio.T), "fltp", self._layout)
        frame.sample_rate, frame.pts = self._rate, 0
        return [*self.encoder.encode(frame), *self.encoder.encode(None)]

    def decode(self, packets: list[av.Packet]) -> list[av.AudioFrame]:
        """Fresh packets carry no instructions to trim, so every codec is lined up the same way."""
        self._decoder.extradata = self.encoder.extradata
        return [piece for p in packets for piece in self._decoder.decode(av.Packet(bytes(p)))]


def peer_round_trip(peer: Peer, audio: np.ndarray, kbps: float, rate: int = RATE) -> RoundTrip:
    """The result has the bitrate that the packets really took."""
    frames, codec = len(audio), PeerCodec(peer, audio.shape[1], kbps, rate)
    encoder, packets = codec.encoder, codec.encode(audio)
    planar = av.AudioResampler("fltp", encoder.layout, rate)
    decoded = [part.to_ndarray() for p in codec.decode(packets) for part in planar.resample(p)]
    output = np.pad(np.concatenate(decoded, axis=1).T, ((0, _ALIGN_WITHIN_FRAMES), (0, 0)))
    lag = -(packets[0].pts or 0) - (0 if peer.encoder != "libopus" else _preskip(encoder))
    bits = 8 * sum(packet.size for packet in packets)
    return RoundTrip(output[lag : lag + frames], bits * rate / frames / 1000)


def _preskip(encoder: av.AudioCodecContext) -> int:
    """The decoder has already dropped this much, as the Opus header told it to."""
    return int.from_bytes((encoder.extradata or b"")[10:12], "little")
