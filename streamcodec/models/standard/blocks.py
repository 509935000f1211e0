"""Choosing a hop's right overlap and its number of blocks, from samples already seen."""

import numpy as np
from numba import njit

from streamcodec.dsp.mdct import fold_edges, transform_blocks
from streamcodec.models.standard.geometry import Geometry

# Costs are in octaves of amplitude a coefficient, so 0.01 is worth a few bits a hop.
SPLIT_COST = (0.0, 0.0, 0.01, 0.02)
OVERLAP_COST = (0.0, 0.01, 0.02)
SPILL_COST = (0.06, 0.02, 0.0)
_FLOOR = 0.15  # of the band's level: detail below this will not be sent anyway


def choose_blocks(
    frames: np.ndarray, left: int, loudness: float, geometry: Geometry, bias: np.ndarray | float = 0
) -> tuple[int, int, np.ndarray]:
    """The right overlap and split that leave the sparsest coefficients, and those coefficients.

    `frames` is (channels, 2 * hop). `bias`, by (split, overlap), lets training vary the choice.
    """
    overlaps = geometry.overlaps
    folded = np.concatenate([fold_edges(frames, overlaps[left], right) for right in overlaps])
    trials = np.stack([transform_blocks(folded, tiling.blocks) for tiling in geometry.tilings])
    trials = trials.reshape(len(geometry.tilings), len(overlaps), *frames.shape[:1], geometry.hop)
    costs = _costs(trials, frames, geometry.band_edges, loudness, SPLIT_COST, OVERLAP_COST, SPILL_COST, _FLOOR) + bias
    split, right = divmod(int(costs.argmin()), len(overlaps))
    return right, split, trials[split, right]


@njit(cache=True, fastmath=True)
def _costs(trials: np.ndarray, frames: np.ndarray, edges: np.ndarray, loudness: float, SPLIT_COST, OVERLAP_COST, SPILL_COST, _FLOOR) -> np.ndarray:
    splits, overlaps, channels, hop = trials.shape
    costs = np.zeros((splits, overlaps))
    total_weight = 0.0
    for channel in range(channels):
        for band in range(len(edges) - 1):
            low, high = edges[band], edges[band + 1]
            threshold = loudness * (3e-3 if low < hop // 8 else 4e-4) + 1e-20
            floor = _FLOOR * np.abs(trials[0, 0, channel, low:high]).mean() + threshold
            weight = 1 / (1 + 6 * low / hop)  # more of the low coefficients are sent
            total_weight += weight * (high - low)
            for split in range(splits):
                for overlap in range(overlaps):
                    product = 1.0
                    for value in trials[split, overlap, channel, low:high]:
                        product *= 1 + min(abs(value) / floor, 500.0)
                    costs[split, overlap] += weight * np.log2(product)
    # The next hop pays for a long overlap too, where the level is uneven inside it.
    unevenness = _unevenness(frames[:, hop:], loudness)
    for split in range(splits):
        for overlap in range(overlaps):
            costs[split, overlap] /= total_weight
            costs[split, overlap] += SPLIT_COST[split] + OVERLAP_COST[overlap]
            costs[split, overlap] += SPILL_COST[overlap] * unevenness
    return costs


@njit(cache=True, fastmath=True)
def _unevenness(samples: np.ndarray, loudness: float) -> float:
    """How far, in octaves, the treble's mean level over eight stretches is above its typical one."""
    channels, length = samples.shape
    energy = np.full(8, (loudness * 1e-3) ** 2 * length / 8 + 1e-40)
    for channel in range(channels):
        for n in range(1, length):
            energy[n * 8 // length] += np.float64(samples[channel, n] - samples[channel, n - 1]) ** 2
    return 0.5 * (np.log2(energy.mean()) - np.log2(energy).mean())
