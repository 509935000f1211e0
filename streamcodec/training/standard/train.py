"""Training every network of the standard design together, end to end."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import torch

from streamcodec.models.base import Tensors
from streamcodec.models.standard.geometry import geometry_of
from streamcodec.models.standard.tensors import TensorNetworks
from streamcodec.models.store import save_model
from streamcodec.training.data import Excerpts
from streamcodec.training.run import History, Run, matmul_precision
from streamcodec.training.soap import Soap
from streamcodec.training.standard.batch import STEERING, Batch, Batches
from streamcodec.training.standard.choices import Trials
from streamcodec.training.standard.coding import code
from streamcodec.training.standard.export import exported, imported
from streamcodec.training.standard.noise import smooth_noise
from streamcodec.training.standard.objective import Objective
from streamcodec.training.standard.parameters import keep_exact, parameters_of, weights_of
from streamcodec.training.standard.recipes import Recipe
from streamcodec.training.standard.start import fit_envelope, plain_weights
from streamcodec.training.team import average_gradients, from_leader, rank

Tensor = torch.Tensor

_WARM_UP_STEPS = 50
_GUIDED_STEPS = 400
_NOISE_STEPS = 1500
_BLIND_STEPS = 800
_BLIND = 150.0
_STEPS_PER_STEERING = 8
_MAX_WORKERS = 7
# These matrices start out right, and a small change in them moves many cells at once.
_DELICATE = ("encoder.4.w", "inverse.0.w")


@matmul_precision("medium")
def train_standard(
    excerpts: Excerpts,
    recipe: Recipe,
    out: Path,
    device: torch.device,
    start: Tensors | None = None,
    minutes: float | None = None,
) -> History:
    """Trains a model into `out`, from the tensors of another or from nothing."""
    geometry, run = geometry_of(recipe.hop), Run(out, recipe, start, recipe.steps, minutes)
    values = run.resumed["parameters"] if run.resumed else None
    if values is None and not rank():
        values = parameters_of(
            imported(start, geometry) if start else _plain(excerpts, recipe, device)
        )
    parameters = {n: p.detach().to(device).requires_grad_() for n, p in from_leader(values).items()}
    optimiser = Soap(optimiser_group(name, parameters) for name in parameters)
    if run.resumed:
        optimiser.load_state_dict(run.resumed["optimiser"])
    steering = _steering(weights_of(parameters), 1.0 if start else _BLIND)
    batches = _batches(Batches(excerpts, recipe, steering, [recipe.seed, run.step, rank()]), device)
    objective, trials = Objective(recipe, device), Trials(recipe.steps // 3 + 30)

    for done in run.progress(
        lambda: {"parameters": parameters, "optimiser": optimiser.state_dict()}
    ):
        pace = min((run.step + 1) / _WARM_UP_STEPS, 1, 1.4 * (1 - done) + 0.01)
        for group in optimiser.param_groups:
            group["lr"] = recipe.learning_rate * group["share"] * pace
        youth = 0.0 if start else 1 - done
        if run.step % _STEPS_PER_STEERING == 0:
            keep_exact(parameters, geometry)
            # Blocks are picked at random at first: one that is never tried never gets good.
            blind = 0 if start else max(min(1 - run.step / _BLIND_STEPS, 1 - 3 * done), 0) ** 2
            for name, value in _steering(
                weights_of(parameters), 1 + 6 * youth + _BLIND * blind
            ).items():
                steering[name].copy_(value)
        networks, batch = (
            TensorNetworks(weights_of(parameters), geometry, exact=False),
            next(batches),
        )
        outcome = code(networks, batch, 200 / 50**youth, run.step % recipe.probe_every == 0)
        guidance = 0 if start else 0.05 * max(1 - run.step / _GUIDED_STEPS, 0)
        loss, costs, figures = objective(networks, batch, outcome, guidance)
        if recipe.twin_share:
            twins = (batch.segments.twin >= 0).nonzero()[:, 0]
            pairs = torch.stack((batch.segments.twin[twins], twins), dim=1)
            figures["block_miss"] = trials.loss(networks, *batch.segments[:2], pairs, costs)
            loss = loss + 1e-3 * figures["block_miss"]
        optimiser.zero_grad()
        loss.backward()
        average_gradients(parameters.values())
        if torch.nn.utils.clip_grad_norm_(parameters.values(), 1.0).isfinite():
            optimiser.step()
            run.record(figures)

    if not rank():
        keep_exact(parameters, geometry)
        sample = itertools.islice(batches, _sampled_batches(recipe))
        save_model(out, "standard", exported(weights_of(parameters), geometry, sample))
        run.checkpoint.path.unlink()
    return run.history


def _plain(excerpts: Excerpts, recipe: Recipe, device: torch.device) -> dict[str, Tensor]:
    geometry, cpu = geometry_of(recipe.hop), torch.device("cpu")
    noise = smooth_noise(min(recipe.steps, _NOISE_STEPS), recipe.seed, device)
    weights = plain_weights(geometry, noise, recipe.seed)
    batches = Batches(excerpts, recipe, _steering(weights, _BLIND), [recipe.seed])
    sample = itertools.islice(batches, _sampled_batches(recipe))
    fit_envelope(weights, geometry, [batch.to(cpu) for batch in sample])
    return weights


def _sampled_batches(recipe: Recipe) -> int:
    return -(-recipe.sampled_clips // (recipe.mono_clips + recipe.stereo_clips))


def _steering(weights: dict[str, Tensor], daring: float) -> dict[str, Tensor]:
    own = {
        name: w.detach().cpu().clone() for name, w in weights.items() if name.startswith(STEERING)
    }
    return own | {"daring": torch.tensor(daring)}


def _batches(batches: Batches, device: torch.device) -> Iterator[Batch]:
    """A GPU needs workers to keep it fed. A CPU needs its cores for the training itself."""
    workers = 0 if device.type == "cpu" else min(_MAX_WORKERS, (os.cpu_count() or 1) - 1)
    loader = torch.utils.data.DataLoader(batches, None, num_workers=workers, pin_memory=workers > 0)
    return (batch.to(device) for batch in loader)


def optimiser_group(name: str, parameters: dict[str, Tensor]) -> dict[str, object]:
    matrix, delicate = name.endswith(".w"), name in _DELICATE
    share = 0.25 if delicate else (1 if matrix else 2) / (1 + (f"shared.{name}" in parameters))
    decay = 0.02 * (matrix and not delicate)
    return {"params": [parameters[name]], "rotate": matrix, "share": share, "decay": decay}
