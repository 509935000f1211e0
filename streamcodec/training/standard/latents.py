"""The CAE, the SBA and the prior on a batch, differentiably."""

import torch

from streamcodec.models.standard.network import LATENT_SCALE
from streamcodec.models.standard.tensors import TensorNetworks
from streamcodec.training.standard.batch import Batch
from streamcodec.training.standard.likelihood import Symbols, interval_bits, symbol_bits

Tensor = torch.Tensor


def binary_ladder(misses: Tensor, slope: float) -> Tensor:
    """The SBA. A value's miss of its prior's mean feeds a ladder of stochastic binary units.

    Their thresholds are one apart and at most one is undecided, so the number that fire is a random
    rounding. As the slope anneals to infinity they become the thresholds that streams use.
    """
    below = misses.floor()
    return below + (torch.rand_like(misses) < 0.5 + slope * (misses - below - 0.5))


def code_latents(
    networks: TensorNetworks, batch: Batch, slope: float
) -> tuple[Tensor, Tensor, Symbols]:
    """The latents, each row's bits, and the counts that are sent."""
    values = networks.encode(*batch.analysed[1:], batch.rows) * (batch.rows.gain > 0)[:, None]
    with torch.no_grad():  # a stream has the latents of the rows that it leans on before it starts
        guesses = _leaning_on(values, networks, batch, values, slope)[0]
    return _leaning_on(guesses, networks, batch, values, slope)


def _leaning_on(
    guesses: Tensor, networks: TensorNetworks, batch: Batch, values: Tensor, slope: float
) -> tuple[Tensor, Tensor, Symbols]:
    """`guesses` stand for the latents of earlier hops and first channels."""
    guesses, sent = _like(guesses, values), (batch.rows.gain > 0)[:, None]
    others = batch.before(guesses), batch.on_seconds(guesses[batch.pairs[0]])
    references = networks.references(torch.stack(others, 1), batch.rows)
    latents, passes = values[:, :0], []
    for own in values.tensor_split([networks.geometry.first_latents], dim=1):
        means, scales = networks.prior(latents, references, batch.rows)
        means = _like(means.round(), means) / LATENT_SCALE
        counts = binary_ladder((own - means).detach(), slope)
        latents = torch.cat((latents, _like(means + counts, own) * sent), dim=1)
        passes.append((own - means, counts.abs(), scales))
    misses, counts, scales = (torch.cat(part, dim=1) for part in zip(*passes, strict=True))
    # The dithered cost steers the CAE; the cost of the whole numbers is what the prior must learn.
    shape = networks.weights["encoder.shapes"][0]
    dithered = misses + torch.rand_like(misses) - 0.5
    steering = interval_bits(dithered, scales.detach(), shape.detach())
    bits = symbol_bits(counts, 0.0, scales, shape) + steering - steering.detach()
    symbols = Symbols(counts, 0 * counts, scales.detach(), sent.expand_as(counts))
    return latents, (bits * sent).sum(1), symbols


def _like(value: Tensor, carrier: Tensor) -> Tensor:
    """`value`, with the gradient of `carrier`."""
    return carrier + (value - carrier).detach()
