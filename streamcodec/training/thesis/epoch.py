"""One epoch of one stage: its batches, and the loss on each."""

import math
from collections.abc import Iterator

import torch
from torch import nn

from streamcodec.models.thesis.network import Stage, sample
from streamcodec.training.thesis import losses
from streamcodec.training.thesis.recipes import Recipe, StageRecipe

_CROP_BINS = 32
_CROPS_PER_BATCH = 32
_FRAMES_PER_BATCH = 4


class Epoch:
    def __init__(
        self, recipe: Recipe, weights: StageRecipe, index: int, generator: torch.Generator
    ) -> None:
        self._recipe = recipe
        self._weights = weights
        self._index = index
        self._generator = generator
        self._priming = index < recipe.primer_epochs
        self._slope = recipe.first_slope * recipe.slope_growth**index

    @property
    def learning_rate(self) -> float:
        """Priming and what follows it each hold their rate, then ramp it down."""
        recipe = self._recipe
        if self._priming:
            return recipe.primer_learning_rate * min(1, 2 - 2 * self._index / recipe.primer_epochs)
        left = (recipe.epochs - self._index) / (recipe.epochs - recipe.primer_epochs)
        return recipe.learning_rate * left

    def losses(
        self, stage: Stage, spectra: torch.Tensor, sample_rate: int
    ) -> Iterator[torch.Tensor]:
        # Crops and whole frames have other statistics, so batch norm is frozen after priming.
        stage.train(self._priming)
        if self._index < self._recipe.primer_epochs + self._recipe.crop_epochs:
            for crops, importance in self._crops(spectra):
                yield self._crop_loss(stage, crops, importance)
        else:
            for batch in spectra.split(_FRAMES_PER_BATCH):
                yield self._frame_loss(stage, batch, sample_rate)

    def _crops(self, spectra: torch.Tensor) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        """Most bins are empty and teach little: favour loud crops, and weigh the bias back out."""
        crops = spectra.reshape(-1, _CROP_BINS)
        chance = crops.norm(dim=1).clamp(0.004, 0.1).cpu()
        importance = (chance.mean() / chance).to(crops.device)
        for _ in range(self._recipe.crop_steps_per_epoch):
            picks = torch.multinomial(chance, _CROPS_PER_BATCH, True, generator=self._generator)
            yield crops[picks], importance[picks, None]

    def _crop_loss(
        self, stage: Stage, crops: torch.Tensor, importance: torch.Tensor
    ) -> torch.Tensor:
        logits = stage.analyse(crops)
        if self._priming:
            bits = _primer_bits(crops, *self._weights.primer_range)
            code_loss = nn.functional.binary_cross_entropy_with_logits(2 * logits, bits)
        else:
            bits = sample(logits, self._slope, self._generator)
            code_loss = self._weights.sparsity_weight * losses.sparsity(bits * importance[:, None])
        scale = importance.sqrt()
        return code_loss + losses.squared_error(crops * scale, stage.synthesise(bits) * scale)

    def _frame_loss(self, stage: Stage, spectra: torch.Tensor, sample_rate: int) -> torch.Tensor:
        bits = sample(stage.analyse(spectra), self._slope, self._generator)
        own = self._weights
        weights = losses.Weights(1, own.sparsity_weight, own.high_pass_weight, own.mfcc_weight)
        return losses.total(spectra, stage.synthesise(bits), bits, weights, sample_rate)


def _primer_bits(spectra: torch.Tensor, lowest: float, highest: float) -> torch.Tensor:
    """A sign and a Gray-coded logarithmic magnitude for each bin: (batch, 4, bins)."""
    edges = torch.logspace(math.log10(lowest), math.log10(highest), 7, device=spectra.device)
    level = torch.bucketize(spectra.abs(), edges)
    gray = level ^ (level >> 1)
    return torch.stack((spectra < -lowest, gray & 1, gray >> 1 & 1, gray >> 2), dim=1).float()
