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
    from streamcodec.codec.decoder import Decoder
    from streamcodec.codec.encoder import Encoder
    from streamcodec.codec.files import decode_file, encode_file
    from streamcodec.codec.info import StreamInfo
    from streamcodec.codec.packet import Packet

__all__ = [
    "Decoder",
    "DeviceError",
    "Encoder",
    "FormatError",
    "InputError",
    "ModelError",
    "NetworkError",
    "Packet",
    "RealTimeError",
    "StreamInfo",
    "StreamcodecError",
    "decode_file",
    "encode_file",
]

_MODULES = {
    "Decoder": "decoder",
    "Encoder": "encoder",
    "Packet": "packet",
    "StreamInfo": "info",
    "decode_file": "files",
    "encode_file": "files",
}


def __getattr__(name: str) -> Any:
    # torch takes seconds to import, and `streamcodec --help` should not wait for it.
    if name not in _MODULES:
        raise AttributeError(f"module 'streamcodec' has no attribute {name!r}")
    return getattr(importlib.import_module(f"streamcodec.codec.{_MODULES[name]}"), name)
