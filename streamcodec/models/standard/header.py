"""What a packet states outright about one group: a single channel or a pair."""

from dataclasses import dataclass

import numpy as np

from streamcodec.models.standard.geometry import MAX_SPLITS

QUALITIES = 32
MAX_GAIN = 31
MAX_QUIET = 7
MAX_GAP = 6
UNIT_GAIN = 28
CONDITIONS = 8 + MAX_SPLITS


@dataclass(frozen=True, slots=True)
class Header:
    left: int
    """The overlaps at the hop's edges, as indices into the geometry's."""
    right: int
    split: int
    gains: tuple[int, ...]
    """Each coded channel's level in octaves. Silent channels are not coded, so it may be empty."""
    quiet: int
    """Octaves by which the hop is below the stream's loudness, plus one."""
    angles: np.ndarray | None
    """For a pair, each region's rotation."""

    @property
    def scales(self) -> np.ndarray:
        """(coded channels, 1): what the coefficients were divided by."""
        return np.array([[2.0 ** (gain - UNIT_GAIN)] for gain in self.gains], np.float32)

    def conditions(self, quality: int) -> np.ndarray:
        """(coded channels, CONDITIONS) small integers: the header as the networks see it."""
        gap = 6 * (self.gains[0] - self.gains[-1])
        roles = [(0, 0, 0)] if len(self.gains) == 1 else [(16, 0, -gap), (0, 16, gap)]
        shared = (
            2 * quality - 24,
            abs(2 * quality - 24),
            6 * self.quiet,
            8 * self.left,
            8 * self.right,
        )
        split = [16 * (self.split == option) for option in range(MAX_SPLITS)]
        return np.array([(*shared, *role, *split) for role in roles], np.float32)
