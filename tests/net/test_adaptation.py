"""How the bitrate is split between packets and their copies."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamcodec as sc
from streamcodec.net.adaptation import Adaptation, plan

LEAST = 12_000


def planned(bitrate, *paths):
    """Each path is its loss and its room in seconds."""
    adaptations = [Adaptation() for _ in paths]
    for adaptation, path in zip(adaptations, paths, strict=True):
        adaptation.loss, adaptation.room_s = path
    return plan(adaptations, bitrate, LEAST, sc.Encoder().info)


@given(st.integers(LEAST, 256_000), st.floats(0, 1), st.floats(0, 2))
def test_a_plan_spends_the_request_at_rates_that_the_codec_takes(bitrate, loss, room_s):
    chosen = planned(bitrate, (loss, room_s))
    assert chosen.main + chosen.count * chosen.copy == bitrate
    assert chosen.main >= LEAST
    assert chosen.count == 0 or chosen.copy >= LEAST


@pytest.mark.parametrize(
    ("bitrate", "loss", "count"),
    [(68_000, 0.001, 0), (68_000, 0.05, 1), (68_000, 0.2, 2), (256_000, 0.2, 3), (20_000, 0.2, 0)],
)
def test_more_loss_and_more_bits_bring_more_copies(bitrate, loss, count):
    assert planned(bitrate, (loss, 0.07)).count == count


def test_the_lossiest_path_that_has_room_sets_the_copies():
    assert planned(68_000, (0.3, 0.01)).count == 0
    assert planned(68_000, (0.3, 0.01), (0.05, 0.07), (0, 1)) == planned(68_000, (0.05, 0.07))
