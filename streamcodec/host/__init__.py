"""The codec inside audio hosts: `CodecProcessor` for Python ones, plugins for native ones."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamcodec.host.processor import CodecProcessor

__all__ = ["CodecProcessor"]


def __getattr__(name: str) -> Any:
    # The fork server must limit numpy's and torch's threads before either is imported.
    if name != "CodecProcessor":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from streamcodec.host.processor import CodecProcessor

    return CodecProcessor
