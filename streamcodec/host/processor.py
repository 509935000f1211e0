"""The codec as an audio effect: blocks in, the same blocks out as a listener would get them."""

import logging
import random
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from streamcodec.codec.decoder import Decoder
from streamcodec.codec.encoder import Encoder
from streamcodec.codec.samples import MAX_LEVEL, checked_audio
from streamcodec.dsp.ring import RingBuffer
from streamcodec.errors import InputError
from streamcodec.models import DEFAULT_MODEL
from streamcodec.models.catalogue import ModelSource

log = logging.getLogger(__name__)

_FADE_S = 0.01


class CodecProcessor:
    """Encodes and decodes, at one constant latency. How the audio is cut up changes nothing.

    `bitrate`, `loss_percent` and `bypass` may be set at any time, and are read once a hop.

    Args:
        bitrate: Payload bits a second over all channels. None is the model's default.
        loss_percent: How many packets are dropped at random, and so concealed.
        bypass: Fades over to the input, delayed by the same `latency`.
        seed: Picks the packets that are dropped. They are the same again after each `reset`.
    """

    def __init__(
        self,
        model: ModelSource = DEFAULT_MODEL,
        bitrate: int | None = None,
        loss_percent: float = 0.0,
        bypass: bool = False,
        device: str = "auto",
        seed: int = 0,
    ) -> None:
        self._model, self._device, self._seed = model, device, seed
        self._prepared: _RoundTrip | None = None
        self._intake = Intake()
        self.bitrate, self.loss_percent, self.bypass = bitrate, loss_percent, bypass

    @property
    def bitrate(self) -> int | None:
        return self._bitrate

    @bitrate.setter
    def bitrate(self, value: int | None) -> None:
        if self._prepared:
            self._prepared.encoder.bitrate = value
        self._bitrate = value

    @property
    def loss_percent(self) -> float:
        return self._loss_percent

    @loss_percent.setter
    def loss_percent(self, value: float) -> None:
        if not 0 <= value <= 100:
            raise InputError(f"a loss of {value:g}% is outside 0 to 100")
        self._loss_percent = value

    @property
    def latency(self) -> int:
        """The frames by which the output of `process` follows its input."""
        return self._trip.encoder.info.delay

    @property
    def frames_until_hop(self) -> int:
        """How many more frames `push` needs to finish a hop."""
        return self._trip.encoder.frames_until_packet

    def prepare(self, sample_rate: int, channels: int, max_block: int | None = None) -> None:
        """Loads and warms up the model, which takes too long for an audio callback.

        `max_block` is only checked: no buffer depends on it, and longer blocks work too.
        """
        if max_block is not None and max_block < 1:
            raise InputError(f"the longest block must be 1 frame or more, not {max_block}")
        self._start(sample_rate, channels).warm_up()
        self._prepared = self._start(sample_rate, channels)

    def reset(self) -> None:
        """Forgets all audio so far, as for a jump in the timeline. The controls stay."""
        if self._prepared:
            info = self._prepared.encoder.info
            self._prepared = self._start(info.sample_rate, info.channels)

    def process(self, block: ArrayLike) -> np.ndarray:
        """Takes (frames, channels) audio of any length, and returns as much, in float32."""
        delay_line, parts = self._trip.delay_line, []
        for frames, finished in self._steps(block):
            delay_line.write(finished)
            parts.append(delay_line.read(frames))
        return np.concatenate(parts).reshape(np.shape(block))

    def push(self, block: ArrayLike) -> np.ndarray:
        """For a host with its own delay line, in place of `process`: the audio finished so far.

        Joined, the results line up with the input, and are never over `latency` frames behind.
        """
        return np.concatenate([finished for _, finished in self._steps(block)])

    @property
    def _trip(self) -> "_RoundTrip":
        if not self._prepared:
            raise InputError("call prepare(sample_rate, channels, max_block) first")
        return self._prepared

    def _start(self, sample_rate: int, channels: int) -> "_RoundTrip":
        encoder = Encoder(sample_rate, channels, self._model, self._bitrate, self._device)
        return _RoundTrip(encoder, Decoder(encoder.info, self._model, self._device), self._seed)

    def _steps(self, block: ArrayLike) -> Iterator[tuple[int, np.ndarray]]:
        """Each piece of `block` that ends with a hop or with it: its length, and what it gave."""
        trip = self._trip
        dry, codable = self._intake.take(block, trip.encoder.info.channels)
        while True:
            frames = min(len(dry), self.frames_until_hop)
            yield frames, trip.step(dry[:frames], codable[:frames], self._loss_percent, self.bypass)
            dry, codable = dry[frames:], codable[frames:]
            if not len(dry):
                return


