"""A real-time neural audio codec."""

import importlib
from typing import TYPE_CHECKING, Any

from streamcodec.errors import (
    DeviceError,
    FormatError,
    InputError,
    ModelError,
    NetworkError,
    RealTimeError,
    StreamcodecError,
)

if TYPE_CHECKING:
    from streamcodec.codec.batch import BatchDecoder, BatchEncoder
    from streamcodec.codec.decoder import Decoder
    from streamcodec.codec.encoder import Encoder
    from streamcodec.codec.files import decode_file, encode_file
    from streamcodec.codec.info import StreamInfo
    from streamcodec.codec.packet import Packet
    from streamcodec.net.receiver import Receiver, ReceiverStats
    from streamcodec.net.sender import Sender, SenderStats

__all__ = [
    "BatchDecoder",
    "BatchEncoder",
    "Decoder",
    "DeviceError",
    "Encoder",
    "FormatError",
    "InputError",
    "ModelError",
    "NetworkError",
    "Packet",
    "RealTimeError",
    "Receiver",
    "ReceiverStats",
    "Sender",
    "SenderStats",
    "StreamInfo",
    "StreamcodecError",
    "decode_file",
    "encode_file",
]

_MODULES = {
    "BatchDecoder": "codec.batch",
    "BatchEncoder": "codec.batch",
    "Decoder": "codec.decoder",
    "Encoder": "codec.encoder",
    "Packet": "codec.packet",
    "Receiver": "net.receiver",
    "ReceiverStats": "net.receiver",
    "Sender": "net.sender",
    "SenderStats": "net.sender",
    "StreamInfo": "codec.info",
    "decode_file": "codec.files",
    "encode_file": "codec.files",
}


def __getattr__(name: str) -> Any:
    # torch takes seconds to import, and `streamcodec --help` should not wait for it.
    if name not in _MODULES:
        raise AttributeError(f"module 'streamcodec' has no attribute {name!r}")
    return getattr(importlib.import_module(f"streamcodec.{_MODULES[name]}"), name)
