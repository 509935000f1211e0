"""The speaker's bookkeeping, over a device that runs dry on demand."""

from unittest import mock

import pytest

from streamcodec.live.devices import Device
from streamcodec.live.speaker import Speaker


def test_underruns_in_quick_succession_restart_on_ever_more_silence(monkeypatch):
    stream, silences_ms = mock.Mock(period_frames=240, latency_s=0, running=False), []
    stream.ring.read_available = 0
    stream.ring.write = lambda audio: silences_ms.append(len(audio) / 48) or len(audio)
    monkeypatch.setattr("streamcodec.live.speaker.DeviceStream", lambda *_: stream)
    speaker = Speaker(Device(0, "speaker", "host", 0, 2, 48_000))
    for now in (0, 0.1, 0.2, 0.3, 0.4, 0.5, 5):
        with mock.patch("time.perf_counter", return_value=now):
            speaker.next_write_heard_at()
    assert silences_ms == pytest.approx([12, 24, 48, 96, 100, 100, 12])
