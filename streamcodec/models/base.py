"""What the codec needs from a model design. Frames are float32 (2 * hop, channels) arrays."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Protocol

import numpy as np
import torch

from streamcodec.models import IDENTITY_BYTES
from streamcodec.models.compute import streaming_mode

Tensors = Mapping[str, torch.Tensor]


class FrameEncoder(Protocol):
    """One stream's encoding state."""

    def encode(self, frame: np.ndarray, bitrate: int | None, fresh: bool) -> bytes:
        """The payload for an unwindowed frame. If `fresh`, it must decode without earlier ones."""

    def copy(self, bitrate: int) -> bytes | None:
        """A payload that can stand in for the latest one, if the design has such a thing."""


class FrameDecoder(Protocol):
    """One stream's decoding state. Frames come out windowed, ready to be overlap-added."""

    def decode(self, payload: bytes, fresh: bool) -> np.ndarray:
        """Raises FormatError for a payload that cannot be decoded."""

    def conceal(self) -> np.ndarray:
        """A stand-in for a frame that did not arrive."""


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
