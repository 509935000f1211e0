"""What the live commands show while they run, and when they end."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING

from streamcodec.cli.output import show

if TYPE_CHECKING:
    from streamcodec.net.receiver import Receiver, ReceiverStats
    from streamcodec.net.sender import Sender, SenderStats

_EVERY_S = 1.0
_SENT = (
    "out {0.recent_kbps:.0f} kb/s to {0.receivers}, {0.input_db:.0f} dB; "
    "loss {0.loss_percent:.1f}%, {0.copies} copies, round trip {0.round_trip_ms:.1f} ms",
)
_RECEIVED = (
    "{0.latency_ms:.0f} ms: capture ~{0.capture_ms:.1f} + framing {0.framing_ms:.1f} + encode "
    "{0.encode_ms:.1f} + network ~{0.network_ms:.1f}",
    "  + buffer {0.buffer_ms:.1f} + decode {0.decode_ms:.1f} + playback ~{0.playback_ms:.1f} "
    "(~ estimated, the rest measured)",
    "in {0.payload_kbps:.0f} kb/s, {0.output_db:.0f} dB; {0.lost} lost, {0.late} late, "
    "{0.concealed} concealed, {0.underruns} underruns; {0.drift_ppm:+.0f} ppm",
)


@dataclass(frozen=True)
class _Snapshot:
    sent: "SenderStats | None"
    received: "ReceiverStats | None"


@contextmanager
def live_view(
    sender: "Sender | None",
    receiver: "Receiver | None",
    stop: Event,
    as_json: bool,
    data_output: Path | None = None,
) -> Iterator[None]:
    """A thread does the printing, so that a slow terminal or pipe cannot hold up the audio.

    If the output fails, `stop` is set for a clean end, and the last report then raises the cause.
    """
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    def snapshot() -> _Snapshot:
        return _Snapshot(sender.stats if sender else None, receiver.stats if receiver else None)

    layouts = [
        (end, line)
        for end, lines in ((sender, _SENT), (receiver, _RECEIVED))
        if end
        for line in lines
    ]
    done = Event()

    def refresh() -> None:
        while not done.wait(_EVERY_S):
            try:
                if as_json:
                    show(snapshot(), as_json=True, data_output=data_output)
                for bar, (end, line) in zip(bars, layouts, strict=True):
                    bar.set_description_str(line.format(end.stats))
            except OSError:
                stop.set()

    with ExitStack() as stack:
        stack.enter_context(logging_redirect_tqdm())
        hidden = True if as_json else None  # None: shown on a terminal only
        bars = [
            stack.enter_context(tqdm(disable=hidden, leave=False, bar_format="{desc}"))
            for _ in layouts
        ]
        thread = Thread(target=refresh, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join(_EVERY_S)
    last = snapshot()
    for report in [last] if as_json else filter(None, (last.sent, last.received)):
        show(report, as_json=as_json, data_output=data_output)
