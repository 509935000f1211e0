"""The loops between devices and the network, with neither."""

from threading import Event
from unittest import mock

import numpy as np

from streamcodec.live.level import Level
from streamcodec.live.streaming import send


def test_a_backlog_is_sent_without_sleeping_and_a_short_hop_ends_the_stream():
    hop, last = ((np.zeros((frames, 1), np.float32), 0.0) for frames in (256, 100))
    source = mock.Mock(**{"take.side_effect": [hop, hop, hop, None, last]})
    sender = mock.Mock(frames_until_packet=256)
    send(source, sender, Level(), Event())
    steps = [name for name, *_ in sender.mock_calls if name != "wait"]
    assert steps == ["send", "send", "send", "poll", "send"]
