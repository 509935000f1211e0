"""The settings of the shipped models of the standard design."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    hop: int
    steps: int
    usual_kbps: tuple[float, float]
    """The bitrates, a channel, that most examples are trained at."""
    mono_clips: int = 4
    stereo_clips: int = 2
    twins: int = 3
    """How many of a step's clips are coded a second time, under other blocks."""
    warm_excerpts: int = 400
    table_batches: int = 300
    """How many batches' symbols are counted for the Huffman tables."""
    learning_rate: float = 2e-3
    bits_per_distance: float = 12_000
    """The price of distance at quality 10."""
    price_octaves: float = 0.55
    """How much that price rises with each step of quality."""
    colour_weight: float = 0.1
    noise_weight: float = 0.015
    idleness_weight: float = 0.06
    opening: float = 1.3
    """The higher, the further up the spectrum bands are held open: about six bands a unit."""
    seed: int = 0


RECIPES = {
    "standard": Recipe(hop=1024, steps=16_000, usual_kbps=(10, 80)),
    "lowdelay": Recipe(hop=256, steps=8500, usual_kbps=(28, 110)),
}
