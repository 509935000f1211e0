"""The settings of the shipped models of the standard design, and of fine-tuning them."""

from dataclasses import dataclass, replace

import torch


@dataclass(frozen=True)
class Recipe:
    hop: int
    usual_kbps: tuple[float, float]
    """The bitrates, a channel, that most examples are trained at."""
    steps: int = 20_000
    mono_clips: int = 48
    stereo_clips: int = 40
    twin_share: float = 0.34
    """Of a step's clips, the share that is coded a second time, under other blocks."""
    reuse: float = 3
    """How often a clip is trained on, on average."""
    warm_excerpts: int = 150
    sampled_clips: int = 3000
    """How many clips set the CAE's starting point, and how many the Huffman tables."""
    learning_rate: float = 2e-3
    bits_per_distance: float = 12_000
    """The price of distance at quality 10."""
    price_octaves: float = 0.55
    """How much that price rises with each step of quality."""
    colour_weight: float = 0.1
    noise_weight: float = 0.015
    mid_side_share: float = 0.2
    """Of the pairs, those heard as mid and side, so that the phase between the channels counts."""
    largest_step_octaves: float = 0.6
    """Above the level of a band's loudest cell. Rather than go coarser, a band is shut."""
    gate_weight: float = 0.2
    seed: int = 0

    def on(self, device: torch.device) -> "Recipe":
        """A GPU's batch would leave a CPU too few steps."""
        if device.type != "cpu":
            return self
        return replace(self, mono_clips=4, stereo_clips=3, sampled_clips=min(self.sampled_clips, 600))

    def for_fine_tuning(self) -> "Recipe":
        """The choice of blocks is left as it is: a short run has too few twins to better it."""
        return replace(self, steps=2000, twin_share=0, learning_rate=5e-4, warm_excerpts=40)


RECIPES = {
    "standard": Recipe(hop=1024, usual_kbps=(10, 80)),
    "lowdelay": Recipe(hop=256, usual_kbps=(28, 110), mono_clips=56, stereo_clips=20),
}
