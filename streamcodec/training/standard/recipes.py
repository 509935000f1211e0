"""The settings of the shipped models of the standard design, and of fine-tuning them."""

from dataclasses import dataclass, replace

import torch


@dataclass(frozen=True)
class Recipe:
    hop: int
    usual_kbps: tuple[float, float]
    """The bitrates, a channel, that most examples are trained at."""
    steps: int = 12_000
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
    gate_weight: float = 0.3
    probe_every: int = 2
    """So many steps apart, a batch is coded a second time with other gates."""
    seed: int = 0

    def on(self, device: torch.device) -> "Recipe":
        """A GPU's batch would leave a CPU too few steps."""
        if device.type != "cpu":
            return self
        return replace(
            self, mono_clips=6, stereo_clips=4, sampled_clips=min(self.sampled_clips, 600)
        )

    def for_fine_tuning(self, stereo_share: float) -> "Recipe":
        """The choice of blocks is left as it is: a short run has too few twins to better it."""
        channels = self.mono_clips + 2 * self.stereo_clips
        pairs = max(round(0.35 * channels * stereo_share), 1)
        return replace(
            self,
            steps=2000,
            mono_clips=channels - 2 * pairs,
            stereo_clips=pairs,
            twin_share=0,
            probe_every=4,
            reuse=2,
            warm_excerpts=40,
            learning_rate=6e-4,
        )

    def lasting(self, steps: int | None) -> "Recipe":
        """A short run prepares and counts no more audio than it trains on."""
        if steps is None:
            return self
        clips = steps * (self.mono_clips + self.stereo_clips)
        sizes = min(self.warm_excerpts, steps), min(self.sampled_clips, clips)
        return replace(self, steps=steps, warm_excerpts=sizes[0], sampled_clips=sizes[1])


RECIPES = {
    "standard": Recipe(hop=1024, usual_kbps=(10, 80)),
    "lowdelay": Recipe(hop=256, usual_kbps=(28, 110), mono_clips=56, stereo_clips=20),
}
