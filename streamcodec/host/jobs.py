"""What a worker does for each kind of plugin. A job runs until its link raises `Closed`."""

import logging
import math
import time
from collections.abc import Callable

import numpy as np

from streamcodec.errors import StreamcodecError
from streamcodec.host.config import Entry, read_entry
from streamcodec.host.intake import Intake
from streamcodec.host.link import Link
from streamcodec.host.plugins import MAX_CHANNELS, Plugin, Role, Status, bitrates_kbps
from streamcodec.host.processor import CodecProcessor
from streamcodec.models import DEFAULT_MODEL
from streamcodec.net.receiver import Receiver
from streamcodec.net.sender import Sender

log = logging.getLogger(__name__)

# Workers are forks, which CUDA does not survive, and a hop is too small to gain from it.
_DEVICE = "cpu"
_IDLE_S = 0.25
_POLL_S = 0.005
_GREETING_S = 0.5
_RETRY_S = 1.0
_QUIET_S = 0.5


def warm_up() -> None:
    for channels in range(1, MAX_CHANNELS + 1):
        CodecProcessor(device=_DEVICE).prepare(48_000, channels)


def run(plugin: Plugin, link: Link) -> None:
    if plugin.role is Role.CODEC:
        _code(link, plugin.channels)
    else:
        _keep_trying(_send if plugin.role is Role.SEND else _receive, plugin, link)


def _code(link: Link, channels: int) -> None:
    processor = CodecProcessor(device=_DEVICE)
    processor.prepare(link.sample_rate, channels)
    usual_kbps, least_kbps, most_kbps = bitrates_kbps(channels)
    link.start(processor.latency)
    link.show(Status.RUNNING)
    while True:
        wanted = processor.frames_until_hop
        if (frames := link.take(wanted, _IDLE_S, most=wanted)) is None:
            processor.reset()
        elif len(frames):
            # The controls came with the audio, so automation renders the same at any speed.
            kbps, loss_percent, bypass = frames[-1, MAX_CHANNELS:].tolist()
            kbps = min(max(kbps, least_kbps), most_kbps) if kbps > 0 else usual_kbps
            processor.bitrate = round(1000 * kbps)
            processor.loss_percent = min(loss_percent, 100) if loss_percent > 0 else 0
            processor.bypass = bypass > 0
            link.give(processor.push(frames[:, :channels]))


def _send(link: Link, channels: int, entry: Entry) -> None:
    bitrate = None if entry.bitrate_kbps is None else round(1000 * entry.bitrate_kbps)
    coding = link.sample_rate, channels, entry.model_source or DEFAULT_MODEL, bitrate, _DEVICE
    intake, given_at = Intake(), -math.inf
    with Sender(entry.url, *coding, entry.secret(), entry.plain) as sender:
        sender.wait(_GREETING_S)  # so that a receiver that is there already misses nothing
        link.start()
        while True:
            link.show(Status.RUNNING if sender.stats.receivers else Status.WAITING)
            frames = link.take(sender.frames_until_packet, _poll_s(given_at))
            if frames is not None and len(frames):
                given_at = time.monotonic()
                sender.send(intake.tame(frames[:, :channels])[1])
            else:
                sender.poll()


def _receive(link: Link, channels: int, entry: Entry) -> None:
    decoding = link.sample_rate, channels, entry.latency_ms, entry.model_source, _DEVICE
    heard_at = asked_at = -math.inf

    def hear(hop: int, audio: np.ndarray) -> None:
        nonlocal heard_at
        heard_at = time.monotonic()

    with Receiver(entry.url, *decoding, entry.secret(), entry.plain) as receiver:
        receiver.tap = hear
        link.start()
        while True:
            link.show(Status.RUNNING if time.monotonic() < heard_at + _QUIET_S else Status.WAITING)
            frames = link.take(link.slack // 4, _poll_s(asked_at))
            if frames is not None and len(frames):
                asked_at = time.monotonic()
                link.give(receiver.read(len(frames), link.slack / link.sample_rate))
            elif time.monotonic() < asked_at + _QUIET_S:  # or a file would play to nobody
                receiver.poll()


def _poll_s(host_ran_at: float) -> float:
    """A stream times its datagrams as they are polled. A host at rest needs no such haste."""
    return _POLL_S if time.monotonic() < host_ran_at + _QUIET_S else _IDLE_S


def _keep_trying(stream: Callable[[Link, int, Entry], None], plugin: Plugin, link: Link) -> None:
    """A project must open even if its entry or its peer is wrong, and recover once that is not."""
    told = None
    while True:
        try:
            stream(link, plugin.channels, read_entry(plugin.role, plugin.entry))
        except (StreamcodecError, OSError) as error:
            if str(error) != told:
                log.error("%s", told := str(error))
        link.start()
        link.show(Status.FAILED)
        retry_at = time.monotonic() + _RETRY_S
        while time.monotonic() < retry_at:
            if (frames := link.take(link.slack // 4, _IDLE_S)) is not None:
                link.give(np.zeros((len(frames), plugin.channels), np.float32))
