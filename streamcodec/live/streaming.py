"""The loops between sound devices and the network. Each runs until `stop` is set, at the latest."""

import logging
from collections.abc import Callable
from threading import Event

from streamcodec.codec.audio_output import AudioOutput
from streamcodec.live.devices import POLL_S
from streamcodec.live.level import Level
from streamcodec.live.sources import Source
from streamcodec.live.speaker import Speaker
from streamcodec.net.receiver import Receiver
from streamcodec.net.sender import Sender

log = logging.getLogger(__name__)

_WAIT_S = 0.1


def send(source: Source, sender: Sender, level: Level, stop: Event) -> None:
    """Starts once a receiver listens, so that a file is heard from its beginning."""
    if not sender.wait(10 * _WAIT_S):
        log.info("waiting for a receiver")
    while not (stop.is_set() or sender.wait(_WAIT_S)):
        pass
    while not stop.is_set():
        wanted = sender.frames_until_packet
        if (sent := _capture(source, sender, level)) is None:
            sender.poll(POLL_S)
        elif sent < wanted:
            return


def play(
    receiver: Receiver,
    speaker: Speaker,
    level: Level,
    stop: Event,
    until: Callable[[], bool] = lambda: False,
) -> None:
    """Plays stream after stream, until `until` holds."""
    while not (stop.is_set() or until()):
        _feed(receiver, speaker, level)
        receiver.poll(POLL_S)
    if not stop.is_set():
        speaker.drain()


def talk(
    mic: Source, sender: Sender, receiver: Receiver, speaker: Speaker, level: Level, stop: Event
) -> None:
    """Both halves of a call. `level` is the mic's."""
    untouched = Level()
    while not stop.is_set():
        _feed(receiver, speaker, untouched)
        sent = _capture(mic, sender, level)
        sender.poll()
        _feed(receiver, speaker, untouched)
        receiver.poll(0 if sent else POLL_S)


def record(receiver: Receiver, output: AudioOutput, level: Level, stop: Event) -> None:
    if receiver.wait(stop.is_set) and receiver.info:
        output.write(receiver.info, map(level.apply, receiver.record(stop.is_set)))


def _capture(source: Source, sender: Sender, level: Level) -> int | None:
    """Sends the next hop and gives its frames, or None if it is not there yet.

    Sleep only after None: on a busy machine each sleep can outlast a hop, and a backlog would grow.
    """
    if (taken := source.take(sender.frames_until_packet)) is None:
        return None
    audio, captured_at = taken
    sender.send(level.apply(audio), captured_at)
    return len(audio)


def _feed(receiver: Receiver, speaker: Speaker, level: Level) -> None:
    while True:
        starts, heard_at = speaker.starts, speaker.next_write_heard_at()
        if speaker.starts != starts:
            receiver.underran()
        audio = receiver.produce(heard_at, speaker.next_write_due_at, speaker.latency_s)
        if audio is None:
            return
        speaker.write(level.apply(audio))
