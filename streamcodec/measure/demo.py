"""The bundled recording through a real socket, with its figures."""

import logging
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import numpy as np
import soundfile

from streamcodec.codec.encoder import Encoder
from streamcodec.errors import DeviceError
from streamcodec.live.devices import find_device
from streamcodec.live.level import Level
from streamcodec.live.loopback import open_loop, run_loop
from streamcodec.live.sources import open_source
from streamcodec.live.speaker import Speaker
from streamcodec.measure.snr import mean_snr_db
from streamcodec.models.catalogue import ModelSource

log = logging.getLogger(__name__)

RECORDING = Path(__file__).with_name("demo.flac")
CREDIT = "tabla by lezaarth, freesound.org/people/lezaarth/sounds/242591, CC0"


@dataclass(frozen=True)
class DemoReport:
    recording: str
    model: str
    seconds: float
    payload_kbps: float
    wire_kbps: float
    snr_db: float
    concealed: int
    algorithmic_delay_ms: float
    decoded_after_ms: float | None
    played_after_ms: float | None


def run_demo(
    model: ModelSource,
    bitrate: int | None,
    device: str,
    speaker_name: str | None,
    output_channels: int | None,
    latency_ms: float | None,
    stop: Event,
) -> DemoReport:
    original, rate = soundfile.read(RECORDING, dtype="float32", always_2d=True)
    info = Encoder(rate, original.shape[1], model, bitrate, device).info
    decoded = np.zeros((len(original) + 2 * info.delay, info.channels), np.float32)

    def keep(hop: int, audio: np.ndarray) -> None:
        place = decoded[info.frames_decoded(hop) :][: len(audio)]
        place[:] = audio[: len(place)]

    with (
        open_source(RECORDING, None, None) as source,
        _speaker(speaker_name, output_channels) as speaker,
    ):
        with open_loop(source, speaker, latency_ms, model, bitrate, device) as (sender, receiver):
            receiver.tap = keep
            run_loop(source, sender, receiver, speaker, Level(), stop)
        sent, received = sender.stats, receiver.stats
    frames = round(sent.seconds * rate)
    return DemoReport(
        CREDIT,
        sent.model,
        sent.seconds,
        sent.payload_kbps,
        sent.wire_kbps,
        mean_snr_db(original[:frames], decoded[info.preskip :][:frames]),
        received.concealed,
        info.delay / rate * 1000,
        None if speaker else received.latency_ms,
        received.latency_ms if speaker else None,
    )


def _speaker(name: str | None, channels: int | None) -> Speaker | nullcontext[None]:
    try:
        return Speaker(find_device("speaker", name), channels)
    except DeviceError as error:
        if name is not None:
            raise
        log.info("not playing: %s", error)
        return nullcontext()
