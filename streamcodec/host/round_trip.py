"""One stream's way through an encoder, a lossy path and a decoder, beside its dry signal."""

import random

import numpy as np

from streamcodec.codec.decoder import Decoder
from streamcodec.codec.encoder import Encoder
from streamcodec.dsp.ring import RingBuffer
from streamcodec.host.intake import Intake

_FADE_S = 0.01


class RoundTrip:
    """The state that `CodecProcessor.reset` forgets.

    Attributes:
        wanted: How many more frames the next hop needs.
        delay_line: For finished audio. It starts with the whole delay in silence.
    """

    def __init__(self, encoder: Encoder, decoder: Decoder, intake: Intake, seed: int) -> None:
        info = encoder.info
        self.encoder, self._decoder, self._intake = encoder, decoder, intake
        self.wanted = encoder.frames_until_packet
        self.delay_line = RingBuffer(2 * info.delay, info.channels)
        self.delay_line.write_silence(info.delay)
        self._gathered = np.zeros((self.wanted, info.channels), np.float32)
        self._dry = RingBuffer(2 * info.delay, info.channels)
        self._skip = info.preskip
        self._chance = random.Random(seed)
        self._fade_step = 1 / (_FADE_S * info.sample_rate)
        self._dry_share: float | None = None

    def warm_up(self) -> None:
        """Quiet, an onset and a loss, so that no kernel is first loaded in mid-stream."""
        rng = np.random.default_rng(0)
        for level, loss_percent in (0, 0), (0.3, 0), (0.3, 0), (0.3, 100), (0.3, 0):
            noise = rng.uniform(-level, level, (self.wanted, self.encoder.info.channels))
            self.step(noise, loss_percent, bypass=False)

    def step(self, audio: np.ndarray, loss_percent: float, bypass: bool) -> np.ndarray:
        """Takes at most `wanted` frames, and returns the hop that they finish, if they do."""
        hop, start = self._gathered, len(self._gathered) - self.wanted
        hop[start : start + len(audio)] = audio
        self.wanted -= len(audio)
        if self.wanted:
            return hop[:0]
        dry, codable = self._intake.tame(hop)
        self._dry.write(dry)
        [packet] = self.encoder.encode(codable)
        self.wanted = self.encoder.frames_until_packet
        self._gathered = np.zeros((self.wanted, hop.shape[1]), np.float32)
        wet = self._decoder.decode(None if 100 * self._chance.random() < loss_percent else packet)
        wet, self._skip = wet[self._skip :], max(self._skip - len(wet), 0)
        return self._mix(wet, self._dry.read(len(wet)), float(bool(bypass))) if len(wet) else wet

    def _mix(self, wet: np.ndarray, dry: np.ndarray, target: float) -> np.ndarray:
        if self._dry_share in (None, target):
            self._dry_share = target
            return dry if target else wet
        step = self._fade_step if target else -self._fade_step
        share = (self._dry_share + step * np.arange(1, len(wet) + 1)).clip(0, 1)[:, None]
        self._dry_share = float(share[-1, 0])
        return (wet * (1 - share) + dry * share).astype(np.float32)
