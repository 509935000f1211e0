import numpy as np
import pytest
from support import lag_and_likeness, recording

from streamcodec.measure.peers import PEERS, peer_round_trip
from streamcodec.measure.ratio import bit_ratio
from streamcodec.measure.scores import mid_side_score, zimtohrli_score
from streamcodec.measure.simulation import losses
from streamcodec.measure.snr import mean_snr_db

CURVE = [(10, 1.0), (20, 2.0), (30, 1.9), (40, 3.0)]


@pytest.mark.parametrize(
    ("point", "ratio"),
    [((10, 2.0), 0.5), ((20, 2.5), 0.5**0.5), ((20, 9.0), 0.5), ((10, 0.0), 2.0)],
    ids=["on-a-point", "past-a-dip", "above-the-top", "below-the-bottom"],
)
def test_bit_ratio(point, ratio):
    assert bit_ratio([point], CURVE) == pytest.approx(ratio)


@pytest.mark.parametrize("name", PEERS)
def test_peers_come_back_lined_up_at_about_their_bitrate(name):
    audio = recording(2, 2)
    result = peer_round_trip(PEERS[name], audio, 64)
    lag, likeness = lag_and_likeness(audio[:, 1], result.audio[:, 1])
    assert (lag, result.audio.shape) == (0, audio.shape)
    assert likeness > 0.98
    assert 100 < result.kbps < 200


def test_only_mid_and_side_hear_a_flipped_channel():
    audio = recording(1) * np.float32([1, 1])
    flipped = audio * np.float32([1, -1])
    assert zimtohrli_score(audio, flipped) > mid_side_score(audio, flipped) + 5


def test_snr_leaves_out_silent_frames():
    audio = np.concatenate((np.ones((4096, 1)), np.zeros((4096, 1))))
    assert mean_snr_db(audio, audio + 0.1) == pytest.approx(20)


def test_bursty_loss_has_its_share_and_length():
    lost = np.fromiter(losses(np.random.default_rng(0), 0.1, 3), int, 100_000)
    assert lost.mean() == pytest.approx(0.1, rel=0.05)
    assert lost.sum() / (np.diff(lost) == 1).sum() == pytest.approx(3, rel=0.05)
