import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamcodec.entropy import huffman, integers, trellis
from streamcodec.models.catalogue import load_model


@given(st.lists(st.integers(0, 255), min_size=1, max_size=500))
def test_huffman_round_trips_within_a_bit_of_the_entropy(values):
    symbols = np.array(values, np.uint8)
    counts = np.bincount(symbols, minlength=256)
    lengths, buffer = huffman.code_lengths(counts), np.zeros(1024, np.uint8)
    bits = huffman.put_symbols(buffer, 0, symbols, lengths)
    read = np.zeros_like(symbols)
    assert huffman.get_symbols(buffer, 0, read, lengths) == bits
    assert read.tolist() == values
    entropy = -np.log2(counts[symbols] / len(symbols)).sum()
    assert entropy - 1e-6 <= bits <= entropy + len(symbols)


def test_lopsided_counts_stay_within_the_longest_code():
    lengths = huffman.code_lengths(2 ** np.arange(40))
    assert lengths.max() <= huffman.MAX_LENGTH
    assert huffman.is_prefix_code(lengths)


sizes = st.one_of(st.integers(-2, 2), st.integers(-integers.MAX_MAGNITUDE, integers.MAX_MAGNITUDE))


@given(st.lists(st.tuples(sizes, st.integers(0, integers.CLASSES - 1)), min_size=1, max_size=200))
def test_any_integer_round_trips_in_any_class(pairs):
    values, classes = (np.array(column) for column in zip(*pairs, strict=True))
    book, buffer = load_model("standard", "cpu").tables.residual, np.zeros(4096, np.uint8)
    bits = integers.code_integers(buffer, 0, True, values.copy(), classes, book)
    read = np.zeros_like(values)
    assert integers.code_integers(buffer, 0, False, read, classes, book) == bits
    assert read.tolist() == values.tolist()


@pytest.mark.parametrize("highest", [10, 18, 34])
def test_tuples_and_runs_come_within_three_per_cent_of_the_ideal_length(highest):
    rng = np.random.default_rng(0)
    scales = 2 ** ((np.arange(integers.CLASSES) - integers.UNIT_CLASS) / 4)[:, None]
    edges = (np.arange(integers.HISTOGRAM_BINS) << integers.SHIFTS[:, None]) - 0.5
    odds = -np.diff(np.exp(-edges.clip(0) / scales), append=0) + 1e-12
    book = integers.make_codebook(*integers.design_tables(odds[None]))
    classes = rng.integers(4, highest, 50_000)
    scale = scales[classes, 0]
    values = np.rint(rng.laplace(0, scale)).astype(np.int64)
    chance = np.exp(-(abs(values) - 0.5).clip(0) / scale) - np.exp(-(abs(values) + 0.5) / scale)
    ideal = np.sum((values != 0) - np.log2(chance))
    assert (
        integers.code_integers(np.zeros(10**5, np.uint8), 0, True, values, classes, book)
        < 1.03 * ideal
    )


def scalar_cost(values, step):
    counts = np.rint(values / step)
    chances = np.unique(counts, return_counts=True)[1] / len(counts)
    error = np.mean((values - counts * step) ** 2)
    return error / trellis.PRICE - chances @ np.log2(chances)


@pytest.mark.parametrize("deviation", [0.85, 1.7, 5])
def test_the_trellis_in_real_bits_beats_any_plain_step_at_its_entropy(deviation):
    model, count = load_model("standard", "cpu"), 20_000
    values = np.random.default_rng(0).normal(0, deviation, count).astype(np.float32)

    def cost(number):
        classes, costs = np.full(count, number), model.networks.weights["encoder.costs"]
        counts, buffer = (
            trellis.quantise(values, classes, costs, trellis.PRICE),
            np.zeros(count, "B"),
        )
        bits = integers.code_integers(buffer, 0, True, counts, classes, model.tables.residual)
        error = np.mean((values - trellis.points(counts, classes)[0] / 2) ** 2)
        return error / trellis.PRICE + bits / count

    plain = min(scalar_cost(values, step) for step in np.linspace(0.5, 1.5, 11))
    assert min(map(cost, range(16, 44))) < plain  # in the class that fits
