import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamcodec.dsp import mdct
from streamcodec.dsp.framing import Framer, OverlapAdd
from streamcodec.dsp.ring import RingBuffer
from streamcodec.dsp.transform import dct4, hann
from streamcodec.models.standard.geometry import geometry_of


def test_dct4_is_the_orthonormal_matrix():
    n = np.arange(64) + 0.5
    matrix = np.sqrt(2 / 64) * np.cos(np.pi / 64 * np.outer(n, n))
    np.testing.assert_allclose(dct4(np.eye(64)), matrix, atol=1e-12)


def test_hann_frames_add_back_to_the_input():
    audio = np.random.default_rng(0).standard_normal((8192, 2), np.float32)
    adder = OverlapAdd(1024, 2)
    hops = [adder.push(frame * hann(2048)[:, None]) for frame in Framer(1024, 2).push(audio)]
    np.testing.assert_allclose(np.concatenate(hops)[1024:], audio[:-1024], atol=1e-5)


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
    audio = rng.standard_normal((2, 7 * hop), np.float32)
    rebuilt = np.zeros_like(audio)
    overlaps = [geometry.overlaps[n] for n in rng.integers(len(geometry.overlaps), size=7)]
    for number in range(6):
        blocks = geometry.tilings[rng.integers(len(geometry.tilings))].blocks
        shape = overlaps[number], overlaps[number + 1], blocks
        where = np.s_[:, number * hop : (number + 2) * hop]
        rebuilt[where] += mdct.synthesise(mdct.analyse(audio[where], *shape), *shape)
    np.testing.assert_allclose(rebuilt[:, hop:-hop], audio[:, hop:-hop], atol=2e-5)


def test_treble_can_be_short_while_bass_stays_long():
    def duration(index):
        coefficients = np.eye(1, 1024, index, np.float32)
        [power] = (
            mdct.synthesise(coefficients, (1024, 1024, 256), (1024, 1024, 256), (1, 1, 4)) ** 2
        )
        return np.sqrt(np.cov(np.arange(2048), aweights=power, bias=True))

    assert duration(40) / duration(401) == pytest.approx(4, rel=0.05)
