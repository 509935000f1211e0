"""Making the noise that the decoder puts where zeros were sent.

Random noise flickers in each auditory filter, and that flicker has nothing to do with the sound it
stands for. This noise is trained not to, so the envelope alone sets its level.
"""

import numpy as np
import torch

from streamcodec.models.standard.synthesis import NOISE_FRAMES
from streamcodec.training.standard.hearing import (
    FLAT_WIDTH_ERB,
    centres,
    filters,
    flat_window,
    power_of,
    spectra,
)


def smooth_noise(steps: int, seed: int, device: torch.device) -> torch.Tensor:
    """(2, NOISE_FRAMES) of white noise that loops. Any mix of the two rows is as smooth."""
    rng = np.random.default_rng(seed)
    noise = (
        torch.from_numpy(rng.standard_normal((2, NOISE_FRAMES), np.float32))
        .to(device)
        .requires_grad_()
    )
    window = torch.from_numpy(flat_window()).to(noise)
    bank = torch.from_numpy(filters(centres(60, 23_500, 140), len(window), FLAT_WIDTH_ERB)).to(
        noise
    )
    optimiser = torch.optim.Adam([noise], betas=(0.8, 0.95))
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = 0.06 * (1 - step / steps)
        turn = rng.uniform(0, np.pi)
        mix = torch.tensor([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]).to(noise)
        rows = (mix @ noise).roll(int(rng.integers(NOISE_FRAMES)), 1)
        loss = (power_of(spectra(rows, window)) @ bank).log().square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return (noise / noise.std()).detach().cpu()
