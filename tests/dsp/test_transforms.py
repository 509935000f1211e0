import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamcodec.dsp import mdct
from streamcodec.dsp.fourier import circle, dct4_in_place
from streamcodec.dsp.framing import add_all, all_frames, next_frame, overlap_add
from streamcodec.dsp.ring import RingBuffer
from streamcodec.dsp.transform import dct4, hann
from streamcodec.models.standard.geometry import geometry_of


def test_dct4_is_the_orthonormal_matrix():
    n = np.arange(64) + 0.5
    matrix = np.sqrt(2 / 64) * np.cos(np.pi / 64 * np.outer(n, n))
    np.testing.assert_allclose(dct4(np.eye(64)), matrix, atol=1e-12)


@pytest.mark.parametrize("length", [2, 24, 40, 96, 216, 864, 960, 1024])
def test_the_compiled_dct4_is_scipys(length):
    samples = np.random.default_rng(length).standard_normal(length, np.float32)
    expected = dct4(samples)
    dct4_in_place(samples, circle(length))
    np.testing.assert_allclose(samples, expected, atol=3e-6)


def test_hann_frames_add_back_to_the_input():
    samples = np.random.default_rng(0).standard_normal(8192, np.float32)
    previous, tail = np.zeros((2, 1024), np.float32)
    hops = [
        overlap_add(tail, next_frame(previous, hop) * hann(2048)) for hop in np.split(samples, 8)
    ]
    np.testing.assert_allclose(np.concatenate(hops)[1024:], samples[:-1024], atol=1e-5)
    assert np.array_equal(add_all(all_frames(samples, 1024) * hann(2048)), np.concatenate(hops))


@given(st.lists(st.integers(-16, 16), max_size=40))
def test_ring_buffer_is_a_queue(moves):
    ring, queue, count = RingBuffer(16, 1), [], 0
    for move in moves:
        if move > 16 - len(queue):
            with pytest.raises(OverflowError):
                ring.write(np.zeros((move, 1)))
        elif move >= 0:
            queue += range(count, count + move)
            ring.write(np.arange(count, count + move)[:, None])
            count += move
        elif -move <= len(queue):
            assert ring.read(-move).ravel().tolist() == queue[:-move]
            del queue[:-move]
        assert len(ring) == len(queue)


@given(st.sampled_from([256, 1024]), st.integers(0, 1000))
def test_mdct_is_perfect_under_any_run_of_blocks_and_overlaps(hop, seed):
    rng, geometry = np.random.default_rng(seed), geometry_of(hop)
    audio = rng.standard_normal(7 * hop, np.float32)
    rebuilt, overlaps = np.zeros_like(audio), rng.integers(len(geometry.overlaps), size=7)
    for number in range(6):
        shape = (
            *overlaps[number : number + 2],
            rng.integers(len(geometry.splits)),
            geometry.transform,
        )
        where = slice(number * hop, (number + 2) * hop)
        rebuilt[where] += mdct.synthesise(mdct.analyse(audio[where], *shape), *shape)
    np.testing.assert_allclose(rebuilt[hop:-hop], audio[hop:-hop], atol=2e-5)


def test_treble_can_be_short_while_bass_stays_long():
    plan = mdct.plan_for(1024, [(1024, 1024, 256)], [(1, 1, 4)])

    def duration(index):
        power = mdct.synthesise(np.eye(1024, dtype=np.float32)[index], 0, 0, 0, plan) ** 2
        return np.sqrt(np.cov(np.arange(2048), aweights=power, bias=True))

    assert duration(40) / duration(401) == pytest.approx(4, rel=0.05)
