"""What the codec needs from a model design.

Coders take one hop of each of a batch of streams, as float32 (streams, channels, 2 * hop) frames.
They keep nothing of a stream between hops: that is in a `State`, which they update.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

import numpy as np
import torch

from streamcodec.models import IDENTITY_BYTES
from streamcodec.models.compute import streaming_mode

Tensors = Mapping[str, torch.Tensor]
State = dict[str, np.ndarray]
"""Arrays whose first axis is the stream. A stream starts as zeros."""


def take(state: State, streams: np.ndarray) -> State:
    """A copy of the state of some streams."""
    return {name: array[streams] for name, array in state.items()}


def put(state: State, streams: np.ndarray, part: State) -> None:
    for name, array in part.items():
        state[name][streams] = array


class FrameEncoder(Protocol):
    """For one thread at a time."""

    def start(self, streams: int) -> State: ...

    def encode(
        self, state: State, frames: np.ndarray, bitrates: np.ndarray, fresh: np.ndarray
    ) -> list[bytes]:
        """The payloads for unwindowed frames. A `fresh` one must decode without earlier ones."""

    def fork(self, state: State, frames: np.ndarray, starts: np.ndarray, bitrate: int) -> State:
        """From one stream's state, one for each run of its coming `frames`, to code side by side.

        A run lasts from its start, which must be fresh unless it is the first, to the next.
        """

    def copy(self, state: State, bitrates: np.ndarray) -> list[bytes] | None:
        """Payloads that can stand in for the latest ones, if the design has such a thing."""


class FrameDecoder(Protocol):
    """For one thread at a time."""

    def start(self, streams: int) -> State: ...

    def decode(
        self, state: State, payloads: Sequence[bytes | None], fresh: np.ndarray, hops: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Windowed frames, ready to be overlap-added, and which of them were really decoded.

        A payload that is None or damaged is concealed. `hops` counts each stream's earlier hops.
        """


class Model(ABC):
    """Weights on a device. They are shared between streams and hold no stream's state."""

    name: str
    identity: bytes
    hop: int
    device: torch.device
    can_chain: bool
    """Whether packets gain from depending on earlier ones."""

    def streaming(self) -> AbstractContextManager[object]:
        """The settings under which frames are coded."""
        return streaming_mode(self.device)

    @abstractmethod
    def choose_bitrate(self, requested: int | None, channels: int) -> int | None:
        """The bitrate to run at, None if there is no rate control. Raises InputError."""

    @abstractmethod
    def least_bitrate(self, channels: int) -> int | None: ...

    @abstractmethod
    def frame_encoder(self, sample_rate: int, channels: int) -> FrameEncoder: ...

    @abstractmethod
    def frame_decoder(self, sample_rate: int, channels: int) -> FrameDecoder: ...


def identity_of(design: str, tensors: Tensors) -> bytes:
    """A hash of the tensors that fix what a model's symbols mean."""
    digest = hashlib.sha256(design.encode())
    for name in sorted(tensors):
        array = tensors[name].numpy()
        digest.update(name.encode())
        digest.update(array.astype(array.dtype.newbyteorder("<")).tobytes())
    return digest.digest()[:IDENTITY_BYTES]
