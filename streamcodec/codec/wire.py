"""Reading msgpack that came from outside."""

from typing import Any

import msgpack

from streamcodec.errors import FormatError

MAX_BYTES = 0xFFFF
_MAX_ITEMS = 64


def unpack_array(data: bytes, what: str) -> list[Any]:
    """Every format here is a short array of integers and byte strings."""
    if len(data) > MAX_BYTES:  # arrays within arrays take many times their size in memory
        raise FormatError(f"not a {what}: {len(data)} bytes is over the limit of {MAX_BYTES}")
    try:
        value = msgpack.unpackb(data, max_array_len=_MAX_ITEMS)
    except Exception:  # msgpack promises no narrower class
        raise FormatError(f"not a {what}: the bytes are not valid msgpack") from None
    if type(value) is not list or not {*map(type, value)} <= {int, bytes}:
        raise FormatError(f"not a {what}: expected an array of integers and bytes")
    return value


def checked(fields: list[Any], what: str, *types: object) -> list[Any]:
    """`fields`, if there is one of each type in turn."""
    if tuple(map(type, fields)) != types:
        raise FormatError(f"not a {what}: it has the wrong fields")
    return fields
