"""Reading msgpack that came from outside."""

from types import UnionType
from typing import Any

import msgpack

from streamcodec.errors import FormatError

_MAX_ITEMS = 64


def unpack_array(data: bytes, what: str) -> list[Any]:
    try:
        value = msgpack.unpackb(data, max_array_len=_MAX_ITEMS, max_map_len=0, max_ext_len=0)
    except (ValueError, msgpack.UnpackException):
        raise FormatError(f"not a {what}: the bytes are not valid msgpack") from None
    if not isinstance(value, list):
        raise FormatError(f"not a {what}: expected an array, got {type(value).__name__}")
    return value


def checked(fields: list[Any], what: str, *types: type | UnionType) -> list[Any]:
    """`fields`, if there is one of each type in turn."""
    if len(fields) != len(types) or not all(map(isinstance, fields, types)):
        raise FormatError(f"not a {what}: it has the wrong fields")
    return fields
