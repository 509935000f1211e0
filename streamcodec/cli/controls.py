"""The keyboard and signals during a live command."""

import contextlib
import logging
import os
import signal
from argparse import Namespace
from threading import Event, Thread
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamcodec.live.level import Level

log = logging.getLogger(__name__)

_STEP_DB = 3


def stop_on_signal() -> Event:
    """Ctrl-C or SIGTERM asks for a clean end. A second one ends the command at once."""
    stop = Event()

    def request(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, request)
    return stop


def level_from(args: Namespace) -> "Level":
    """The level that the options set, steered from then on by keys typed at a terminal."""
    from streamcodec.live.level import Level

    level = Level(args.gain, args.mute)
    if os.isatty(0):
        if hasattr(signal, "SIGTTIN"):  # reading would stop a job that runs in the background
            signal.signal(signal.SIGTTIN, signal.SIG_IGN)
        log.info("type m to mute, + or - for gain, then Enter; Ctrl-C stops")
        Thread(target=_follow_keys, args=(level,), daemon=True).start()
    return level


def _follow_keys(level: "Level") -> None:
    with contextlib.suppress(OSError):
        while keys := os.read(0, 64):
            level.muted ^= keys.lower().count(b"m") % 2 == 1
            level.gain_db += _STEP_DB * (keys.count(b"+") - keys.count(b"-"))
            log.info("gain %+.0f dB%s", level.gain_db, ", muted" if level.muted else "")
