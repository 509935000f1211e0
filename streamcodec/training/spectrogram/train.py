"""Plain mini-batch SGD on a least-squares loss, as in Kaardal's article."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from tqdm import trange

from streamcodec.errors import InputError
from streamcodec.training.spectrogram.network import Autoencoder, cut_samples

_TRAINING_SHARE = 0.9


@dataclass(frozen=True)
class Recipe:
    """The article's settings."""

    units: int = 50
    hidden: tuple[int, ...] = ()
    steps: int = 30_000
    batch: int = 100
    learning_rate: float = 0.005
    l2: float = 0.001
    """On the convolution's weights only."""
    seed: int = 0

    def rate_at(self, step: int) -> float:
        return self.learning_rate * math.cos(step / self.steps * math.pi / 2) ** 2


def split(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first 90% of a spectrogram to train on, and its end to hold out."""
    edge = int(_TRAINING_SHARE * columns.shape[1])
    return columns[:, :edge], columns[:, edge:]


def train_autoencoder(scaled: np.ndarray, recipe: Recipe) -> tuple[Autoencoder, list[float]]:
    """Trains on samples from anywhere in the (rows, columns). Also gives each batch's MSE."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(recipe.seed)
        network = Autoencoder(len(scaled), recipe.units, recipe.hidden)
    penalised = network.convolution.weight
    free = [weights for weights in network.parameters() if weights is not penalised]
    optimiser = torch.optim.SGD(free)
    optimiser.add_param_group({"params": [penalised], "weight_decay": recipe.l2})
    samples = cut_samples(scaled, stride=1)
    generator = torch.Generator().manual_seed(recipe.seed)
    history = []
    for step in trange(recipe.steps, unit="step", disable=None):
        for group in optimiser.param_groups:
            group["lr"] = recipe.rate_at(step)
        batch = samples[torch.randint(len(samples), (recipe.batch,), generator=generator)]
        squares = (network.decode(network.encode(batch)) - batch).square()
        optimiser.zero_grad()
        (squares.sum() / (2 * recipe.batch)).backward()
        optimiser.step()
        history.append(squares.mean().item())
        if not math.isfinite(history[-1]):
            raise InputError(f"training diverged at a learning rate of {recipe.learning_rate:g}")
    return network, history