class Intake:
    """A mix can run hot, and an effect can blow up. Neither may stop the audio."""

    def __init__(self) -> None:
        self._warned = False

    def take(self, block: ArrayLike, channels: int) -> tuple[np.ndarray, np.ndarray]:
        """`block` with silence for what is not finite, and the same within the codec's range."""
        audio = np.asarray(block)
        if audio.dtype.kind != "f" or np.abs(audio).max(initial=0) <= MAX_LEVEL:
            audio = checked_audio(audio, channels)
            return audio, audio
        finite = np.nan_to_num(audio.astype(np.float32), posinf=0, neginf=0)
        codable = checked_audio(finite.clip(-MAX_LEVEL, MAX_LEVEL), channels)
        if not self._warned:
            self._warned = True
            log.warning("audio beyond ±%g is clipped, and NaN or infinity is silenced", MAX_LEVEL)
        return finite.reshape(codable.shape), codable


class _RoundTrip:
    """One stream's state."""

    def __init__(self, encoder: Encoder, decoder: Decoder, seed: int) -> None:
        info = encoder.info
        self.encoder, self._decoder = encoder, decoder
        self.delay_line = RingBuffer(2 * info.delay, info.channels)
        self.delay_line.write_silence(info.delay)
        self._dry = RingBuffer(2 * info.delay, info.channels)
        self._skip = info.preskip
        self._chance = random.Random(seed)
        self._fade_step = 1 / (_FADE_S * info.sample_rate)
        self._dry_share: float | None = None

    def warm_up(self) -> None:
        """Quiet, an onset and a loss, so that no kernel is first loaded in mid-stream."""
        rng = np.random.default_rng(0)
        for level, loss_percent in (0, 0), (0.3, 0), (0.3, 0), (0.3, 100), (0.3, 0):
            shape = self.encoder.frames_until_packet, self.encoder.info.channels
            noise = rng.uniform(-level, level, shape).astype(np.float32)
            self.step(noise, noise, loss_percent, bypass=False)

    def step(
        self, dry: np.ndarray, codable: np.ndarray, loss_percent: float, bypass: bool
    ) -> np.ndarray:
        """Takes audio up to the end of a hop at most, and returns that hop if it is finished."""
        self._dry.write(dry)
        if not (packets := self.encoder.encode(codable)):
            return dry[:0]
        [packet] = packets
        hop = self._decoder.decode(None if 100 * self._chance.random() < loss_percent else packet)
        wet, self._skip = hop[self._skip :], max(self._skip - len(hop), 0)
        return self._mix(wet, self._dry.read(len(wet)), float(bool(bypass))) if len(wet) else wet

    def _mix(self, wet: np.ndarray, dry: np.ndarray, target: float) -> np.ndarray:
        if self._dry_share in (None, target):
            self._dry_share = target
            return dry if target else wet
        step = self._fade_step if target else -self._fade_step
        share = (self._dry_share + step * np.arange(1, len(wet) + 1)).clip(0, 1)[:, None]
        self._dry_share = float(share[-1, 0])
        return (wet * (1 - share) + dry * share).astype(np.float32)
