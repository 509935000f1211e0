"""The codec as an audio effect: blocks in, the same blocks out as a listener would get them."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from streamcodec.codec.decoder import Decoder
from streamcodec.codec.encoder import Encoder
from streamcodec.errors import InputError
from streamcodec.host.intake import Intake
from streamcodec.host.round_trip import RoundTrip
from streamcodec.models import DEFAULT_MODEL
from streamcodec.models.catalogue import ModelSource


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
        self._prepared: RoundTrip | None = None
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
        return self._trip.wanted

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
            if len(finished):
                delay_line.write(finished)
            parts.append(delay_line.read(frames))
        return (parts[0] if len(parts) == 1 else np.concatenate(parts)).reshape(np.shape(block))

    def push(self, block: ArrayLike) -> np.ndarray:
        """For a host with its own delay line, in place of `process`: the audio finished so far.

        Joined, the results line up with the input, and are never over `latency` frames behind.
        """
        return np.concatenate([finished for _, finished in self._steps(block)])

    @property
    def _trip(self) -> RoundTrip:
        if not self._prepared:
            raise InputError("call prepare(sample_rate, channels, max_block) first")
        return self._prepared

    def _start(self, sample_rate: int, channels: int) -> RoundTrip:
        encoder = Encoder(sample_rate, channels, self._model, self._bitrate, self._device)
        decoder = Decoder(encoder.info, self._model, self._device)
        return RoundTrip(encoder, decoder, self._intake, self._seed)

    def _steps(self, block: ArrayLike) -> Iterator[tuple[int, np.ndarray]]:
        """Each piece of `block` that ends with a hop or with it: its length, and what it gave."""
        trip = self._trip
        audio = self._intake.shaped(block, trip.encoder.info.channels)
        while True:
            piece, audio = audio[: trip.wanted], audio[trip.wanted :]
            yield len(piece), trip.step(piece, self._loss_percent, self.bypass)
            if not len(audio):
                return
