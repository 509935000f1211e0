"""What a measurement needs from the devices that the probe passes through."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from streamcodec.measure.latency.probe import Probe

Check = Callable[[], None]
"""Raises the error that has stopped something, if one has."""


@dataclass(frozen=True)
class Coding:
    model: str
    bitrate: int | None
    device: str


class Rig(Protocol):
    description: str
    probe: Probe
    speaker: str
    """The device that a receiver is to play on."""
    env: dict[str, str]
    """What a process needs to see that device."""
    xruns: int | None
    """How often the sound server itself has missed a deadline, where that is known."""

    def sending(self, url: str, key: str, coding: Coding) -> AbstractContextManager[Check]:
        """Streams the probe to `url` as a mic's audio."""
