"""The keyboard and signals during a live command."""

import contextlib
import logging
import math
import os
import signal
import time
from argparse import Namespace
from threading import Event, Thread
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamcodec.live.level import Level

log = logging.getLogger(__name__)

_STEP_DB = 3
_ECHO_S = 1.0  # `timeout` and some launchers deliver one signal twice


def stop_on_signal() -> Event:
    """Ctrl-C, SIGTERM or a closed terminal asks for a clean end. A later one ends it at once."""
    stop, asked_at = Event(), math.inf

    def request(*_: object) -> None:
        nonlocal asked_at
        if time.monotonic() > asked_at + _ECHO_S:
            raise KeyboardInterrupt
        if asked_at == math.inf:
            asked_at = time.monotonic()
            stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, request)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, request)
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
